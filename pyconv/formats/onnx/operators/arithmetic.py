"""Operators that work on each pixel alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import layers
from ....layers.weighted import Biased
from ..node import OnnxNode
from ..views import Part, View
from .normalizing import BySample, normalized

_SETTING_BYTES = 64  # for each number that a layer keeps as a Python float


def dropout(node: OnnxNode) -> View:
    """It acts in training only, whatever mode it was exported in."""
    (rate,) = node.listed("ratio", 1, [0.5])
    return node.then(node.view(), layers.Dropout(rate))


def matrix_product(node: OnnxNode) -> View:
    """Gemm and MatMul, with constant weights."""
    x, kernel = node.view(), node.floats(1)
    node.require("transA", 0)
    if kernel.ndim != 2:
        raise ValueError(f"its weights have {kernel.ndim} axes; expected a matrix.")
    kernel = x.in_our_order(kernel.T if node.get("transB", 0) else kernel)
    alpha, beta = node.get("alpha", 1.0), node.get("beta", 1.0)
    weights = [kernel if alpha == 1 else alpha * kernel.astype(np.float32)]
    if node.given(2) is not None:
        weights.append(beta * np.broadcast_to(node.floats(2), (1, kernel.shape[1]))[0])
    layout = x.with_channels_on(x.channel_axis(-1))
    layer = layers.Dense(kernel.shape[1], use_bias=len(weights) > 1)
    return x.over(node.connect(layer, x.tensor, weights=weights), layout)


def _view_and_constant(node: OnnxNode) -> tuple[View, NDArray[np.float64], bool]:
    """The image, the one value or a value for each channel, and whether the image comes first."""
    first = isinstance(node.given(0), View)
    if len(node.inputs) != 2 or all(isinstance(value, View) for value in node.inputs):
        raise ValueError("pyconv supports it only between an image and one constant.")
    x, values = node.view(0 if first else 1), node.array(1 if first else 0)
    node.stored.spend(_SETTING_BYTES * values.size)
    start = node.get("axis")  # only opsets before 7 name the axis
    return x, x.per_channel(values, start).astype(np.float64), first


def _setting(values: Any) -> Any:
    return np.squeeze(values).tolist()


def _broadcast(x: View, other: View, axis: int) -> tuple[Part, ...] | None:
    """The parts of one axis of a product. A gate may have been expanded to the other's size."""
    for a, b in ((x, other), (other, x)):
        parts = b.axes[axis]
        expanded = parts == (a.shape[axis],)
        if expanded or parts in ((), a.axes[axis]):
            return a.axes[axis]
    return None


def _product(node: OnnxNode) -> View:
    x, other = node.view(0), node.view(1)
    if len(x.axes) == len(other.axes) and np.array_equal(x.order, other.order):  # type: ignore[arg-type]
        axes = [_broadcast(x, other, axis) for axis in range(len(x.axes))]
        layout = [parts for parts in axes if parts is not None]
        letters = [part for parts in layout for part in parts if isinstance(part, str)]
        if layout == axes and len(letters) == len(set(letters)):
            y = x.over(node.connect(layers.Multiply(), x.tensor, other.tensor))
            return replace(y.laid_out(layout), guessed=x.guessed or other.guessed)
    raise ValueError(f"its inputs, of {x.shape} and {other.shape}, differ in layout.")


def _before(x: View) -> View:
    """The input of the layer that gave x, where that kept the shape."""
    return x.over(x.tensor.inputs[0])


def multiply(node: OnnxNode) -> View:
    """Mul, and Div by a constant. A constant joins a normalisation before it where it can."""
    if node.operator == "Mul" and [type(value) for value in node.inputs] == [View, View]:
        return _product(node)
    x, scale, first = _view_and_constant(node)
    if node.operator == "Div":
        if not first:
            raise ValueError("pyconv cannot divide by an image.")
        scale = 1 / scale
    before = x.tensor.layer
    if isinstance(before, BySample) and not before.weights:
        return normalized(node, _before(x), replace(before, name=None, scale=True), scale)
    if isinstance(before, layers.Rescaling) and before.scale == 1 and all(abs(scale - 5e5) < 5e5):
        mean, variance = np.negative(before.offset), scale**-2
        layer = layers.Normalization(mean=_setting(mean), variance=_setting(variance))
        return node.then(_before(x), layer)
    return node.then(x, layers.Rescaling(_setting(scale)))


def _sum(node: OnnxNode) -> View:
    first, *rest = xs = [node.view(index) for index in range(len(node.inputs))]
    for x in rest:
        if x.axes != first.axes or not np.array_equal(x.order, first.order):  # type: ignore[arg-type]
            raise ValueError("its inputs differ in shape or layout, and pyconv does not broadcast.")
    tensors = node.joinable(xs)
    if node.operator == "Sub":
        tensors[1] = node.connect(layers.Rescaling(-1), tensors[1])
    return first.over(node.connect(layers.Add(), *tensors)) if rest else first


def add(node: OnnxNode) -> View:
    """Add, Sum and Sub. A constant joins the layer before it where it can, as a bias or offset."""
    if all(isinstance(value, View) for value in node.inputs):
        return _sum(node)
    x, offset, first = _view_and_constant(node)
    if node.operator == "Sub":
        if not first:
            return node.then(x, layers.Rescaling(-1, _setting(offset)))
        offset = -offset
    before = x.tensor.layer
    if isinstance(before, BySample) and not before.center:
        layer = replace(before, name=None, center=True)
        return normalized(node, _before(x), layer, *before.get_weights(), offset)
    if isinstance(before, Biased) and not before.use_bias and len(offset) == x.size("c"):
        kernel = before.weights[0].value
        node.stored.spend(kernel.nbytes)
        biased = replace(before, name=None, use_bias=True)
        return x.over(node.connect(biased, *x.tensor.inputs, weights=[kernel, offset]))
    if isinstance(before, layers.Rescaling) and before.offset == 0:
        node.stored.spend(_SETTING_BYTES * np.size(before.scale))
        return node.then(_before(x), layers.Rescaling(before.scale, _setting(offset)))
    return node.then(x, layers.Rescaling(1, _setting(offset)))
