"""Reads a CSV with one image in each row, and its label."""

import math
import re
from collections import Counter
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.validation import Pair
from ..dataset import Dataset
from .listing import in_natural_order, natural_key, splits_to_read
from .table import (
    INDEX_TITLES,
    LABEL_TITLES,
    SPLIT_TITLES,
    Row,
    Table,
    column_titled,
    label_of,
    number_in,
)

_BYTES = {str(value): value for value in range(256)}
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_MAX_GUESSED_CLASS = 100


class _Columns(NamedTuple):
    """`label` is None if the values must say whether it is the first or the last of `pixels`."""

    has_header: bool
    pixels: list[int]
    label: int | None
    split: int | None = None


def load_pixel_tables(tables: dict[str, Table], split: str, size: Pair | None) -> Dataset:
    """Load a split from tables, given the split that each stands for.

    The images are taken to be square, unless `size` has just as many pixels.
    """
    parts: dict[str, tuple[NDArray[Any], list[str]]] = {}
    for default_split, table in tables.items():
        values, labels, splits = _read(table, default_split)
        images = _as_images(table, values, size)
        for name in dict.fromkeys(splits):
            rows = [row for row, own in enumerate(splits) if own == name]
            parts[name] = (
                images if len(rows) == len(images) else images[rows],
                [labels[row] for row in rows],
            )
    wanted = splits_to_read(parts, split, table.path)
    names = in_natural_order(set(parts[split][1]))
    numbers = {name: number for number, name in enumerate(names)}
    # One scale: a part whose values happen to be small is not a shallower one.
    dtype = np.result_type(*(parts[name][0] for name in wanted))
    data = None
    for name in reversed(wanted):
        images, labels = parts[name]
        if unknown := set(labels) - set(names):
            raise table.error(f"the {name} part has the class {min(unknown)!r}, unlike training")
        classes = np.array([numbers[label] for label in labels], np.int32)
        data = Dataset(
            images.astype(dtype, copy=False), classes, class_names=names, validation=data
        )
    assert data is not None
    return data


def _columns(table: Table) -> _Columns:
    titles, first, width = table.titles(), table.head[0].cells, table.width
    texts = [i for i, cell in enumerate(first) if number_in(cell) is None]
    numbered = [cell.strip() for i, cell in enumerate(first) if i not in texts]
    # pandas gives columns without a name the titles 0, 1, 2 and so on.
    counts_up = numbered == list(map(str, range(len(numbered)))) and all(
        titles[i] in LABEL_TITLES + INDEX_TITLES + SPLIT_TITLES for i in texts
    )
    if (
        len(texts) <= width / 2
        and not counts_up
        and column_titled(titles, LABEL_TITLES[:2]) is None
    ):
        label = next((end for end in (0, width - 1) if _holds_text(table, end)), None)
        return _Columns(False, [i for i in range(width) if i != label], label)
    stems = [re.sub("[0-9]+", "0", title) for title in titles]
    common, count = Counter(stems).most_common(1)[0]
    split, label = column_titled(titles, SPLIT_TITLES), column_titled(titles, LABEL_TITLES)
    free = [i for i in range(width) if i not in (split, label) and titles[i] not in INDEX_TITLES]
    pixels = [i for i in free if stems[i] == common or count <= width / 2]
    others = [i for i in free if stems[i] != common]
    if label is None and len(others) == 1:
        label = others[0]
    elif label is None and len(pixels) < len(free):
        raise table.error(
            f"the labels may be in any of the columns {[first[i] for i in others[:8]]}. "
            "Give that column the title label"
        )
    if common.count("0") == 1 and count > width / 2:
        # pixel10 follows pixel9, even if the columns were sorted as text.
        pixels.sort(key=lambda column: natural_key(titles[column]))
    return _Columns(True, pixels, label, split)


