"""Draws tables side by side: for each row, every column relative to the table's first."""

from pathlib import Path
from typing import Any

from bench.table import Table

# Colours that stay apart for colour-blind readers, each with its own marker.
STYLES = (("#0072b2", "o"), ("#e69f00", "s"), ("#009e73", "^"), ("#cc79a7", "D"), ("#555555", "x"))


def _panel(axes: Any, table: Table) -> None:
    base, *others = table.columns
    rows = {name: row for name, row in table.rows.items() if row.get(base)}
    axes.axvline(1, color="#d55e00", linewidth=2, label=base)
    for column, (colour, marker) in zip(others, STYLES, strict=False):
        points = [(r[column] / r[base], y) for y, r in enumerate(rows.values()) if column in r]
        if points:
            axes.scatter(
                *zip(*points, strict=True), c=colour, marker=marker, label=column, zorder=3
            )
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}\N{MULTIPLICATION SIGN}")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set(title=table.heading, xlabel=f"relative to {base}; less is better")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def draw(tables: list[Table], path: Path) -> None:
    """One line of panels for each title, and one column for each thread count."""
    from matplotlib.figure import Figure  # Slow to import, and most runs draw nothing.

    titles = list(dict.fromkeys(table.title for table in tables))
    threads = sorted({table.threads for table in tables})
    height = 1.5 + 0.28 * max(len(table.rows) for table in tables)
    figure = Figure(figsize=(7 * len(threads), height * len(titles)), layout="constrained")
    grid = figure.subplots(len(titles), len(threads), squeeze=False)
    for table in tables:
        _panel(grid[titles.index(table.title), threads.index(table.threads)], table)
    figure.savefig(path, dpi=110)
