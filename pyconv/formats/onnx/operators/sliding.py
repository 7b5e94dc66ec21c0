"""Convolutions and pools."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import layers
from ....core.layer import Tensor
from ....engine.windows import Axis, axes_of
from ....support.validation import Pair, Sides, check_int, check_pair, check_sides
from ..node import OnnxNode, Value
from ..views import Bordered, View, Winners

_NO_PADDING = ((0, 0), (0, 0))
_FOR_SIGNALS: dict[Any, Any] = {
    layers.Conv2D: layers.Conv1D,
    layers.MaxPooling2D: layers.MaxPooling1D,
    layers.AveragePooling2D: layers.AveragePooling1D,
    layers.GlobalMaxPooling2D: layers.GlobalMaxPooling1D,
    layers.GlobalAveragePooling2D: layers.GlobalAveragePooling1D,
}


def _images(node: OnnxNode, *pending: type) -> tuple[View, str]:
    """The input and its layout."""
    x = node.view(0, *pending)
    if len(x.axes) not in (3, 4):
        raise ValueError(
            f"its input has {len(x.axes)} axes, and pyconv has only 1-D and 2-D layers."
        )
    return x, x.image_layout("nchw", "ncw")


def _for_each_side(node: OnnxNode, name: str, values: Any, neutral: int | None) -> list[Any]:
    """Values for the height and the width. A signal is an image of one row."""
    count = len(node.view(0, object).axes) - 2
    if values is None:
        return [neutral] * 2
    if np.shape(values) != (count,):
        raise ValueError(f"{name} is {values!r:.60}, for a {count}-D input.")
    return [neutral, *values][-2:]


def _pair(node: OnnxNode, name: str) -> Pair:
    return check_pair(name, _for_each_side(node, name, node.get(name), 1))


def _auto_pad(node: OnnxNode) -> str:
    return str(node.require("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))


def _given_pads(node: OnnxNode) -> Sides:
    if (pads := node.get("pads")) is None:
        return _NO_PADDING
    halves = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    (top, left), (bottom, right) = (_for_each_side(node, "half of pads", x, 0) for x in halves)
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


def _slide(node: OnnxNode, layer: Any, x: Tensor, weights: Sequence[Any] = ()) -> Tensor:
    """Adds a 2-D layer, or on a signal the 1-D one that does the same."""
    rows = layer.axes[0]
    if len(x.dims) != 2 or rows.size > 1 or any(rows.pads(1)) or type(layer) not in _FOR_SIGNALS:
        return node.as_image(layer, x, weights)
    settings = {field.name: getattr(layer, field.name) for field in fields(layer)}
    along = {name: value[1] for name, value in settings.items() if isinstance(value, tuple)}
    weights = [weights[0][0], *weights[1:]] if weights else []
    return node.connect(_FOR_SIGNALS[type(layer)](**settings | along), x, weights=weights)


def _weights(node: OnnxNode, x: View) -> tuple[list[Any], Pair, int]:
    """The kernel in our layout, with any bias; its size; and the number of groups."""
    kernel, channels = node.floats(1), x.size("c")
    groups = check_int("group", node.get("group", 1))
    fits = kernel.ndim == len(x.axes) and len(kernel) % groups == 0
    if not fits or channels != (
        kernel.shape[1] * groups if node.operator == "Conv" else len(kernel)
    ):
        raise ValueError(
            f"its weights have shape {kernel.shape}, for {channels} channels and group {groups}."
        )
    node.require("kernel_shape", list(kernel.shape[2:]))
    kernel = (kernel if kernel.ndim == 4 else kernel[:, :, None]).transpose(2, 3, 1, 0)
    bias = [] if node.given(2) is None else [node.floats(2)]
    return [kernel, *bias], check_pair("kernel_shape", kernel.shape[:2]), groups


def convolution(node: OnnxNode) -> View:
    """After a global pool, a 1×1 convolution is a dense layer."""
    (x, layout), strides = _images(node), _pair(node, "strides")
    (kernel, *bias), size, groups = _weights(node, x)
    dilation, filters, rank = _pair(node, "dilations"), kernel.shape[-1], len(x.tensor.dims)
    window = size, strides, _padding(node, x, size, strides, dilation)
    if rank == groups == 1 and size == (1, 1) and isinstance(window[2], str):
        dense = layers.Dense(filters, use_bias=bool(bias))
        return x.over(node.connect(dense, x.tensor, weights=[kernel[0, 0], *bias]), layout)
    settings: dict[str, Any] = {"dilation_rate": dilation, "use_bias": bool(bias)}
    layer: layers.Layer
    if 1 < groups == x.size("c") and rank != 2:
        layer = layers.DepthwiseConv2D(*window, filters // groups, **settings)
        kernel = kernel.reshape(*size, groups, -1)
    else:
        layer = layers.Conv2D(filters, *window, groups=groups, **settings)
    return x.over(_slide(node, layer, x.tensor, [kernel, *bias]), layout)


def _cut(node: OnnxNode, index: int, axis: Axis, length: int | None) -> Pair:
    """What a transposed convolution cuts from each end. A negative number adds to the end."""
    mode, wanted = _auto_pad(node), node.get("output_shape")
    extra = _for_each_side(node, "output_padding", node.get("output_padding"), 0)[index]
    before, after = _given_pads(node)[index]
    if wanted is None and not mode.startswith("SAME"):
        return (0, -extra) if mode == "VALID" else (before, after - extra)
    total = axis.span + extra - axis.stride
    if wanted is not None:
        if length is None:
            raise ValueError("it has an output_shape, but the image's size can vary.")
        sides = wanted[2 - len(node.view().axes) :]
        total += length * axis.stride - _for_each_side(node, "output_shape", sides, 1)[index]
    elif total < 0:
        raise ValueError("with auto_pad and gaps between its stamps, runtimes differ on its size.")
    before = max(0, total // 2 if mode == "SAME_UPPER" else total - total // 2)
    return before, total - before - extra


def _ungrouped(node: OnnxNode, kernel: NDArray[Any], groups: int) -> NDArray[Any]:
    """A transposed convolution's kernel for all channels, with zeros between the groups."""
    node.stored.spend(8 * kernel.size * groups)
    height, width, filters, channels = kernel.shape
    whole, each = (
        np.zeros((height, width, groups, filters, channels), np.float32),
        channels // groups,
    )
    for group in range(groups):
        own = slice(group * each, (group + 1) * each)
        whole[:, :, group, :, own] = kernel[..., own]
    return whole.reshape(height, width, -1, channels)


