"""Reads a CSV with one image in each row, and its label."""

import math
import re
from collections import Counter
from collections.abc import Callable
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.validation import Pair
from ..dataset import Dataset
from ..options import ReadOptions
from .emnist import emnist_names, is_emnist
from .listing import Listing, in_natural_order, natural_keys, splits_to_read
from .table import (
    INDEX_TITLES,
    LABEL_TITLES,
    SPLIT_TITLES,
    Row,
    Table,
    column_titled,
    is_total,
    number_in,
    plain_title,
    values_in,
)
from .targets import Columns, group_column, read_targets

_BYTES = {str(value): value for value in range(256)}
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_MAX_GUESSED_CLASS = 100


class _Columns(NamedTuple):
    """If `others` is empty, the values must say whether the label is the first or last pixel."""

    has_header: bool
    pixels: list[int]
    others: list[int]
    split: int | None = None


def load_pixel_tables(
    tables: dict[str, Table], split: str, size: Pair | None, options: ReadOptions
) -> tuple[Dataset, Listing]:
    """Load a split from tables, given the split that each stands for.

    The images are taken to be square, unless `size` has just as many pixels.
    """
    first = next(iter(tables.values()))
    options.refuse(["images", "masks", "group"], "the table holds pixels and names no files")
    options.refuse(["ignore", "binary", "classes"], "the data has no masks")
    listing = Listing(first.path.parent, evidence=["Each row of the table is an image."])
    arrays, splits, lines, columns = [], [], [], Columns()
    for default_split, table in tables.items():
        values, own, own_splits, own_lines = _read(table, default_split, options, listing)
        images = _as_images(table, values, size)
        arrays.append(images.transpose(0, 2, 1, 3).copy() if is_emnist(table.path) else images)
        if arrays[-1].shape[1:] != arrays[0].shape[1:] or len(own) != len(columns or own):
            raise table.error(f"its columns are not those of {first.path.name!r}")
        for title in columns or list(own):
            cells = own.get(title) or next(iter(own.values()))
            columns.setdefault(title, []).extend(cells)
        splits += own_splits
        lines += [(table, line) for line in own_lines]
    # One scale: a part whose values happen to be small is not a shallower one.
    images = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    task, listing.columns, classes, names, targets = read_targets(columns, options, first.error)
    wanted = splits_to_read(dict.fromkeys(splits), split, first.path)
    rows = {part: [i for i, own in enumerate(splits) if own == part] for part in wanted}
    for row in (row for part in wanted for row in rows[part]):
        if not (classes or targets)[row]:
            raise lines[row][0].error("it has no label. Add one, or remove the row", lines[row][1])
    if task == "classes":
        numbering = "train" if "train" in splits else split
        names = in_natural_order(
            {c for c, own in zip(classes, splits, strict=True) if own == numbering} - {""}
        )
    numbers = {name: number for number, name in enumerate(names)}
    if is_emnist(first.path) and all(map(str.isdecimal, names)):
        names = emnist_names(first.path, list(map(int, names)))
    spare = {title: cells for title, cells in columns.items() if title not in listing.columns}
    if grouping := group_column(spare, options, first.error):
        listing.grouped_by = f"the column {grouping!r}"
    data = None
    for part in reversed(wanted):
        own_rows = rows[part]
        if task != "classes":
            labels = np.array(
                [targets[i] for i in own_rows], np.uint8 if task == "tags" else np.float32
            )
        elif unknown := {classes[i] for i in own_rows} - set(numbers):
            raise first.error(f"the {part} part has the class {min(unknown)!r}, unlike training")
        else:
            labels = np.array([numbers[classes[i]] for i in own_rows], np.int32)
        is_run = own_rows[-1] - own_rows[0] + 1 == len(own_rows)
        data = Dataset(
            images[own_rows[0] : own_rows[-1] + 1] if is_run else images[own_rows],
            labels,
            class_names=names,
            validation=data,
            task=task,
            groups=[columns[grouping][i] or f"\n{part} {i}" for i in own_rows]
            if grouping
            else None,
        )
    assert data is not None
    return data, listing


