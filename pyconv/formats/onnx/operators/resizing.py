"""Operators that pad, crop, enlarge or unpool an image."""

from dataclasses import replace
from typing import Any

import numpy as np

from .... import layers
from ....core.layer import Tensor
from ....support.validation import check_sides
from ..folding import slices
from ..node import Constant, OnnxNode
from ..views import Bordered, View, Winners

_CENTRED = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")


def _of_rows_and_columns(name: str, layout: str, values: list[Any], neutral: Any) -> list[Any]:
    """The values for height and width, if those for the other axes change nothing."""
    by_letter = dict(zip(layout, values, strict=True))
    if by_letter["n"] != neutral or by_letter["c"] != neutral:
        raise ValueError(f"its {name} reach the batch or the channels.")
    return [by_letter.get("h", neutral), by_letter["w"]]


def _reframed(node: OnnxNode, x: View, layout: str, margins: Any) -> View:
    """Adds positive margins, and removes negative ones."""
    tensor, added, removed = x.tensor, np.maximum(margins, 0), -np.minimum(margins, 0)
    if added.any():
        tensor = node.as_image(layers.ZeroPadding2D(added.tolist()), tensor)
    if removed.any():
        tensor = node.as_image(layers.Cropping2D(removed.tolist()), tensor)
    return x.over(tensor, layout)


def pad(node: OnnxNode) -> View:
    """With zeros. Before a max pool, an edge or minus infinity is the pool's own padding."""
    x, pads = node.view(), node.listed("pads", 1, [])
    layout, axes = x.image_layout(), node.listed("axes", 3, range(len(x.axes)))
    by_axis = [(0, 0)] * len(layout)
    for axis, *ends in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        by_axis[axis] = tuple(ends)
    margins = _of_rows_and_columns("pads", layout, by_axis, (0, 0))
    mode, (value,) = node.require("mode", "constant", "edge"), node.listed("value", 2, [0])
    if not any(pads) or (mode == "constant" and value == 0):
        return _reframed(node, x, layout, margins)
    if mode == "constant" and not value < -3e38:
        raise ValueError(f"its value is {value:g}, and pyconv pads only with zeros.")
    return replace(x, pending=Bordered(check_sides("pads", margins)))


def crop(node: OnnxNode) -> View:
    """A Slice of rows and columns."""
    x, ends = node.view(), node.given(2)
    layout = x.image_layout()
    if isinstance(ends, Constant) and ends.sides_of and layout == "nchw":
        taken = slices(node, 4, may_vary=True)
        from_the_corner = taken[2:] == [slice(0, end, 1) for end in ends.array.tolist()]
        if ends.varies and from_the_corner and not any(node.listed("starts", 1)):
            return replace(x, pending=ends.sides_of)
    margins = []
    for letter, length, part in zip(layout, x.shape, slices(node, len(layout)), strict=True):
        start, stop, step = part.indices(length)
        if step != 1:
            raise ValueError(f"steps holds {step}, and pyconv can only crop.")
        is_free = letter in "hw" and (1, 1, *x.tensor.dims)[-3 + "hw".index(letter)] is None
        if is_free and ((part.start or 0) < 0 or 0 <= (part.stop or length) < length):
            raise ValueError("what it crops depends on the image's size. Export at a fixed size.")
        margins.append((-start, stop - length))
    return _reframed(node, x, layout, _of_rows_and_columns("axes", layout, margins, (0, 0)))


def _factors(node: OnnxNode, x: View) -> list[float]:
    axes, factors = node.get("axes", range(len(x.axes))), [1.0] * len(x.axes)
    node.require("keep_aspect_ratio_policy", "stretch")
    scales = node.listed("scales", 2 if node.opset >= 11 else 1)
    if scales is None:
        if None in x.tensor.dims:
            raise ValueError("its sizes depend on the image's size. Export at a fixed size.")
        sizes = node.listed("sizes", 3, [])
        scales = [size / x.shape[axis] for axis, size in zip(axes, sizes, strict=True)]
    for axis, scale in zip(axes, scales, strict=True):
        factors[axis] = scale
    return factors


