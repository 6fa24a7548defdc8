"""The rows that the benchmark prints."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

HEADER = "| Work | Figure | Median (least to most) | Target | Met |\n|---|---|---|---|---|"


@dataclass
class Row:
    work: str
    figure: str
    values: Sequence[float]  # one for each repeat
    form: str = ".3f"
    at_most: float | None = None
    at_least: float | None = None
    noisy: bool = False  # the control strayed by more than the target allows

    def __str__(self) -> str:
        median = statistics.median(self.values)
        spread = f" ({min(self.values):{self.form}} to {max(self.values):{self.form}})"
        target, met = "", ""
        if self.at_most is not None:
            target, met = f"≤ {self.at_most:{self.form}}", "yes" if median <= self.at_most else "**no**"
        if self.at_least is not None:
            target, met = f"≥ {self.at_least:{self.form}}", "yes" if median >= self.at_least else "**no**"
        shown = f"{median:{self.form}}{spread if len(self.values) > 1 else ''}"
        return f"| {self.work} | {self.figure} | {shown} | {target} | {'too noisy' if self.noisy else met} |"


def ratios(values: Sequence[float], bases: Sequence[float]) -> list[float]:
    return [value / base for value, base in zip(values, bases, strict=True)]
