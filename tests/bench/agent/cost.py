"""Measures what cachelens costs, beside its peers and a control, and prints the table of docs/cost.md."""

import argparse
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import footprint
import other_benchmarks
import slowdown
from cost_table import HEADER, Row
from harness import Bench, isolate

# What makes each group of rows, and how often it repeats its measurement.
GROUPS: dict[str, tuple[Callable[[Bench, int], Iterator[Row]], int]] = {
    "counting": (footprint.counting, 3),
    "discovery": (footprint.discovery, 3),
    "scrape": (other_benchmarks.scrape, 1),
    "starved": (footprint.starved, 3),
    "ping-pong": (slowdown.switching("Pipe ping-pong", slowdown.own("ping-pong")), 5),
    "thread-starts": (slowdown.switching("Thread starts", slowdown.own("thread-starts")), 5),
    "zstd": (slowdown.throughput("zstd -3", slowdown.zstd), 5),
    "sqlite3": (slowdown.throughput("sqlite3, indexed lookups", slowdown.sqlite3), 5),
    "redis": (slowdown.throughput("redis, pipelined GET", slowdown.redis), 5),
    "memcpy": (slowdown.throughput("`memcpy` of 256 KiB", slowdown.own("memcpy")), 5),
    "clock": (slowdown.clock, 5),
    "latency": (slowdown.latency, 7),
    "interpreter": (other_benchmarks.interpreter, 1),
    "first-answer": (other_benchmarks.first_answer, 5),
    "busy": (footprint.busy, 3),
    "idle": (footprint.idle, 2),
}


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else os.uname().machine}, {os.cpu_count()} CPUs, "
            f"Linux {os.uname().release.split('-')[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(GROUPS)}; all by default")
    parser.add_argument("--repeats", type=int, help="of each measurement; more narrow the median")
    options = parser.parse_intermixed_args()
    if unknown := set(options.rows) - set(GROUPS):
        parser.error(f"there is no row {', '.join(unknown)}; the rows are {', '.join(GROUPS)}")
    if options.repeats is not None and options.repeats < 1:
        parser.error("--repeats must be at least 1")
    isolate()
    print(f"{machine()}.\n\n{HEADER}", flush=True)
    for name in options.rows or GROUPS:
        measure, repeats = GROUPS[name]
        with Bench(options.build.resolve()) as bench:
            for row in measure(bench, options.repeats or repeats):
                print(row, flush=True)


if __name__ == "__main__":
    main()
