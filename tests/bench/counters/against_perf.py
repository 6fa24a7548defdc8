#!/usr/bin/env python3
"""Compares the CPU time of `cachelens serve` and `perf stat -I 1000 -p`, counting the same 1,000 threads.

Both run at once, beside an agent that counts no event. Run it as root, after building `bench_sleepers`.
"""
import argparse
import os
import resource
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

EVENTS = "task-clock,page-faults,context-switches,cpu-migrations"
SETTLE_SECONDS = 6
# Processes, threads in each, one thread in how many wakes, and whether they have a cgroup to themselves.
CASES = [(1, 1000, 20, False), (200, 5, 20, False), (1, 1000, 1, False), (1, 1000, 20, True),
         (200, 5, 20, True)]


def cpu_ms(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2) * 1000  # the id of a process's CPU clock


@contextmanager
def running(command: list[str]) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
            if process.poll() is not None:
                raise SystemExit(f"{command[0]} ended early, with status {process.returncode}")
        finally:
            process.kill()


@contextmanager
def own_cgroup() -> Iterator[Path]:
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    mount = next(fields[1] for fields in mounts if fields[2] == "cgroup2")
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    directory = Path(mount + own) / f"cachelens-bench-{os.getpid()}"
    directory.mkdir()
    try:
        yield directory
    finally:
        while (directory / "cgroup.threads").read_text():
            time.sleep(0.1)
        directory.rmdir()


def measure(build: Path, case: tuple[int, int, int, bool], periods: int, seconds: int) -> list[list[float]]:
    """For each period, the milliseconds a second of perf, of the agent, and of the agent without events."""
    processes, threads, every, in_cgroup = case
    costs = []
    with ExitStack() as stack:
        cgroup = stack.enter_context(own_cgroup()) if in_cgroup else None
        target = stack.enter_context(subprocess.Popen(
            [str(build / "tests/bench/counters/bench_sleepers"), str(processes), str(threads), str(every)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        assert target.stdout
        pids = [target.stdout.readline().strip() for _ in range(processes)]
        for pid in pids if cgroup else []:
            Path(f"{cgroup}/cgroup.procs").write_text(pid)
        serve = [str(build / "cachelens"), "serve", "--pid", str(target.pid), "--replay-budget", "0",
                 "--listen", "127.0.0.1:0"]
        perf = ["perf", "stat", "-I", "1000", "-e", EVENTS, "-p", ",".join(pids)]
        tools = [stack.enter_context(running(tool)) for tool in (perf, [*serve, "--event", EVENTS], serve)]
        time.sleep(SETTLE_SECONDS)
        for _ in range(periods):
            before = [cpu_ms(tool) for tool in tools]
            time.sleep(seconds)
            costs.append([(cpu_ms(tool) - start) / seconds for tool, start in zip(tools, before)])
    return costs


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[3] / "build/release")
    parser.add_argument("--periods", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=10, help="in each period")
    arguments = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    print("| Target | perf stat, ms/s | cachelens, ms/s | Whole agent over perf | Its counting over perf |")
    print("|---|---|---|---|---|")
    for case in CASES:
        costs = measure(arguments.build, case, arguments.periods, arguments.seconds)
        perf, agent, _ = map(statistics.median, zip(*costs))
        title = f"{case[0]} x {case[1]} threads, 1 in {case[2]} waking{', own cgroup' if case[3] else ''}"
        print(f"| {title} | {perf:.2f} | {agent:.2f} | {spread([a / p for p, a, _ in costs])} "
              f"| {spread([(a - bare) / p for p, a, bare in costs])} |", flush=True)


if __name__ == "__main__":
    main()
