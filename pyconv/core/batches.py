"""From a user's array to batches that a model's kernels can read."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.program import SOURCE_TYPES, readable
from ..engine.runner import Batch
from ..support.arrays import Rows
from ..support.validation import as_real_array, check_int, format_shape
from .layer import Dims

_BATCH_VALUES = 1 << 22  # inputs in one batch of a prediction, unless batch_size says otherwise
_MAX_BATCH = 256


def _fits(shape: tuple[int, ...], dims: Dims) -> bool:
    return len(shape) == len(dims) and all(
        side == wanted or (wanted is None and side > 0)
        for side, wanted in zip(shape, dims, strict=True)
    )


def as_images(x: Any, dims: Dims) -> NDArray[Any]:
    """A batch that kernels can read, for an input of `dims`. One channel needs no axis."""
    if type(x) is np.ndarray and x.shape[1:] == dims and x.dtype in SOURCE_TYPES:
        return readable(x)  # the usual case, first because one image takes only microseconds
    if isinstance(x, str) or hasattr(x, "__fspath__"):
        raise TypeError(f"x is the path {x!r}; expected an array. pyconv.data.load reads files.")
    images = as_real_array("x", x)
    shape = images.shape[1:]
    if _fits(shape, dims):
        return readable(images)
    if len(dims) > 1 and _fits((*shape, 1), dims) and not _fits(images.shape, dims):
        return readable(images[..., None])
    if len(dims) == 2 and shape[-1:] == (1,) and _fits(shape[:-1], dims):
        return readable(images[..., 0])
    if _fits(images.shape, dims) or (len(dims) > 1 and _fits((*images.shape, 1), dims)):
        remedy = "That is one sample: add a batch axis with x[None]."
    elif len(shape) == 3 and _fits((*shape[1:], shape[0]), dims):
        remedy = "These look channels-first: use x.transpose(0, 2, 3, 1) for channels-last."
    elif len(dims) == 2:
        remedy = "Signals are (samples, length, channels); x.swapaxes(1, 2) puts channels last."
    else:
        remedy = "Resize them (data.load has image_size and channels), or build the model for them."
    raise ValueError(
        f"x has shape {images.shape}, but the model takes a batch of {format_shape(dims)}. {remedy}"
    )


def batches_of(
    images: NDArray[Any], rows: Rows, batch_size: int | None = None
) -> Iterator[tuple[slice, Batch]]:
    """Cuts some rows into batches, each with its place among those rows."""
    if batch_size is None:
        batch_size = min(_MAX_BATCH, max(1, _BATCH_VALUES // math.prod(images.shape[1:])))
    for start in range(
        0, len(images if rows is None else rows), check_int("batch_size", batch_size)
    ):
        place = slice(start, start + batch_size)
        yield place, Batch(images[place]) if rows is None else Batch(images, None, rows[place])
