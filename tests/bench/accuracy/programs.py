"""Real programs, each set up to do the same work again and again for as many rounds as it is told."""

import atexit
import contextlib
import os
import shlex
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

# Valgrind hides AVX-512 and counts `rep movsb` once a byte, so both sides go without them.
ENVIRONMENT = os.environ | {
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-ERMS,-FSRM"
    ":glibc.cpu.x86_rep_movsb_threshold=0x7fffffffffff:glibc.cpu.x86_rep_stosb_threshold=0x7fffffffffff"
    ":glibc.cpu.x86_non_temporal_threshold=0x7fffffffff",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "LC_ALL": "C",
}
FOR_EVER = 10000


@dataclass(frozen=True)
class Program:
    name: str
    work: str
    command: Callable[[int], list[str]]
    one_shot: bool = False  # it has no rounds, so a shell runs it again and again
    client: Callable[[int], None] | None = None
    warm_up_seconds: float = 0.5
    kept_aside: bool = False  # not run until the estimators were final


def first_bytes(files: list[Path], limit: int) -> bytes:
    data = bytearray()
    for file in files:
        if len(data) < limit and file.is_file():
            data += file.read_bytes()
    return bytes(data[:limit])


def compiler() -> str:
    return subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()


def make_inputs(folder: Path) -> None:
    if (folder / "clip.y4m").exists():
        return
    text = first_bytes(sorted(Path("/usr/include/c++").rglob("*")), 8 << 20)
    (folder / "text").write_bytes(text)
    (folder / "mixed").write_bytes(text + first_bytes([Path(compiler())], 12 << 20))
    mib = 1 << 20
    (folder / "short").write_bytes(text[:mib] + first_bytes([Path(compiler())], 12 * mib)[-mib:])
    source = "#include <map>\n#include <string>\n#include <algorithm>\n#include <vector>\n" + "".join(
        f"int f{t}(std::vector<{t}> v) {{ std::map<{t}, std::string> m; std::sort(v.begin(), v.end());"
        " for (auto x : v) m[x] += std::to_string(x); return m.size(); }\n"
        for t in ("int", "long")
    )
    subprocess.run(["g++", "-E", "-xc++", "-", "-o", folder / "unit.ii"], input=source, text=True, check=True)
    subprocess.run(
        [
            "ffmpeg",
            "-v",
            "error",
            "-f",
            "lavfi",
            "-i",
            "testsrc2=s=1280x720:d=1,noise=alls=8:allf=t",
            "-pix_fmt",
            "yuv420p",
            folder / "clip.y4m",
        ],
        check=True,
    )


SQLITE = """create table t(k integer primary key, v text);
with recursive n(i) as (select 1 union all select i+1 from n where i < 100000)
  insert into t select i, printf('%080d', i) from n;
with recursive n(i) as (select 1 union all select i+1 from n where i < 100000 * ROUNDS)
  select sum(length((select v from t where k = i * 7919 % 100000))) from n;"""
PYTHON = """d = {}
for r in range(ROUNDS):
    for i in range(400000):
        k = i * 7919 % 200003
        d[k] = d.get(k, 0) + 1
"""
DGEMM = """import ctypes as c
blas, n = c.CDLL("libopenblas.so.0"), 512
a, b, out = ((c.c_double * (n * n)).from_buffer(bytearray(b"?" * 8 * n * n)) for _ in range(3))
for r in range(ROUNDS * 4):
    blas.cblas_dgemm(101, 111, 111, n, n, n, c.c_double(1), a, n, b, n, c.c_double(0), out, n)
"""
LUA = """local function tree(d) if d == 0 then return {} end return {tree(d - 1), tree(d - 1)} end
local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end
for r = 1, ROUNDS * 12 do size(tree(14)) end"""
PERL = 'for (1..ROUNDS) { open my $f, "<", "text"; while (<$f>) { $n{$_}++ for split } }'
AWK = "{ for (i = 1; i <= NF; i++) seen[$i] += length($i) } END { print length(seen) }"


