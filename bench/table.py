"""Measurements with the ratios between them, as Markdown or as data."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any

# How many of each unit make one second, or one byte.
UNITS = {"µs": 1e6, "ms": 1e3, "MiB": 2**-20}


@dataclass(frozen=True)
class Ratio:
    """The least of the columns `over`, divided by the column `under`."""

    title: str
    over: tuple[str, ...]
    under: str

    def of(self, row: dict[str, float]) -> float | None:
        present = [row[column] for column in self.over if column in row]
        return min(present) / row[self.under] if present and row.get(self.under) else None


@dataclass
class Table:
    title: str
    threads: int
    unit: str
    columns: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    rows: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        return f"{self.title}, {self.threads} thread{'s' * (self.threads != 1)}"

    def add(self, name: str, values: dict[str, float]) -> None:
        self.rows[name] = {column: value * UNITS[self.unit] for column, value in values.items()}

    def sort(self, ratio: Ratio) -> None:
        """The lowest first, and rows without the ratio last."""
        self.rows = dict(sorted(self.rows.items(), key=lambda row: ratio.of(row[1]) or math.inf))

    def geometric_mean(self, ratio: Ratio) -> float | None:
        """Over the rows that have the ratio."""
        values = [value for row in self.rows.values() if (value := ratio.of(row))]
        return statistics.geometric_mean(values) if values else None

    def markdown(self) -> str:
        def number(value: float | None) -> str:
            if value is None:
                return "-"
            return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"

        columns = [c for c in self.columns if any(c in row for row in self.rows.values())]
        ratios = [ratio for ratio in self.ratios if self.geometric_mean(ratio)]
        cells = [["", *(f"{c} ({self.unit})" for c in columns), *(r.title for r in ratios)]]
        for name, row in self.rows.items():
            values = [*map(row.get, columns), *(ratio.of(row) for ratio in ratios)]
            cells.append([name, *map(number, values)])
        if ratios and len(self.rows) > 1:
            means = (number(self.geometric_mean(ratio)) for ratio in ratios)
            cells.append(["geometric mean", *[""] * len(columns), *means])

        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        cells.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
        lines = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in cells)
        return f"### {self.heading}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def data(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "threads": self.threads,
            "unit": self.unit,
            "rows": {
                name: row | {ratio.title: ratio.of(row) for ratio in self.ratios}
                for name, row in self.rows.items()
            },
            "geometric_means": {ratio.title: self.geometric_mean(ratio) for ratio in self.ratios},
        }