def _columns(table: Table, options: ReadOptions) -> _Columns:
    titles, first, width = table.titles(), table.head[0].cells, table.width
    if (cell := table.pixel_cell()) is not None:
        has_header = None in map(number_in, values_in(first[cell]) or [""])
        split = table.split_column() if has_header else None
        others = [i for i in range(width) if i not in (cell, split)]
        if not others:
            raise table.error("it has no column of labels. Add one, with the title label")
        return _Columns(has_header, [cell], others, split)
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
        return _Columns(
            False, [i for i in range(width) if i != label], [] if label is None else [label]
        )
    stems = [re.sub("[0-9]+", "0", title) for title in titles]
    common, count = Counter(stems).most_common(1)[0]
    split, label = table.split_column(), column_titled(titles, LABEL_TITLES)
    asked = list(map(plain_title, [*options.label_columns, options.group_column or ""]))
    free = [i for i in range(width) if i != split and titles[i] not in INDEX_TITLES]
    pixels = [
        i
        for i in free
        if i != label and titles[i] not in asked and (stems[i] == common or count <= width / 2)
    ]
    others = sorted(
        {*free} - {*pixels} | {i for i in range(width) if titles[i] and titles[i] in asked}
    )
    if common.count("0") == 1 and count > width / 2:
        # pixel10 follows pixel9, even if the columns were sorted as text.
        pixels.sort(key=natural_keys(titles).__getitem__)
    return _Columns(True, pixels, others, split)


def _holds_text(table: Table, column: int) -> bool:
    """Whether a column is words, and not numbers with a slip."""
    texts = sum(number_in(row.cells[column]) is None for row in table.head)
    return texts > min(1, len(table.head) // 3)


def _read(
    table: Table, default_split: str, options: ReadOptions, listing: Listing
) -> tuple[NDArray[Any], Columns, list[str], list[int]]:
    """The values of each row, its other cells, its split and its line."""
    has_header, pixels, others, split = _columns(table, options)
    in_one_cell = table.pixel_cell() is not None
    if len(pixels) < 2 and not in_one_cell:
        raise table.error("it has no columns of pixels")
    pick: Callable[[list[str]], Any] = itemgetter(*pixels)
    rows: list[NDArray[Any]] = []
    cells: list[list[str]] = []
    splits, lines = [], []
    for row, following in pairwise(chain(table.rows(has_header=has_header), [None])):
        assert row is not None
        own = values_in(pick(row.cells)) if in_one_cell else pick(row.cells)
        if following is None and _sums_up(row, own, rows, cells):
            listing.unused[f"line {row.line} of {table.path.name}"] = "it holds totals"
            break
        try:
            rows.append(np.frombuffer(bytes(map(_BYTES.__getitem__, own)), np.uint8))
        except KeyError:
            rows.append(_numbers(table, row, own, pixels * len(own) if in_one_cell else pixels))
        if len(rows[-1]) != len(rows[0]):
            raise table.error(f"it has {len(own)} pixel values, and not {len(rows[0])}", row.line)
        splits.append(table.split_of(row, split, default_split))
        cells.append([row.cells[i].strip() for i in others])
        lines.append(row.line)
    if not rows:
        raise table.error("it has a header and no samples")
    values, titles = np.stack(rows), table.column_names(has_header=has_header)
    columns = {titles[i]: [own[n] for own in cells] for n, i in enumerate(others)}
    if not others:
        column = _label_end(table, values)
        columns = {"label": [str(int(value)) for value in values[:, column]]}
        values = np.delete(values, column, axis=1)
    if values.dtype != np.uint8 and values.min() >= 0 and not (values % 1).any():
        depth = np.min_scalar_type(int(values.max()))
        values = values.astype(depth) if depth in (np.uint8, np.uint16) else values
    return values, columns, splits, lines


def _sums_up(last: Row, own: list[str], rows: list[NDArray[Any]], cells: list[list[str]]) -> bool:
    """Whether the last row holds totals: it says so, or it is the sum of the others."""
    if is_total(last):
        word = next(filter(None, map(str.strip, last.cells)))
        return not any(word in above for above in cells)
    if len(rows) < 3 or len(own) != len(rows[0]):
        return False
    sums = np.zeros(len(own))
    for row in rows:
        sums += row
    # Without a header, the label is still among the values.
    found = np.array([number_in(cell) or 0 for cell in own])
    return bool(sums[1:-1].any() and np.allclose(found[1:-1], sums[1:-1]))


def _numbers(table: Table, row: Row, cells: list[str], columns: list[int]) -> NDArray[Any]:
    cells = [cell.strip() for cell in cells]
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
