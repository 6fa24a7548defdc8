"""Compares replay with cachegrind on real programs, and with known answers on loops. Prints Markdown."""

import argparse
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from known_loops import LOOPS
from measure import Measured, by_report, by_serve
from programs import PROGRAMS, Program, make_inputs, running, steady
from references import cachegrind, hottest_by_perf

# Each figure's heading, and the absolute and relative error allowed; the larger counts.
Tolerances = dict[str, tuple[str, float, float]]
FOR_PROGRAMS: Tolerances = {
    "accesses_per_instruction": ("Accesses per instruction", 0, 0.1),
    "l1d_miss_ratio": ("L1D misses per access", 0.005, 0.25),
    "l2_misses_per_access": ("L2 misses per access", 0.005, 0.25),
    "function": ("Hottest function", 0, 0),
}
FOR_LOOPS: Tolerances = {
    "accesses_per_instruction": ("Accesses per instruction", 0, 0.02),
    "l1d_miss_ratio": ("L1D misses per access", 0.02, 0),
    "l2_misses_per_access": ("L2 misses per access", 0.05, 0),
    "working_set_bytes": ("Working set, KiB", 0, 0.25),
    "line_utilization": ("Line use", 0.05, 0),
    "vectorization_ratio": ("Vectorization", 0.02, 0),
    "dominant_pattern": ("Pattern", 0, 0),
    "function": ("Hottest function", 0, 0),
}
Truths = dict[str, float | str | list[str]]


@dataclass
class Score:
    figures: int = 0
    absent: int = 0
    wrong: int = 0
    intervals: int = 0
    holding: int = 0

    def cell(
        self, name: str, truth: float | str | list[str], got: Measured, allowed: tuple[float, float]
    ) -> str:
        self.figures += 1
        value = got.values.get(name)
        if value is None:
            self.absent += 1
            return "absent"
        if isinstance(truth, str | list) or isinstance(value, str):
            right = value in truth if isinstance(truth, list) else value == truth
            text = "right" if right else f"`{value}`"
        else:
            right = abs(value - truth) <= max(allowed[0], allowed[1] * truth)
            text = (
                f"{value / 1024:.0f} / {truth / 1024:.0f}"
                if name.endswith("bytes")
                else f"{value:.4f} / {truth:.4f}"
            )
            if name in got.intervals:
                low, high = got.intervals[name]
                holds = low - 1e-9 <= truth <= high + 1e-9
                self.intervals += 1
                self.holding += holds
                text += "" if holds else " *"
        self.wrong += not right
        return text if right else f"**{text}**"


def print_table(heading: str, columns: Tolerances, rows: Iterator[tuple[str, Truths, Measured]]) -> Score:
    score = Score()
    for name, truths, got in rows:
        if not score.figures:
            print(f"\n| {heading} |", " | ".join(title for title, _, _ in columns.values()), "| Coverage |")
            print("|---" * (len(columns) + 2) + "|")
        cells = [
            score.cell(
                figure, truths[figure], got, (0.1, 0) if "+" in name and "vector" in figure else (a, r)
            )
            if figure in truths
            else ""
            for figure, (_, a, r) in columns.items()
        ]
        print(f"| {name} |", " | ".join(cells), f"| {got.values.get('coverage', 0):.2f} |", flush=True)
    if score.figures:
        print(
            f"\nOf {score.figures} figures, {score.wrong} are out of tolerance and {score.absent} absent.",
            f"{score.holding} of {score.intervals} intervals hold the truth." if score.intervals else "",
        )
    return score


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument(
        "names", nargs="*", help="programs, loops, `programs`, `aside` or `loops`; default all"
    )
    parser.add_argument("--serve", action="store_true", help="measure by 90 s of `serve`, not by `report`")
    parser.add_argument("--repeat", type=int, default=1)
    options = parser.parse_intermixed_args()
    build = options.build.resolve()
    (build / "accuracy").mkdir(exist_ok=True)
    os.chdir(build / "accuracy")
    make_inputs(Path())

    def wanted(name: str, group: str) -> int:
        return int(options.repeat) if not options.names or {name, group} & set(options.names) else 0

    def measure(pid: int, seconds: float) -> Measured:
        agent = str(build / "cachelens")
        return by_serve(agent, pid, 90) if options.serve else by_report(agent, pid, seconds)

    def program_rows(group: str) -> Iterator[tuple[str, Truths, Measured]]:
        for program in (p for p in PROGRAMS if p.kept_aside == (group == "aside")):
            for _ in range(wanted(program.name, group)):
                truths: Truths = dict(cachegrind(program))
                with steady(program) as pid:
                    got = measure(pid, 10)
                    truths["function"] = hottest_by_perf(pid)
                yield f"{program.name}, {program.work}", truths, got

    def loop_rows() -> Iterator[tuple[str, Truths, Measured]]:
        loops = str(build / "workloads" / "loops")
        for name, known in LOOPS.items():
            for _ in range(wanted(name, "loops")):
                counted = cachegrind(Program(name, "", lambda rounds: [loops, "--rounds", str(rounds), name]))
                with running([loops, name]) as pid:
                    time.sleep(0.3)
                    got = measure(pid, 5)
                truths: Truths = dict(known)
                truths["accesses_per_instruction"] = counted["accesses_per_instruction"]
                yield f"`{name}`", truths, got

    print("Cells are replay / truth. Bold is out of tolerance; * marks an interval that misses the truth.")
    scores = [
        print_table("Program", FOR_PROGRAMS, program_rows("programs")),
        print_table("Kept aside", FOR_PROGRAMS, program_rows("aside")),
        print_table("Loop", FOR_LOOPS, loop_rows()),
    ]
    return 1 if any(score.wrong for score in scores) else 0


if __name__ == "__main__":
    raise SystemExit(main())
