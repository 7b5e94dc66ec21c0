"""What a suite measured, and its JSON file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from .machine import describe_machine

BASELINE = "baseline"
"""The column of another build of pyconv. It has a ratio of its own, and is never a peer."""


@dataclass
class Target:
    """What a row must achieve. One that is `timed` is not judged when a run only tries a suite."""

    text: str
    met: bool
    timed: bool = True


@dataclass
class Row:
    """The figures of each contender on one workload. One that failed has None."""

    name: str
    values: Mapping[str, float | None]
    ratio: float | None = None
    baseline_ratio: float | None = None
    target: Target | None = None
    network: str = ""
    error: float | None = None
    """The largest relative difference from the referee, if it was checked."""
    disturbed: bool = False
    """Whether other processes were computing during a round that counted."""

    @classmethod
    def compared(cls, name: str, values: Mapping[str, float | None]) -> Self:
        """Divide the least of the peers' figures, and the baseline's, by the first contender's."""
        ours, *others = (value for column, value in values.items() if column != BASELINE)
        best = min((value for value in others if value is not None), default=None)
        ratios = [
            value / ours if value and ours else None for value in (best, values.get(BASELINE))
        ]
        return cls(name, values, ratio=ratios[0], baseline_ratio=ratios[1])


@dataclass
class Result:
    """One table. `key` names it in the JSON file."""

    key: str
    title: str
    rows: list[Row]
    ratio_name: str = "speed-up"
    summarised: bool = True
    """Whether the rows are alike, so that their ratios have a mean."""
    notes: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    machine: str = field(default_factory=describe_machine)

    def failed(self, judge_times: bool) -> bool:
        """Whether a figure is missing, or a target was missed."""
        missed = [row.target for row in self.rows if row.target and not row.target.met]
        missing = any(None in row.values.values() for row in self.rows)
        return missing or any(judge_times or not target.timed for target in missed)

    def save(self, path: Path) -> None:
        """Put this table into a JSON file, beside the others that are there."""
        tables = {**read_results(path), self.key: asdict(self)}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(tables, indent=1) + "\n")


def read_results(path: Path) -> dict[str, dict[str, Any]]:
    """Return the saved tables by their keys, or none if there is no file yet."""
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
