#!/usr/bin/env python3
"""How often `cachelens compare --fail-on-regression` flags a fault, a fix, and a mere repeat.

Needs the targets cachelens and advice_pairs. Reports are made as the manual tells CI to make them.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
REPEATS = 20
SQL = """create table t(k integer primary key, v);
with recursive c(x) as (select 1 union all select x + 1 from c limit 200000)
  insert into t select x, printf('%080d', x) from c;
with recursive c(x) as (select 1 union all select x + 1 from c limit 2000000)
  select sum(length((select v from t where k = x * 7919 % 200000))) from c"""


class Gate:
    def __init__(self, agent: Path, folder: Path) -> None:
        self.agent = agent
        self.folder = folder
        self.made = 0

    def report(self, command: list[str]) -> Path:
        self.made += 1
        path = self.folder / f"{self.made}.json"
        flags = ["--cache", "l1d=32K/8,l2=1M/8", "--format", "json", "--output", str(path)]
        subprocess.run([str(self.agent), "report", *flags, "--", *command], stdout=subprocess.DEVNULL,
                       check=True)
        return path

    def status(self, before: Path, after: Path, expected: int) -> int:
        result = subprocess.run([self.agent, "compare", "--fail-on-regression", before, after],
                                capture_output=True, text=True)
        if result.returncode != expected:
            print(f"{before.name} {after.name}: {result.stdout}{result.stderr}", file=sys.stderr)
        return result.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    parser.add_argument("--seconds", default="2", help="CPU time of each run of a pair")
    parser.add_argument("--keep", type=Path, help="a folder for the reports")
    options = parser.parse_args()
    pairs = re.findall(r'\{"\w+", "(\w+)", "(\w+)"\}', (ROOT / "tests/advice/pairs.hpp").read_text())

    def loop(function: str) -> list[str]:
        return [str(options.build / "workloads/advice_pairs"), function, options.seconds]

    with tempfile.TemporaryDirectory() as folder:
        gate = Gate(options.build / "cachelens", options.keep or Path(folder))
        faults, fixes = [], []
        for names in pairs:
            faulty, fixed = (gate.report(loop(name)) for name in names)
            faults.append(gate.status(fixed, faulty, expected=1))
            fixes.append(gate.status(faulty, fixed, expected=0))
        print(f"faults flagged: {faults.count(1)} of {len(pairs)}")
        print(f"fixes passed: {fixes.count(0)} of {len(pairs)}", flush=True)
        met = set(faults) == {1} and set(fixes) == {0}

        for name, command in (("shuffled_lookups", loop("shuffled_lookups")),
                              ("sqlite3", ["sqlite3", ":memory:", SQL])):
            reports = [gate.report(command) for _ in range(REPEATS + 1)]
            repeats = [gate.status(before, after, expected=0) for before, after in zip(reports, reports[1:])]
            print(f"repeats of {name}: {repeats.count(1)} of {REPEATS} flagged, "
                  f"{repeats.count(2)} without a verdict", flush=True)
            met &= repeats.count(0) >= REPEATS - 1
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
