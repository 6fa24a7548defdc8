"""Rows from the benchmarks of single parts, which print lines of WHAT, UNIT and values, between tabs."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from cost_table import Row
from harness import Bench

FOLDER = Path(__file__).resolve().parents[1]


def rows_of(*command: object) -> Iterator[Row]:
    output = subprocess.check_output([str(word) for word in command], text=True)
    for what, unit, values in (line.split("\t") for line in output.splitlines()):
        yield Row(what, unit, [float(value) for value in values.split()], ".2f")


def scrape(bench: Bench, _repeats: int) -> Iterator[Row]:
    for row in rows_of(bench.build / "tests/bench/exporters/bench_exporters"):
        if "silent connections" in row.work:
            row.at_most = 100
        elif row.work.startswith("scrape of 10,000 series"):
            row.at_most = 20
        if row.at_most:
            yield row


def first_answer(bench: Bench, repeats: int) -> Iterator[Row]:
    for row in rows_of(sys.executable, FOLDER / "symbols/first_answer.py", "--rows",
                       "--agent", bench.cachelens, "--repeats", repeats):
        row.at_most = 2.3
        yield row


def interpreter(_bench: Bench, _repeats: int) -> Iterator[Row]:
    for row in rows_of(FOLDER / "interpreter/run", "--rows"):
        if row.figure == "instructions":
            row.form, row.at_least = ",.0f", 50_000
        else:
            row.at_most = 5
        yield row
