"""Which samples a split holds out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def choose_held_out(
    labels: NDArray[Any],
    rows: NDArray[np.int64],
    fraction: float,
    barred: NDArray[np.bool_] | None = None,
) -> NDArray[np.bool_]:
    """Mark about `fraction` of `rows`, in proportion from each class.

    A class of two samples or more lands on both sides, and a class of one is not held out.
    Nor is a `barred` sample, even if that leaves too few.
    """
    # NumPy keeps a bit generator's raw stream the same in every version, unlike its shuffles.
    luck = np.random.PCG64(0).random_raw(len(labels))[rows]
    classes = _classes(labels, rows)
    barred = np.zeros(len(rows), np.bool_) if barred is None else barred
    order = np.lexsort((luck, barred, classes))
    sizes = np.bincount(classes)
    size = sizes[classes]
    rank = np.empty_like(rows)
    rank[order] = np.arange(len(rows)) - (sizes.cumsum() - sizes)[classes[order]]

    # Each class is spread evenly along one queue, so any head of it has the classes in proportion.
    place = (rank + 0.5) / size
    place[rank == 0] = 0
    place[rank == size - 1] = 1
    place[barred] = 1
    count = np.clip(round(fraction * len(rows)), np.sum(place == 0), np.sum(place < 1))
    held = np.zeros(len(rows), dtype=np.bool_)
    held[np.lexsort((luck, place))[:count]] = True
    return held


def choose_held_out_files(
    labels: NDArray[Any],
    rows: NDArray[np.int64],
    fraction: float,
    barred: NDArray[np.bool_] | None,
    keys: NDArray[np.uint64],
) -> NDArray[np.bool_]:
    """As `choose_held_out`, but copies of a file count once and land on one side."""
    firsts = np.sort(np.unique(keys, return_index=True)[1])
    chosen = choose_held_out(
        labels, rows[firsts], fraction, None if barred is None else barred[firsts]
    )
    if not chosen.any():  # Each class is copies of one file.
        return choose_held_out(labels, rows, fraction, barred)
    return np.isin(keys, keys[firsts[chosen]])


def _classes(labels: NDArray[Any], rows: NDArray[np.int64]) -> NDArray[np.intp]:
    """Give equal labels one number, be they `(n,)`, `(n, 1)` or one-hot.

    Masks, and targets that mostly differ from all others, are not classes: they form one group.
    """
    if labels.ndim <= 2 and labels.size:
        values = np.ascontiguousarray(labels[rows]).reshape(len(rows), -1)
        whole_rows = values.view(np.dtype((np.void, values[0].nbytes))).ravel()
        _, classes, sizes = np.unique(whole_rows, return_inverse=True, return_counts=True)
        if np.sum(sizes == 1) <= len(rows) / 2:
            return classes
    return np.zeros(len(rows), dtype=np.intp)