def _holds_text(table: Table, column: int) -> bool:
    """Whether a column is words, and not numbers with a slip."""
    texts = sum(number_in(row.cells[column]) is None for row in table.head)
    return texts > min(1, len(table.head) // 3)


def _read(table: Table, default_split: str) -> tuple[NDArray[Any], list[str], list[str]]:
    """The values of each row, its label and its split."""
    has_header, pixels, label, split = _columns(table)
    if len(pixels) < 2:
        raise table.error("it has no columns of pixels")
    pick: Callable[[list[str]], Any] = itemgetter(*pixels)
    rows, labels, splits = [], [], []
    for row in table.rows(has_header=has_header):
        try:
            rows.append(np.frombuffer(bytes(map(_BYTES.__getitem__, pick(row.cells))), np.uint8))
        except KeyError:
            rows.append(_numbers(table, row, pixels))
        splits.append(table.split_of(row, split, default_split))
        if label is not None:
            labels.append(label_of(row.cells[label]))
            if not labels[-1]:
                raise table.error("it has no label. Add one, or remove the row", row.line)
    if not rows:
        raise table.error("it has a header and no samples")
    values = np.stack(rows)
    if label is None:
        column = _label_end(table, values)
        labels = [str(int(value)) for value in values[:, column]]
        values = np.delete(values, column, axis=1)
    table.check_classes(labels)
    if values.dtype != np.uint8 and values.min() >= 0 and not (values % 1).any():
        depth = np.min_scalar_type(int(values.max()))
        values = values.astype(depth) if depth in (np.uint8, np.uint16) else values
    return values, labels, splits


def _numbers(table: Table, row: Row, columns: list[int]) -> NDArray[Any]:
    cells = [row.cells[column].strip() for column in columns]
    found = list(map(number_in, cells))
    for column, cell, value in zip(columns, cells, found, strict=True):
        if value is None or not abs(value) < 3e38:
            what = f"holds {cell[:40]!r}" if cell else "is empty or missing"
            raise table.error(f"column {column + 1} {what}; expected a pixel's value", row.line)
    # Beside plain integers, 1,024 may have a thousands separator.
    marked = [cell for cell in cells if not cell.isdecimal()]
    if 0 < len(marked) < len(cells) and all(map(_GROUPED.fullmatch, marked)):
        raise table.error(
            f"{marked[0]!r} may be a fraction or thousands. Save it without grouping", row.line
        )
    return np.array(found, np.float32)


def _label_end(table: Table, values: NDArray[Any]) -> int:
    """The first or the last column, if just one of them can hold classes."""
    count = values.shape[1]
    if _side(count) and not _side(count - 1):
        raise table.error(f"its {count} columns are a square image and no label. Add labels")

    def may_be_labels(column: NDArray[Any]) -> bool:
        commonest = np.unique(column, return_counts=True)[1].max() / len(column)
        return not (column % 1).any() and column.max() <= _MAX_GUESSED_CLASS and commonest < 0.98

    ends = [(end, inner) for end, inner in ((0, 1), (-1, -2)) if may_be_labels(values[:, end])]
    if len(ends) == 1:
        column, neighbour = (values[:, index].astype(np.float64) for index in ends[0])
        # A pixel resembles the next one, and a label does not.
        if np.abs(column - neighbour).mean() > column.std() / 2:
            return ends[0][0]
    raise table.error(
        "it is ambiguous whether the label is the first column or the last. Add a header row, "
        "with the title label over that column"
    )


def _side(count: int) -> int | None:
    """The side of a square grey or RGB image of that many values."""
    sides = (math.isqrt(count // channels) for channels in (1, 3))
    return next((side for side in sides if count in (side**2, 3 * side**2)), None)


def _as_images(table: Table, values: NDArray[Any], size: Pair | None) -> NDArray[Any]:
    samples, count = values.shape
    if size is None or count not in (size[0] * size[1], 3 * size[0] * size[1]):
        if (side := _side(count)) is None:
            raise table.error(
                f"its rows have {count} pixel values, which make no square image. Give "
                "image_size=(height, width), or remove the columns that are not pixels"
            )
        size = side, side
    interleaved = values.reshape(samples, *size, -1)
    if interleaved.shape[3] == 1 or min(size) == 1:
        return interleaved
    # CIFAR's rows hold all of red, then green, then blue. The wrong reading is far rougher.
    planar = values.reshape(samples, 3, *size).transpose(0, 2, 3, 1)
    is_planar = _roughness(planar) < 0.8 * _roughness(interleaved)
    return np.ascontiguousarray(planar) if is_planar else interleaved


def _roughness(images: NDArray[Any]) -> float:
    some = images[:200].astype(np.float64)
    return float(sum(np.abs(np.diff(some, axis=axis)).mean() for axis in (1, 2)))