def resize(node: OnnxNode) -> View:
    """Resize and Upsample, by whole factors."""
    x = node.view()
    layout = x.image_layout()
    factors = _of_rows_and_columns("scales", layout, _factors(node, x), 1)
    if any(factor < 1 or factor % 1 for factor in factors):
        raise ValueError(f"its scales are {factors}, and pyconv enlarges only by whole factors.")
    for name in ("antialias", "cubic_coeff_a", "exclude_outside", "extrapolation_value"):
        node.get(name)  # they matter only in shrinking, or in other modes
    mode, old = node.require("mode", "nearest", "linear"), node.opset < 11
    grid = node.get("coordinate_transformation_mode", "asymmetric" if old else "half_pixel")
    rounding = node.get("nearest_mode", "floor" if old else "round_prefer_floor")
    if mode == "linear":
        fits = grid in (*_CENTRED, "align_corners")
    elif grid in _CENTRED:
        fits = rounding not in ("floor", "ceil")
    elif rounding == "round_prefer_floor":
        fits = grid == "asymmetric" and max(factors) <= 2
    else:
        fits = grid in ("asymmetric", "tf_half_pixel_for_nn") and rounding == "floor"
    if not fits:
        detail = f" and nearest_mode {rounding!r}" if mode == "nearest" else ""
        raise ValueError(
            f"mode {mode!r} with coordinate_transformation_mode {grid!r}{detail} samples other "
            "points than pyconv, which repeats pixels or blends them by 'half_pixel' or "
            "'align_corners'."
        )
    layer = layers.UpSampling2D(
        (int(factors[0]), int(factors[1])),
        interpolation="bilinear" if mode == "linear" else "nearest",
        align_corners=grid == "align_corners",
    )
    return x.over(node.as_image(layer, x.tensor), layout)


def _unpooled(node: OnnxNode, x: View, indices: View, adds: bool) -> Tensor:
    pool = indices.tensor.layer
    if indices.pending is None or not isinstance(pool, layers.MaxPooling2D):
        raise ValueError("its indices do not come straight from a MaxPool.")
    if not adds and any(axis.size > axis.stride for axis in pool.axes):
        raise ValueError("its pool's windows overlap, and pyconv adds values that meet.")
    return node.connect(layers.MaxUnpooling2D(pool), x.tensor)


def max_unpool(node: OnnxNode) -> View:
    """It must restore the size that went into the pool."""
    x, indices = node.view(), node.view(1, Winners)
    for view in (x, indices):
        view.image_layout("nchw")
    y = x.over(_unpooled(node, x, indices, adds=False), "nchw")
    pads = np.reshape(node.get("pads", [0] * 4), (2, 2)).sum(axis=0)
    sizes = (np.array(x.shape[2:]) - 1) * node.get("strides", 1) + node.get("kernel_shape") - pads
    wanted = node.listed("output_shape", 2, [*x.shape[:2], *sizes], may_vary=True)
    if wanted != list(y.shape):
        raise ValueError("its output_shape is not the shape that went into its pool.")
    return y


def scatter(node: OnnxNode) -> View:
    """Unpooling, as pyconv exports it: values are scattered over a line of zeros."""
    zeros, indices, x = node.array(0, may_vary=True), node.view(1, Winners), node.view(2)
    node.require("axis", 0, -1)
    adds = node.require("reduction", "none", "add") == "add"
    if indices.pending is not None and x.has_layout(["nchw"]) and indices.has_layout(["nchw"]):
        y = x.over(_unpooled(node, x, indices, adds), ["nchw"])
        if zeros.shape == y.shape and not (zeros if zeros.strides[0] else zeros[:1]).any():
            return y
    raise ValueError("pyconv supports it only as the inverse of a MaxPool.")
