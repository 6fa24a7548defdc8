#!/usr/bin/env python3
"""Times `cachelens trace` on one thread, on each kind of trace and on ten times as much of it.

Usage: trace.py CACHELENS [LACKEY_TRACE]...
"""
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

LINES = 2_000_000


def measure(command: list[str]) -> tuple[float, float]:
    """Gives the least CPU seconds of three runs, and the peak memory in MB."""
    runs = []
    for _ in range(3):
        # A child of this process would start with its memory on the account.
        done = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", *command], check=True, text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        user, system, kilobytes = map(float, done.stderr.split()[-3:])
        runs.append((user + system, kilobytes / 1000))
    return min(runs)


def report(name: str, text: bytes, command: list[str], folder: Path) -> None:
    trace = folder / "trace"
    for copies in (1, 10):
        with trace.open("wb") as file:
            file.writelines([text] * copies)
        seconds, megabytes = measure([*command, str(trace)])
        lines = text.count(b"\n") * copies / 1e6
        speed = lines / seconds
        print(f"{name:24} {lines:6.1f} M lines {seconds:6.2f} s {speed:6.1f} M/s {megabytes:6.1f} MB")


def as_text(lines: Iterable[str]) -> bytes:
    return ("\n".join(lines) + "\n").encode()


def probes(span: int) -> bytes:
    generator = random.Random(1)
    return as_text(f"{0x7f0000000000 + generator.randrange(0, span, 8):#x} 8" for _ in range(LINES))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = folder / "thresholds.toml"
        table.write_text('format_version = 1\n[thresholds]\ntrace = "never"\n')
        command = [sys.argv[1], "trace", "--cache", "l1d=32K/8,l2=1M/8", "--thresholds", str(table)]
        for path in map(Path, sys.argv[2:]):
            report(path.name, path.read_bytes(), command, folder)
        report("stream of 16 MB", as_text(str(i * 8) for i in range(LINES)), command, folder)
        report("every line of 128 MB", as_text(str(i * 64) for i in range(LINES)), command, folder)
        report("columns, with --shape", as_text(str(i % 2000 * 1000 + i // 2000) for i in range(LINES)),
               [*command, "--shape", "2000x1000"], folder)
        report("random in 1 MiB", probes(1 << 20), command, folder)
        report("random in 64 MiB", probes(64 << 20), command, folder)


if __name__ == "__main__":
    main()
