"""Curves and scores as CSV files."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pyconv.support.atomic import written_atomically
from pyconv.support.spreadsheet import as_text

from ..training.curve import COLUMNS, Curve

Row = Sequence[str | float | None]


def write_csv(path: Path, rows: Iterable[Row]) -> None:
    """Text stays text in a spreadsheet, and a missing number is an empty cell."""
    with written_atomically(
        path, "w", encoding="utf-8", errors="backslashreplace", newline=""
    ) as stream:
        csv.writer(stream).writerows(map(_cell, row) for row in rows)


def curve_rows(curves: Sequence[Curve]) -> Iterator[Row]:
    """A heading, then a row for each batch. An epoch's last also has its validation scores."""
    found = (key for curve in curves for epoch in curve.epochs for key in epoch.logs)
    keys = [key for key in dict.fromkeys(found) if key.startswith("val_")]
    yield ["run", *COLUMNS, "learning_rate", *keys]
    for curve in curves:
        batches = {int(step): scores for step, *scores in curve.batches.tolist()}
        epochs, changes = dict(curve.epochs), list(curve.rates)
        rate = changes[0][1]
        for step in sorted({*batches, *epochs}):
            while changes and changes[0][0] < step:
                rate = changes.pop(0)[1]
            scores = batches.get(step, [None] * (len(COLUMNS) - 1))
            yield [curve.name, step, *scores, rate, *map(epochs.get(step, {}).get, keys)]


def _cell(value: str | float | None) -> str | int | None:
    if isinstance(value, float):
        return None if math.isnan(value) else f"{value:.7g}"
    return as_text(value) if isinstance(value, str) else value