def transposed_convolution(node: OnnxNode) -> View:
    """Where the output reaches past the last stamp, the input gains a border of zeros."""
    (x, layout), strides = _images(node), _pair(node, "strides")
    (weights, size, groups), dilation = _weights(node, x), _pair(node, "dilations")
    if groups > 1:
        weights[0] = _ungrouped(node, weights[0], groups)
    axes, tensor = axes_of(size, strides, dilation, "valid"), x.tensor
    cuts = [_cut(node, i, axes[i], (1, 1, *tensor.dims)[-3 + i]) for i in (0, 1)]
    padding: Any = "valid"
    if cuts != [(0, min(0, axis.span - axis.stride)) for axis in axes]:
        added = [max(0, -(after // step)) for (_, after), step in zip(cuts, strides, strict=True)]
        padding = [(cuts[i][0], cuts[i][1] + added[i] * strides[i]) for i in (0, 1)]
        if any(added):
            tensor = node.as_image(layers.ZeroPadding2D(((0, added[0]), (0, added[1]))), tensor)
    filters, use_bias = weights[0].shape[2], len(weights) > 1
    layer = layers.Conv2DTranspose(
        filters, size, strides, padding, dilation_rate=dilation, use_bias=use_bias
    )
    return x.over(node.as_image(layer, tensor, weights), layout)


def _pool(node: OnnxNode, x: View, kind: Any, counts_padding: bool = False) -> Tensor:
    if node.get("kernel_shape") is None:
        raise ValueError("it has no kernel_shape.")
    size, strides = _pair(node, "kernel_shape"), _pair(node, "strides")
    node.require("dilations", [1] * (len(x.axes) - 2))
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
        return _slide(node, kind(size, strides, padding), tensor)
    given = np.array(_NO_PADDING if padding == "valid" else padding)
    pads = given.copy()
    if rounds_up:  # but a last window must start inside the image
        pads[:, 1] += np.maximum(0, np.minimum(strides, size - given[:, 1]) - 1)
    if counts_padding and given.any():
        tensor, pads = node.as_image(layers.ZeroPadding2D(given.tolist()), tensor), pads - given
    return _slide(node, kind(size, strides, pads.tolist() if pads.any() else "valid"), tensor)


def max_pool(node: OnnxNode) -> list[Value]:
    """Its second output is its indices."""
    x, layout = _images(node, Bordered)
    y = x.over(_pool(node, x, layers.MaxPooling2D), layout)
    plain_indices = not node.get("storage_order", 0) and x.pending is None
    return [y, replace(y, pending=Winners())] if plain_indices else [y]


def average_pool(node: OnnxNode) -> View:
    """Our pools never count padding, so padding that counts becomes a layer of zeros."""
    (x, layout), counts_padding = _images(node), bool(node.get("count_include_pad", 0))
    return x.over(_pool(node, x, layers.AveragePooling2D, counts_padding), layout)


def _over_the_image(node: OnnxNode, x: View) -> Tensor:
    kind = layers.GlobalMaxPooling2D if "Max" in node.operator else layers.GlobalAveragePooling2D
    if (rank := len(x.tensor.dims)) == 1:
        return x.tensor
    return node.connect(kind() if rank == 3 else _FOR_SIGNALS[kind](), x.tensor)


def global_pool(node: OnnxNode) -> View:
    """GlobalAveragePool and GlobalMaxPool."""
    x, layout = _images(node)
    return x.over(_over_the_image(node, x), layout)


def reduction(node: OnnxNode) -> View:
    """ReduceMean and ReduceMax, as global pools."""
    x, axes, keeps = node.view(), node.listed("axes", 1, []), node.get("keepdims", 1)
    node.get("noop_with_empty_axes")
    places = {range(len(x.axes))[axis] for axis in axes}
    parts = Counter(part for axis in places for part in x.axes[axis])
    if not places or 0 in places or parts != Counter(x.kept("hw")) or x.order is not None:
        raise ValueError(f"axes is {axes}, and pyconv reduces only over height and width together.")
    layout = [() if i in places else a for i, a in enumerate(x.axes) if keeps or i not in places]
    return x.over(_over_the_image(node, x), layout)
