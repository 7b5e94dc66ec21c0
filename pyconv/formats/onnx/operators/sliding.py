"""Convolutions and pools."""

from dataclasses import replace
from typing import Any

import numpy as np

from .... import layers
from ....core.layer import Tensor
from ....engine.windows import Axis, axes_of
from ....support.validation import Pair, Sides, check_pair, check_sides
from ..node import OnnxNode, Value
from ..views import Bordered, View, Winners

_NO_PADDING = ((0, 0), (0, 0))


def _images(node: OnnxNode, *pending: type) -> View:
    x = node.view(0, *pending)
    if len(x.axes) != 4:
        raise ValueError(f"its input has {len(x.axes)} axes, and pyconv has only 2-D layers.")
    x.image_layout("nchw")
    return x


def _pair(node: OnnxNode, name: str, default: Any = 1) -> Pair:
    return check_pair(name, node.get(name, default))


def _auto_pad(node: OnnxNode) -> str:
    return str(node.require("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))


def _given_pads(node: OnnxNode) -> Sides:
    top, left, bottom, right = node.get("pads", [0] * 4)
    return check_sides("pads", (top, bottom, left, right))


def _same_pads(x: View, axes: tuple[Axis, Axis]) -> Sides:
    lengths = (1, 1, *x.tensor.dims)[-3:-1]
    if any(n is None and axis.stride > 1 for axis, n in zip(axes, lengths, strict=True)):
        raise ValueError("its auto_pad depends on the image's size. Export at a fixed size.")
    return axes[0].pads(lengths[0] or 1), axes[1].pads(lengths[1] or 1)


def _padding(node: OnnxNode, x: View, size: Pair, strides: Pair, dilation: Pair) -> str | Sides:
    mode, pads = _auto_pad(node), _given_pads(node)
    if mode == "SAME_LOWER":
        (top, bottom), (left, right) = _same_pads(x, axes_of(size, strides, dilation, "same"))
        return (bottom, top), (right, left)
    if mode == "SAME_UPPER":
        return "same"
    return "valid" if mode == "VALID" or pads == _NO_PADDING else pads


def _weights(node: OnnxNode, x: View, input_axis: int) -> tuple[list[Any], Pair]:
    """The kernel in our layout, with any bias; and its size."""
    node.require("group", 1)
    kernel = node.floats(1)
    if kernel.ndim != 4 or kernel.shape[input_axis] != x.size("c"):
        raise ValueError(f"its weights have shape {kernel.shape}, for {x.size('c')} channels.")
    node.require("kernel_shape", list(kernel.shape[2:]))
    bias = [] if node.given(2) is None else [node.floats(2)]
    return [kernel.transpose(2, 3, 1, 0), *bias], check_pair("kernel_shape", kernel.shape[2:])


def convolution(node: OnnxNode) -> View:
    """After a global pool, a 1×1 convolution is a dense layer."""
    x, strides, dilation = _images(node), _pair(node, "strides"), _pair(node, "dilations")
    weights, size = _weights(node, x, 1)
    padding = _padding(node, x, size, strides, dilation)
    filters, use_bias = weights[0].shape[-1], len(weights) > 1
    layer: layers.Layer
    if len(x.tensor.dims) == 1 and size == (1, 1) and isinstance(padding, str):
        layer, weights[0] = layers.Dense(filters, use_bias=use_bias), weights[0][0, 0]
    else:
        layer = layers.Conv2D(
            filters, size, strides, padding, dilation_rate=dilation, use_bias=use_bias
        )
    return x.over(node.connect(layer, x.tensor, weights=weights), "nchw")


def _cut(node: OnnxNode, index: int, axis: Axis, length: int | None) -> Pair:
    """What a transposed convolution cuts from each end. A negative number adds to the end."""
    mode, wanted = _auto_pad(node), node.get("output_shape")
    (before, after), extra = _given_pads(node)[index], node.get("output_padding", [0, 0])[index]
    if wanted is None and not mode.startswith("SAME"):
        return (0, -extra) if mode == "VALID" else (before, after - extra)
    total = axis.span + extra - axis.stride
    if wanted is not None:
        if length is None:
            raise ValueError("it has an output_shape, but the image's size can vary.")
        total += length * axis.stride - wanted[-2:][index]
    elif total < 0:
        raise ValueError("with auto_pad and gaps between its stamps, runtimes differ on its size.")
    before = max(0, total // 2 if mode == "SAME_UPPER" else total - total // 2)
    return before, total - before - extra


def transposed_convolution(node: OnnxNode) -> View:
    """Where the output reaches past the last stamp, the input gains a border of zeros."""
    x, strides, dilation = _images(node), _pair(node, "strides"), _pair(node, "dilations")
    weights, size = _weights(node, x, 0)
    axes, tensor = axes_of(size, strides, dilation, "valid"), x.tensor
    cuts = [_cut(node, i, axes[i], (1, 1, *tensor.dims)[-3 + i]) for i in (0, 1)]
    padding: Any = "valid"
    if cuts != [(0, min(0, axis.span - axis.stride)) for axis in axes]:
        added = [max(0, -(after // step)) for (_, after), step in zip(cuts, strides, strict=True)]
        padding = [(cuts[i][0], cuts[i][1] + added[i] * strides[i]) for i in (0, 1)]
        if any(added):
            tensor = node.connect(layers.ZeroPadding2D(((0, added[0]), (0, added[1]))), tensor)
    filters, use_bias = weights[0].shape[2], len(weights) > 1
    layer = layers.Conv2DTranspose(
        filters, size, strides, padding, dilation_rate=dilation, use_bias=use_bias
    )
    return x.over(node.connect(layer, tensor, weights=weights), "nchw")


def _pool(node: OnnxNode, x: View, kind: Any, counts_padding: bool = False) -> Tensor:
    size, strides = _pair(node, "kernel_shape", None), _pair(node, "strides")
    node.require("dilations", [1, 1])
    tensor, padding = x.tensor, _padding(node, x, size, strides, (1, 1))
    mode, ceil_mode = _auto_pad(node), node.get("ceil_mode", 0)
    gaps = size[0] < strides[0] or size[1] < strides[1]
    if (mode == "VALID" and ceil_mode) or (mode.startswith("SAME") and gaps):
        cause = "ceil_mode" if mode == "VALID" else "a kernel smaller than its stride"
        raise ValueError(
            f"with auto_pad {mode} and {cause}, runtimes differ on its result. Export it with "
            "explicit pads."
        )
    rounds_up = ceil_mode and mode == "NOTSET"
    if padding == "same" and counts_padding:
        padding = _same_pads(x, axes_of(size, strides, (1, 1), "same"))
    if isinstance(x.pending, Bordered):
        if padding != "valid" or rounds_up:
            raise ValueError("it pads an input that a Pad has given a border of other than zeros.")
        padding = x.pending.sides
    if padding == "same":
        return node.connect(kind(size, strides, padding), tensor)
    given = np.array(_NO_PADDING if padding == "valid" else padding)
    pads = given.copy()
    if rounds_up:  # but a last window must start inside the image
        pads[:, 1] += np.maximum(0, np.minimum(strides, size - given[:, 1]) - 1)
    if counts_padding and given.any():
        tensor, pads = node.connect(layers.ZeroPadding2D(given.tolist()), tensor), pads - given
    return node.connect(kind(size, strides, pads.tolist() if pads.any() else "valid"), tensor)


def max_pool(node: OnnxNode) -> list[Value]:
    """Its second output is its indices."""
    x = _images(node, Bordered)
    y = x.over(_pool(node, x, layers.MaxPooling2D), "nchw")
    plain_indices = not node.get("storage_order", 0) and x.pending is None
    return [y, replace(y, pending=Winners())] if plain_indices else [y]


def average_pool(node: OnnxNode) -> View:
    """Our pools never count padding, so padding that counts becomes a layer of zeros."""
    x, counts_padding = _images(node), bool(node.get("count_include_pad", 0))
    return x.over(_pool(node, x, layers.AveragePooling2D, counts_padding), "nchw")


def _over_the_image(node: OnnxNode, x: View) -> Tensor:
    kind = layers.GlobalMaxPooling2D if "Max" in node.operator else layers.GlobalAveragePooling2D
    return x.tensor if len(x.tensor.dims) == 1 else node.connect(kind(), x.tensor)


def global_pool(node: OnnxNode) -> View:
    """GlobalAveragePool and GlobalMaxPool."""
    x = _images(node)
    return x.over(_over_the_image(node, x), "nchw")


def reduction(node: OnnxNode) -> View:
    """ReduceMean and ReduceMax, as global pools."""
    x, axes = node.view(), node.listed("axes", 1, [])
    node.get("noop_with_empty_axes")
    layout = x.image_layout()
    if sorted(layout[axis] for axis in axes) != ["h", "w"]:
        raise ValueError(f"axes is {axes}, and pyconv reduces only over height and width together.")
    return x.over(_over_the_image(node, x), layout if node.get("keepdims", 1) else "nc")
