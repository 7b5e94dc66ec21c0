"""Normalisation over the batch, a pixel's channels or groups of channels."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import layers
from ..folding import reshaped
from ..node import OnnxNode
from ..patterns import Found, Pattern, binary, either, image, number, plus, unary
from ..views import View

BySample = layers.LayerNormalization | layers.GroupNormalization

_CHANNELS_FIRST = ("nchw", "ncw", "nc")


def _epsilon(node: OnnxNode) -> float:
    return float(node.get("epsilon", 1e-5) or 1e-30)


def batch_normalization(node: OnnxNode) -> View:
    """With its running statistics."""
    x = node.view()
    x.channel_axis(1)
    node.require("spatial", 1)
    node.require("training_mode", 0)
    momentum = node.get("momentum", 0.9)
    layer = layers.BatchNormalization(
        momentum=momentum if 0 <= momentum < 1 else 0.9, epsilon=_epsilon(node)
    )
    return node.then(x, layer, *(x.in_our_order(node.floats(index)) for index in range(1, 5)))


def normalized(node: OnnxNode, x: View, layer: BySample, *weights: NDArray[Any]) -> View:
    """Adds the layer. Each of its weights may have one value for each run of channels."""
    channels = x.size("c")
    node.stored.spend(24 * channels)  # it has a gamma and a beta even where the file has none
    return node.then(x, layer, *(np.repeat(values, channels // len(values)) for values in weights))


def layer_normalization(node: OnnxNode) -> View:
    """Over the channels."""
    x, center = node.view(), node.given(2) is not None
    node.require("stash_type", 1)
    x.check_channels_from(node.get("axis", -1))
    weights = (x.per_channel(node.floats(index)) for index in range(1, 2 + center))
    layer = layers.LayerNormalization(epsilon=_epsilon(node), center=center)
    return normalized(node, x, layer, *weights)


def _in_groups(node: OnnxNode, x: View, groups: int, count: int) -> View:
    """The node has a scale and a bias of `count` values."""
    x.image_layout(*_CHANNELS_FIRST)
    gamma, beta = node.floats(1), node.floats(2)
    if not gamma.shape == beta.shape == (count,):
        raise ValueError(f"its weights have shapes {gamma.shape} and {beta.shape}, not ({count},).")
    layer = layers.GroupNormalization(groups, epsilon=_epsilon(node))
    return normalized(node, x, layer, gamma, beta)


def instance_normalization(node: OnnxNode) -> View:
    """Each channel is a group."""
    return _in_groups(node, node.view(), -1, node.view().size("c"))


def group_normalization(node: OnnxNode) -> View:
    """Before opset 21, its weights are for each group."""
    x, groups = node.view(), node.get("num_groups", 0)
    node.require("stash_type", 1)
    if groups < 1:
        raise ValueError(f"num_groups is {groups}.")
    return _in_groups(node, x, groups, groups if node.opset < 21 else x.size("c"))


def _is_over_channels(node: OnnxNode, found: Found) -> bool:
    x, axes = found["x"], node.listed("axes", 1, [])
    node.get("noop_with_empty_axes")
    along = [x.axes[axis] for axis in axes]
    return bool(node.get("keepdims", 1)) and along == [("c",)]


def _mean(operand: Pattern) -> Pattern:
    return unary("ReduceMean", operand, _is_over_channels)


_CENTRED = binary("Sub", image, _mean(image))
_SQUARE = either(binary("Pow", _CENTRED, number(2)), binary("Mul", _CENTRED, _CENTRED))
_DEVIATION = unary("Sqrt", plus(_mean(_SQUARE), "epsilon"))
LAYER_NORM = either(
    binary("Div", _CENTRED, _DEVIATION), binary("Mul", _CENTRED, unary("Reciprocal", _DEVIATION))
)


def written_out_layer_norm(node: OnnxNode, found: Found) -> View:
    """The Mul and Add that follow become its gamma and beta."""
    epsilon = found["epsilon"] or 1e-30
    layer = layers.LayerNormalization(epsilon=epsilon, center=False, scale=False)
    return normalized(node, found["x"], layer)


def _grouped_shape(found: Found, node: OnnxNode | None = None) -> list[int]:
    return reshaped(node or found["nodes"][0], found["x"].shape)


def _makes_groups(node: OnnxNode, found: Found) -> bool:
    x, shape = found["x"], _grouped_shape(found, node)
    if len(shape) < 3 or min(shape) < 1 or not any(map(x.has_layout, _CHANNELS_FIRST)):
        return False
    whole = math.prod(shape) == math.prod(x.shape)
    return whole and shape[0] == x.batch and x.size("c") % shape[1] == 0 and x.order is None


GROUP_NORM = unary(
    "Reshape",
    unary(
        "InstanceNormalization",
        unary("Reshape", image, _makes_groups),
        lambda node, _: _epsilon(node) > 0,
    ),
    lambda node, found: reshaped(node, _grouped_shape(found)) == list(found["x"].shape),
)


def written_out_group_norm(node: OnnxNode, found: Found) -> View:
    """Each group goes through InstanceNormalization as one channel."""
    x, groups, inner = found["x"], _grouped_shape(found)[1], found["nodes"][1]
    y = _in_groups(inner, x, groups, groups)
    if (inner.array(1) != 1).any() or inner.array(2).any():
        return y
    # The Mul and Add that follow become its gamma and beta.
    layer = layers.GroupNormalization(groups, epsilon=_epsilon(inner), center=False, scale=False)
    return normalized(node, x, layer)
