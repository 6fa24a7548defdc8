#!/usr/bin/env python3
"""Measures what the whole agent costs, beside process-exporter where they do the same job.

Run it as root, after building `cachelens` and `loops`. It enters a PID namespace of its own, so the
agents see only what it starts. Contestants run at the same time, and are charged their CPU clocks.
"""
import argparse
import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[3] / "build" / "release"
SCRAPE_SECONDS = 15
LOOPS = ["sum", "columns", "random", "structs", "chase", "conflicts", "scalar", "sse", "sum:16K", "sum:1M"]
THREADS = """
import threading, time
threading.stack_size(1 << 18)
for _ in range(3000):
    threading.Thread(target=time.sleep, args=(3600,)).start()
print(flush=True)
"""


@dataclass
class Service:
    pid: int
    port: int

    def cpu_seconds(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def scrape(self) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/metrics") as reply:
            return str(reply.read().decode())


class Bench:
    """Owns the processes and files of one row."""

    def __init__(self, stack: contextlib.ExitStack, options: argparse.Namespace) -> None:
        self.stack = stack
        self.options = options
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

    def start(self, *command: object, output: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_as(self, name: str, program: Path, argument: str) -> int:
        if not (self.folder / name).exists():
            shutil.copy(program, self.folder / name)
        return self.start(self.folder / name, argument).pid

    def service(self, *command: object) -> Service:
        """Starts a command whose last flag takes the address to listen on."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        service = Service(self.start(*command, f"127.0.0.1:{port}").pid, port)
        for _ in range(300):
            with contextlib.suppress(OSError):
                service.scrape()
                return service
            time.sleep(0.1)
        sys.exit(f"{command[0]} did not start")

    def agent(self, *flags: object) -> Service:
        return self.service(BUILD / "cachelens", "serve", *flags, "--listen")

    def compare(self, services: dict[str, Service], peer: str = "") -> None:
        """Prints the share of a core that each uses, over periods that hold one scrape each."""
        shares: dict[str, list[float]] = {name: [] for name in services}
        for _ in range(self.options.periods):
            begun = time.monotonic()
            before = {name: service.cpu_seconds() for name, service in services.items()}
            time.sleep(SCRAPE_SECONDS)
            for service in services.values():
                service.scrape()
            for name, service in services.items():
                shares[name].append((service.cpu_seconds() - before[name]) / (time.monotonic() - begun))
        for name, values in shares.items():
            mean = statistics.mean(values)
            ratio = f"  {mean / statistics.mean(shares[peer]):.3f} of {peer}" if peer else ""
            print(f"  {name:<22}{mean:.3%} of a core ({min(values):.3%} to {max(values):.3%})"
                  f"  {services[name].peak_megabytes():.1f} MB{ratio}")


def ten_names() -> list[str]:
    return [word for i in range(10) for word in ("--name", f"target{i}")]


def discovery(bench: Bench) -> None:
    print(f"Ten idle targets among {bench.options.processes} processes")
    for i in range(bench.options.processes):
        bench.start_as(f"target{i}" if i < 10 else f"other{i % 200}", Path("/bin/sleep"), "3600")
    config = bench.folder / "exporter.yml"
    config.write_text(f"process_names:\n  - comm: [{', '.join(ten_names()[1::2])}]\n")
    bench.compare({
        "process-exporter": bench.service("prometheus-process-exporter", "-config.path", config,
                                          "-web.listen-address"),
        "--name": bench.agent(*ten_names()),
        "--cmdline": bench.agent("--cmdline", r"/target\d "),
        "--unit": bench.agent("--unit", "absent", *ten_names()),
        "the busiest": bench.agent(),
    }, peer="process-exporter")


def idle(bench: Bench) -> None:
    print("Ten idle targets")
    for i in range(10):
        bench.start_as(f"target{i}", Path("/bin/sleep"), "3600")
    bench.compare({"serve": bench.agent(*ten_names())})


def busy(bench: Bench) -> None:
    print("Ten busy targets")
    for i, loop in enumerate(LOOPS):
        os.setpriority(os.PRIO_PROCESS, bench.start_as(f"target{i}", BUILD / "workloads/loops", loop), 19)
    bench.compare({"serve": bench.agent(*ten_names()),
                   "serve, replay off": bench.agent("--replay-budget", 0, *ten_names())})


def timings(action: Callable[[], object], times: int) -> Iterator[float]:
    for _ in range(times):
        begun = time.monotonic()
        action()
        yield time.monotonic() - begun


def first_answer(bench: Bench) -> None:
    program = Path(shutil.which("node") or sys.exit("this row needs node")).resolve()
    print(f"report --duration 2s on node ({program.stat().st_size / 1e6:.0f} MB)")
    pid = bench.start(program, "-e", "for (;;) JSON.parse(JSON.stringify(process.versions))").pid
    command = [str(BUILD / "cachelens"), "report", "--duration", "2s", "--pid", str(pid)]
    times = list(timings(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), 5))
    print(f"  {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")


def starved(bench: Bench) -> None:
    print("A scrape under ulimit -n 512, with an event to count on 3,000 threads")
    subject = bench.start(sys.executable, "-c", THREADS, output=subprocess.PIPE)
    assert subject.stdout and subject.stdout.readline()
    agent = bench.service("prlimit", "--nofile=512", BUILD / "cachelens", "serve", "--pid", subject.pid,
                          "--event", "page-faults", "--listen")
    times = list(timings(agent.scrape, 200))
    print(f"  median {statistics.median(times) * 1e3:.1f} ms, worst {max(times) * 1e3:.1f} ms")


def main() -> None:
    rows = {row.__name__: row for row in (discovery, idle, busy, first_answer, starved)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", action="append", choices=rows, help="repeatable; all by default")
    parser.add_argument("--periods", type=int, default=4, help="how many scrapes to measure over")
    parser.add_argument("--processes", type=int, default=2000)
    options = parser.parse_args()
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child",
                              sys.executable, *sys.argv])
    for name in options.row or rows:
        with contextlib.ExitStack() as stack:
            rows[name](Bench(stack, options))


if __name__ == "__main__":
    main()