def script(interpreter: list[str], text: str) -> Callable[[int], list[str]]:
    return lambda rounds: [*interpreter, text.replace("ROUNDS", str(rounds))]


def over(command: str, file: str) -> Callable[[int], list[str]]:
    return lambda rounds: command.split() + [file] * rounds


def redis(_rounds: int) -> list[str]:
    return ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""]


def load_redis(pipeline: int, gets: int, rounds: int) -> None:
    def is_up() -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex("redis.sock") == 0

    while not is_up():
        time.sleep(0.05)
    benchmark = ["redis-benchmark", "-s", "redis.sock", "-r", "100000", "-c", "8", "-q"]
    for test, requests, depth in (("set", 150000, 64), ("get", gets * rounds, pipeline)):
        with subprocess.Popen(
            [*benchmark, "-t", test, "-n", str(requests), "-P", str(depth)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as client:
            atexit.register(client.kill)  # it spins for ever once its server has gone
    subprocess.run(["redis-cli", "-s", "redis.sock", "shutdown"], capture_output=True)


PROGRAMS = [
    Program("zstd", "level 3", over("zstd -3 --single-thread --no-asyncio -q -c", "mixed")),
    Program("zstd-threads", "level 6, two threads", over("zstd -6 -T2 -B4M -q -c", "mixed")),
    Program("xz", "level 2", over("xz -2 -T1 -c", "short")),
    Program("gzip", "level 6", over("gzip -c", "short")),
    Program("sqlite3", "indexed lookups", script(["sqlite3", ":memory:"], SQLITE)),
    Program("python3", "dict updates", script(["/usr/bin/python3", "-c"], PYTHON)),
    Program("lua", "binary trees", script(["lua5.4", "-e"], LUA)),
    Program("redis", "pipelined GET", redis, client=partial(load_redis, 64, 200000), warm_up_seconds=1.5),
    Program(
        "redis-plain", "one GET a read", redis, client=partial(load_redis, 1, 60000), warm_up_seconds=1.5
    ),
    Program(
        "ffmpeg",
        "MPEG-4 encoding",
        lambda rounds: (
            f"ffmpeg -nostdin -v error -cpuflags -avx512-avx512icl -stream_loop {rounds - 1}"
            " -threads 1 -i clip.y4m -filter_threads 1 -threads 1 -c:v mpeg4 -q:v 5 -f null -"
        ).split(),
    ),
    Program("openblas", "dgemm, 512 by 512", script(["/usr/bin/python3", "-c"], DGEMM)),
    Program(
        "cc1plus",
        "-O2, a new process each second",
        lambda _: [compiler(), "-quiet", "-fpreprocessed", "-O2", "unit.ii", "-o", "/dev/null"],
        one_shot=True,
    ),
    Program("perl", "word counts", script(["perl", "-e"], PERL), kept_aside=True),
    Program("bzip2", "level 9", over("bzip2 -c", "short"), kept_aside=True),
    Program("mawk", "word counts", lambda rounds: ["mawk", AWK] + ["text"] * rounds, kept_aside=True),
]


@contextlib.contextmanager
def running(command: list[str], environment: dict[str, str] | None = None) -> Iterator[int]:
    """Runs a command in a process group of its own, and gives its pid."""
    with subprocess.Popen(
        command,
        env=environment or ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as process:
        try:
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def steady(program: Program) -> Iterator[int]:
    """Keeps a program at work, and gives its pid once it is past start-up."""
    command = program.command(FOR_EVER)
    if program.one_shot:
        command = ["sh", "-c", f"while :; do {shlex.join(command)}; done"]
    with running(command) as pid:
        if program.client:
            threading.Thread(target=program.client, args=[FOR_EVER], daemon=True).start()
        time.sleep(program.warm_up_seconds)
        yield pid
