"""What a race measured, as a table and as JSON."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from .environment import describe_machine


@dataclass
class Row:
    """The figures of each contender on one workload. One that failed has None."""

    name: str
    values: dict[str, float | None]
    ratio: float | None = None
    network: str = ""
    error: float | None = None
    """The largest relative difference from PyTorch, if it was checked."""
    disturbed: bool = False
    """Whether other processes were computing during a round that counted."""


@dataclass
class Result:
    """One race."""

    title: str
    rows: list[Row]
    ratio_name: str = "speed-up"
    summarised: bool = True
    """Whether the rows are alike, so that their ratios have a mean."""
    versions: dict[str, str] = field(default_factory=dict)
    machine: str = field(default_factory=describe_machine)

    @property
    def failed(self) -> bool:
        """Whether any figure is missing."""
        return any(None in row.values.values() for row in self.rows)

    def show(self) -> None:
        """Print the race as Markdown."""
        columns = {"": [row.name for row in self.rows]}
        for name in self.rows[0].values:
            columns[name] = [_text(row.values[name], "{:.4g}", "failed") for row in self.rows]
        ratios = [row.ratio for row in self.rows if row.ratio]
        if ratios:
            columns[self.ratio_name] = [_text(row.ratio, "{:.2f}×") for row in self.rows]
        if any(row.error is not None for row in self.rows):
            columns["error"] = [_text(row.error, "{:.0e}") for row in self.rows]
        table = Table(box=box.MARKDOWN)
        for name in columns:
            table.add_column(name, justify="right" if name else "left")
        for cells in zip(*columns.values(), strict=True):
            table.add_row(*cells)
        console = Console(width=200, markup=False, highlight=False)
        console.print(f"\n### {self.title}", table)
        if self.summarised and len(ratios) == len(self.rows) > 1:
            mean = statistics.geometric_mean(ratios)
            console.print(f"Geometric mean {mean:.2f}×, least {min(ratios):.2f}×.")
        if disturbed := [row.name for row in self.rows if row.disturbed]:
            console.print(f"NOT A FAIR RACE: other processes ran during {'; '.join(disturbed)}.")
        versions = (f"{name} {version}" for name, version in self.versions.items())
        console.print("; ".join([self.machine, *versions]) + "\n")

    def save(self, race: str, path: Path) -> None:
        """Put this race into a JSON file, beside the others that are there."""
        races = json.loads(path.read_bytes()) if path.exists() else {}
        path.write_text(json.dumps({**races, race: asdict(self)}, indent=1) + "\n")


def advantage(values: dict[str, float | None]) -> float | None:
    """Divide the least of the other contenders' figures by the first one's."""
    ours, *others = values.values()
    finished = [value for value in others if value is not None]
    return min(finished) / ours if ours and finished else None


def _text(value: float | None, template: str, missing: str = "") -> str:
    return missing if value is None else template.format(value)
