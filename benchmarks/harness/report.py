"""Print a result as Markdown."""

import statistics

from rich import box
from rich.console import Console
from rich.table import Table

from .results import Result, Row


def print_result(result: Result) -> None:
    """Print the table, its means, any warning, and what it was measured on."""
    rows = result.rows
    ratios = {
        result.ratio_name: [row.ratio for row in rows],
        "baseline / pyconv": [row.baseline_ratio for row in rows],
    }
    names = dict.fromkeys(name for row in rows for name in row.values)
    columns = {
        "": [row.name for row in rows],
        **{name: [_figure(row, name) for row in rows] for name in names},
        **{name: [f"{ratio:.2f}×" if ratio else "" for ratio in ratios[name]] for name in ratios},
        "error": ["" if row.error is None else f"{row.error:.0e}" for row in rows],
        "target": [_target(row) for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(box=box.MARKDOWN)
    for name in columns:
        table.add_column(name, justify="right" if name else "left")
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)

    console = Console(width=200, markup=False, highlight=False)
    console.print(f"\n### {result.title}", table)
    for name, column in ratios.items():
        known = [ratio for ratio in column if ratio]
        if result.summarised and len(known) == len(rows) > 1:
            mean = statistics.geometric_mean(known)
            console.print(f"{name}: geometric mean {mean:.2f}×, least {min(known):.2f}×.")
    for note in result.notes:
        console.print(note)
    if disturbed := [row.name for row in rows if row.disturbed]:
        console.print(f"NOT A FAIR RACE: other processes ran during {'; '.join(disturbed)}.")
    versions = (f"{name} {version}" for name, version in result.versions.items())
    console.print("; ".join([result.machine, *versions]) + "\n", soft_wrap=True)


def _figure(row: Row, column: str) -> str:
    if column not in row.values:
        return ""
    if (value := row.values[column]) is None:
        return "failed"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _target(row: Row) -> str:
    if not row.target:
        return ""
    return row.target.text if row.target.met else f"MISSED {row.target.text}"
