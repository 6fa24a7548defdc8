"""Runs `serve` at a fast interval while targets start, fork and die, it is reloaded, and two clients scrape.

Fails if a counter falls, a scrape or a reload fails, or memory, descriptors, threads or series grow over the
second half of the run. The first half lets replay's windows fill.
"""

import argparse
import gzip
import itertools
import os
import random
import re
import signal
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Bench, Service, admit, cpu_seconds, isolate, megabytes, proc_field, wait_for

PARTS = 6
# The share by which the last part's median may exceed that of the part just after half time.
GROWTH_ALLOWED = {"resident MB": 0.03, "descriptors": 0.1, "threads": 0.1, "series": 0.1}
CONFIG = """interval = "100ms"
grace_period = "10s"
events = [{events}]
replay.budget = "{budget}"
[[target]]
name = "steady"
[[target]]
name = "restarting"
[[target]]
label = "service"
cgroup = "{cgroup}"
[[target]]
cmdline = "/job-{jobs} churn"
"""
# The last is wrong, and must change nothing.
VERSIONS = [{"events": '"page-faults"', "budget": "0.7%", "jobs": "[0-9]+"},
            {"events": '"page-faults"', "budget": "0.7%", "jobs": "[0-9]*"},
            {"events": '"page-faults", "context-switches"', "budget": "1%", "jobs": "[0-9]*"},
            {"events": '"page-faults"', "budget": "plenty", "jobs": "[0-9]+"}]


class Soak:
    def __init__(self, bench: Bench, seconds: float) -> None:
        self.bench = bench
        self.cgroup = bench.cgroup()
        self.config = bench.folder / "soak.toml"
        self.configure(0)
        # Copies, so that a build during the run changes nothing.
        self.subject = bench.copy_as("steady", bench.subject)
        bench.start(self.subject, "churn", int(seconds) + 600, 25)
        self.agent: Service = bench.service(bench.copy_as("cachelens", bench.cachelens), "serve",
                                            "--config", self.config, "--listen")
        self.seconds = seconds
        self.begun = time.monotonic()
        self.counts: dict[str, int] = defaultdict(int)
        self.readings: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in range(PARTS)])
        self.faults: list[str] = []

    def turns(self, pause: float) -> Iterator[int]:
        for turn in itertools.count():
            if time.monotonic() - self.begun >= self.seconds or self.faults:
                return
            yield turn
            time.sleep(pause)

    def configure(self, version: int) -> None:
        self.config.write_text(CONFIG.format(cgroup=self.cgroup, **VERSIONS[version]))

    def reload(self) -> None:
        for turn in self.turns(5):
            version = turn % len(VERSIONS)
            self.configure(version)
            os.kill(self.agent.pid, signal.SIGHUP)
            good = version != len(VERSIONS) - 1
            wait_for(lambda: self.agent.total("cachelens_config_last_reload_successful") == good, "a reload")
            self.counts["reloads"] += 1

    def run_targets(self, name: Callable[[int], str], in_cgroup: bool = False) -> None:
        """Starts one program after another. Some end by themselves, and the rest are killed."""
        chance = random.Random(name(0))
        for turn in self.turns(0.2):
            with self.bench.part() as part:
                os.link(self.subject, part.folder / name(turn))
                process = part.start(part.folder / name(turn), "churn", chance.randint(1, 5), 6)
                if in_cgroup:
                    admit(self.cgroup, process.pid)
                time.sleep(chance.uniform(0.3, 5))
            self.counts["targets started"] += 1

    def scrape(self, compressed: bool) -> None:
        before: dict[str, float] = {}
        for _ in self.turns(0.7 if compressed else 1):
            text = (gzip.decompress(self.agent.get({"Accept-Encoding": "gzip"})).decode() if compressed
                    else self.agent.scrape())
            series = re.findall(r"^((\w+).*) (\S+)$", text, re.MULTILINE)
            counters = {key: float(value) for key, name, value in series
                        if name.endswith(("_total", "_count", "_sum", "_bucket"))}
            self.faults += [f"{key} fell from {before[key]} to {value}" for key, value in counters.items()
                            if value < before.get(key, 0)]
            self.counts["scrapes"] += 1
            self.counts["counter steps checked"] += len(counters.keys() & before.keys())
            before = counters
            self.record(len(series))

    def record(self, series: int) -> None:
        pid = self.agent.pid
        part = min(int((time.monotonic() - self.begun) / self.seconds * PARTS), PARTS - 1)
        values = (megabytes(pid, "VmRSS"), len(os.listdir(f"/proc/{pid}/fd")),
                  proc_field(pid, "status", "Threads"), series)
        for name, value in zip(GROWTH_ALLOWED, values):
            self.readings[name][part].append(value)

    def run(self) -> None:
        jobs: list[Callable[[], None]] = [
            self.reload, lambda: self.scrape(False), lambda: self.scrape(True),
            lambda: self.run_targets(lambda _: "restarting"),
            lambda: self.run_targets(lambda _: "contained", in_cgroup=True),
            lambda: self.run_targets(lambda turn: f"job-{turn}")]

        def guarded(job: Callable[[], None]) -> None:
            try:
                job()
            except (Exception, SystemExit) as error:
                self.faults.append(repr(error))

        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                list(pool.map(guarded, jobs))
            except (KeyboardInterrupt, SystemExit):
                self.faults.append("interrupted")

    def summarize(self) -> None:
        ends = (f"{self.seconds / 60 * (part + 1) / PARTS:.3g}" for part in range(PARTS))
        print(f"| Median (most), up to minute | {' | '.join(ends)} |")
        print("|---" * (PARTS + 1) + "|")
        for name, parts in self.readings.items():
            medians = [statistics.median(part) for part in parts]
            cells = (f"{median:.4g} ({max(part):.4g})" for median, part in zip(medians, parts))
            print(f"| {name} | {' | '.join(cells)} |")
            if medians[-1] > medians[PARTS // 2] * (1 + GROWTH_ALLOWED[name]):
                self.faults.append(f"{name} grew")
        self.counts["holds"] = int(self.agent.total("cachelens_replay_hold_seconds_count"))
        if not self.counts["holds"]:
            self.faults.append("replay held no thread")
        print("\n" + ", ".join(f"{count:,} {name}" for name, count in sorted(self.counts.items())) +
              f"; {cpu_seconds(self.agent.pid) / self.seconds:.2%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    isolate()
    with Bench(options.build.resolve()) as bench:
        soak = Soak(bench, options.minutes * 60)
        soak.run()
        if not soak.faults:
            soak.summarize()
    if soak.faults:
        sys.exit("\n".join(soak.faults))
    print("Nothing grew, and no counter fell.")


if __name__ == "__main__":
    main()
