"""Checks a user's images against a model's input."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.graph import Dims
from ..data import Recipe
from ..engine.program import SOURCE_TYPES, readable
from ..support.validation import as_real_array, format_shape

Span = tuple[float, float]

# A dark photo is far fainter than a whole set, but little is much brighter than all of it.
_MAX_FAINTER, _MAX_BRIGHTER = 50, 8
_SAMPLED_VALUES = 12  # evenly spread, these tell the scale of nearly any batch
_SCANNED_VALUES = 1 << 17  # at a time, so that the second look finds them in cache


def _fits(shape: tuple[int, ...], dims: Dims) -> bool:
    return len(shape) == len(dims) and all(
        side == wanted or (wanted is None and side > 0)
        for side, wanted in zip(shape, dims, strict=True)
    )


def as_images(x: Any, dims: Dims) -> NDArray[Any]:
    """A batch that kernels can read, for an input of `dims`. Grey needs no last axis."""
    if type(x) is np.ndarray and x.shape[1:] == dims and x.dtype in SOURCE_TYPES:
        return readable(x)  # the usual case, first because one image takes only microseconds
    if isinstance(x, str) or hasattr(x, "__fspath__"):
        raise TypeError(f"x is the path {x!r}; expected an array. pyconv.data.load reads files.")
    images = as_real_array("x", x)
    shape = images.shape[1:]
    if _fits(shape, dims):
        return readable(images)
    if len(dims) == 3 and _fits((*shape, 1), dims) and not _fits(images.shape, dims):
        return readable(images[..., None])
    if len(dims) == 2 and shape[-1:] == (1,) and _fits(shape[:-1], dims):
        return readable(images[..., 0])
    if _fits(images.shape, dims) or (len(dims) == 3 and _fits((*images.shape, 1), dims)):
        remedy = "That is one sample: add a batch axis with x[None]."
    elif len(shape) == 3 and _fits((*shape[1:], shape[0]), dims):
        remedy = "These look channels-first: use x.transpose(0, 2, 3, 1) for channels-last."
    else:
        remedy = "Resize them (data.load has image_size and channels), or build the model for them."
    raise ValueError(
        f"x has shape {images.shape}, but the model takes a batch of {format_shape(dims)}. {remedy}"
    )


def centres(images: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """A view of the middle of each image, of at most that height and width."""
    top, left = (max(0, images.shape[1 + axis] - shape[axis]) // 2 for axis in range(2))
    return images[:, top : top + shape[0], left : left + shape[1]]


def span_of(values: NDArray[Any], rows: NDArray[np.int64] | None, what: str) -> Span:
    """The least and the greatest value of some samples, which must be finite as float32."""
    if rows is not None and np.array_equal(rows, np.arange(len(values))):
        rows = None  # which spares a copy of each block
    count = len(values if rows is None else rows)
    step = max(1, _SCANNED_VALUES // max(1, values[0].size))
    least, greatest = np.inf, -np.inf
    for start in range(0, count, step):
        block = values[start : start + step] if rows is None else values[rows[start : start + step]]
        low, high = float(block.min()), float(block.max())
        if not -3.4e38 < low <= high < 3.4e38:
            place = tuple(np.argwhere(~(np.abs(block.astype(np.float64)) < 3.4e38))[0])
            sample = start + place[0] if rows is None else rows[start + place[0]]
            value = "NaN" if np.isnan(block[place]) else block[place]
            raise ValueError(
                f"Sample {sample} of {what} holds {value}; expected finite numbers. "
                "Remove that sample, or fill its gaps with numpy.nan_to_num."
            )
        least, greatest = min(least, low), max(greatest, high)
    return least, greatest


def check_depth(data: Any, trained: Recipe | None) -> None:
    """Refuses a set that was loaded with 8 bits where training had 16, or the reverse."""
    given = getattr(data, "recipe", None)
    if given and trained and {given.depth, trained.depth} == {"uint8", "uint16"}:
        raise ValueError(
            f"These images were loaded as {given.depth}, but the model's are {trained.depth}, "
            "which is another scale. Load them with the training data's recipe: "
            "data.load(path, recipe=model.recipe)."
        )


def warn_of_scale(images: NDArray[Any], trained: Span | None, stacklevel: int) -> None:
    """Warns if the values are on another scale than the training data's."""
    if trained is None or images.size == 0:
        return
    expected, values = max(-trained[0], trained[1]), images.ravel()
    least, most = expected / _MAX_FAINTER, expected * _MAX_BRIGHTER
    # A sample clears most batches quickly. Only the whole batch can show that all of it is small.
    sample = values[:: values.size // _SAMPLED_VALUES | 1].tolist()
    if least < max(map(abs, sample)) < most:
        return
    span = float(values.min()), float(values.max())
    size = max(-span[0], span[1])
    if expected > 0 and size > 0 and not least < size < most:
        warnings.warn(
            f"These values run from {span[0]:g} to {span[1]:g}, but the model was trained on "
            f"{trained[0]:g} to {trained[1]:g}. Scale them as the training data was scaled.",
            stacklevel=stacklevel + 1,
        )
