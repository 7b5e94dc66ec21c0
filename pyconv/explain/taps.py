"""For each kind of layer: which inputs one output value reads, and with what weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import layers
from ..engine.storage import Floats

if TYPE_CHECKING:
    from ..core.graph import Tensor

Indices = NDArray[np.intp]
Operation = Literal["sum", "max", "average", "copy"]


@dataclass(frozen=True)
class Taps:
    """One output value reads `x[rows, columns, channels]`; a position outside x is padding."""

    operation: Operation
    rows: ArrayLike
    columns: ArrayLike
    channels: ArrayLike
    weights: ArrayLike = 1.0  # broadcast to (rows, columns, channels)
    bias: float = 0.0


Rule = Callable[[Any, Any, int], Taps]  # of the output's row, column and channel


def as_maps(values: Floats) -> Floats:
    """Values as (height, width, channels): a vector is one pixel with many channels."""
    return values.reshape((1,) * (3 - values.ndim) + values.shape)


def rule_for(tensor: Tensor, dims: tuple[int, ...], values: Mapping[str, Floats]) -> Rule:
    """The rule of the layer that made `tensor`, whose inputs side by side have shape `dims`."""
    height, width, depth = dims
    match layer := tensor.layer:
        case layers.Conv2D():
            return _weighted(layer, _window_positions(layer, dims), depth)
        case layers.Conv2DTranspose():
            return _weighted(layer, _landing_positions(layer, dims), depth)
        case layers.Dense():
            return _weighted(layer, lambda r, c: (np.array([r]), np.array([c])), depth)
        case layers.MaxPooling2D() | layers.AveragePooling2D():
            kind: Operation = "max" if isinstance(layer, layers.MaxPooling2D) else "average"
            positions = _window_positions(layer, dims)
            return lambda r, c, k: Taps(kind, *positions(r, c), [k])
        case layers.GlobalMaxPooling2D() | layers.GlobalAveragePooling2D():
            kind = "max" if isinstance(layer, layers.GlobalMaxPooling2D) else "average"
            return lambda r, c, k: Taps(kind, range(height), range(width), [k])
        case layers.MaxUnpooling2D():
            return _unpooling(layer.pool_layer, values[tensor.shape_sources[-1].name])
        case layers.UpSampling2D():
            return _upsampling(layer, dims)
        case layers.Add():
            each = depth // len(tensor.inputs)
            return lambda r, c, k: Taps("sum", [r], [c], range(k, depth, each))
        case layers.Rescaling() | layers.Normalization() | layers.BatchNormalization():
            scale, shift = (np.broadcast_to(part, depth) for part in _affine(layer))
            return lambda r, c, k: Taps("sum", [r], [c], [k], scale[k], float(shift[k]))
        case layers.Flatten():
            return lambda r, c, k: _copy(k // (width * depth), k // depth % width, k % depth)
        case layers.ZeroPadding2D() | layers.Cropping2D():
            top, left = layer.margins(0)[0], layer.margins(1)[0]
            return lambda r, c, k: _copy(r - top, c - left, k)
    return _copy  # activations, concatenation, and dropout outside training


Positions = Callable[[int, int], tuple[Indices, Indices]]


def _copy(row: int, column: int, channel: int) -> Taps:
    return Taps("copy", [row], [column], [channel])


def _window_positions(layer: layers.Sliding, dims: tuple[int, ...]) -> Positions:
    g = layer.geometry(dims)
    rows = np.arange(g.kernel_h) * g.dilation_h - g.top
    columns = np.arange(g.kernel_w) * g.dilation_w - g.left
    return lambda r, c: (r * g.stride_h + rows, c * g.stride_w + columns)


def _landing_positions(layer: layers.Sliding, dims: tuple[int, ...]) -> Positions:
    """For each kernel entry, the window that lays it on a given pixel, or -1 if none does."""
    g = layer.geometry(dims)
    first_rows, first_columns = _window_positions(layer, dims)(0, 0)

    def windows(distance: Indices, stride: int) -> Indices:
        return np.where(distance % stride == 0, distance // stride, -1)

    return lambda r, c: (
        windows(r - first_rows, g.stride_h),
        windows(c - first_columns, g.stride_w),
    )


def _weighted(layer: layers.Layer, positions: Positions, depth: int) -> Rule:
    kernel, *bias = layer.get_weights()
    if isinstance(layer, layers.Conv2DTranspose):
        kernel = kernel.swapaxes(2, 3)
    channels = np.arange(depth)
    return lambda r, c, k: Taps(
        "sum", *positions(r, c), channels, kernel[..., k], float(bias[0][k]) if bias else 0.0
    )


def _affine(
    layer: layers.Rescaling | layers.Normalization | layers.BatchNormalization,
) -> tuple[ArrayLike, ArrayLike]:
    """The scale and the shift that a normalising layer amounts to outside training."""
    if isinstance(layer, layers.Rescaling):
        return layer.scale, layer.offset
    if isinstance(layer, layers.Normalization):
        centre, deviation = layer.statistics()
        return 1 / deviation, -centre / deviation
    *learned, mean, variance = layer.get_weights()
    scale = (learned[0] if layer.scale else 1) / np.sqrt(variance + layer.epsilon)
    return scale, (learned[-1] if layer.center else 0) - mean * scale


def _upsampling(layer: layers.UpSampling2D, dims: tuple[int, ...]) -> Rule:
    if layer.interpolation == "nearest":
        return lambda r, c, k: _copy(r // layer.length(0, 1), c // layer.length(1, 1), k)

    def neighbours(index: int, axis: int) -> tuple[list[int], list[float]]:
        last = dims[axis] - 1
        place = min(max((index + 0.5) / layer.length(axis, 1) - 0.5, 0), last)
        return [int(place), min(int(place) + 1, last)], [1 - place % 1, place % 1]

    def rule(row: int, column: int, channel: int) -> Taps:
        (rows, down), (columns, across) = neighbours(row, 0), neighbours(column, 1)
        return Taps("sum", rows, columns, [channel], np.outer(down, across)[..., None])

    return rule


def _unpooling(pool: layers.Sliding, pooled_from: Floats) -> Rule:
    """Each value goes back to where its pool found the maximum: weight 1 there, 0 elsewhere."""
    covering = _landing_positions(pool, pooled_from.shape)
    window_at = _window_positions(pool, pooled_from.shape)
    height, width, _ = pooled_from.shape

    def winner(row: int, column: int, channel: int) -> tuple[int, int] | None:
        rows, columns = window_at(row, column)
        cells = [(r, c) for r in rows for c in columns if 0 <= r < height and 0 <= c < width]
        return max(cells, key=lambda cell: float(pooled_from[(*cell, channel)]), default=None)

    def rule(row: int, column: int, channel: int) -> Taps:
        rows, columns = covering(row, column)
        won = [[[winner(r, c, channel) == (row, column)] for c in columns] for r in rows]
        return Taps("sum", rows, columns, [channel], won)

    return rule
