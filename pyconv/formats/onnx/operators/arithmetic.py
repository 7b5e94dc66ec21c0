"""Operators that work on each pixel alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import layers
from ....layers.weighted import Weighted
from ..node import OnnxNode
from ..views import View

_SETTING_BYTES = 64  # for each number that a layer keeps as a Python float


def _then(node: OnnxNode, x: View, layer: layers.Layer, *weights: Any) -> View:
    return x.over(node.connect(layer, x.tensor, weights=weights))


def activation(node: OnnxNode) -> View:
    """Relu, LeakyRelu, Sigmoid and Tanh."""
    if node.operator == "LeakyRelu":
        return _then(node, node.view(), layers.LeakyReLU(node.get("alpha", 0.01)))
    name = node.operator.lower()
    return _then(node, node.view(), layers.ReLU() if name == "relu" else layers.Activation(name))


def clip(node: OnnxNode) -> View:
    """Only as a ReLU."""
    (least,), (most,) = node.listed("min", 1, [-np.inf]), node.listed("max", 2, [np.inf])
    if least != 0 or not most > 3e38:
        raise ValueError(f"min is {least:g} and max is {most:g}; pyconv has only 0 and no max.")
    return _then(node, node.view(), layers.ReLU())


def softmax(node: OnnxNode) -> View:
    """Before opset 13, it runs over all the axes from `axis` on."""
    x = node.view()
    if node.opset >= 13:
        x.channel_axis(node.get("axis", -1))
    elif sum(x.axes[(axis := node.get("axis", 1)) :], ()) != x.kept("c"):
        raise ValueError(f"axis is {axis}, which takes in more than the channels.")
    return _then(node, x, layers.Activation("softmax"))


def dropout(node: OnnxNode) -> View:
    """It acts in training only, whatever mode it was exported in."""
    (rate,) = node.listed("ratio", 1, [0.5])
    return _then(node, node.view(), layers.Dropout(rate))


def batch_normalization(node: OnnxNode) -> View:
    """With its running statistics."""
    x = node.view()
    x.channel_axis(1)
    node.require("spatial", 1)
    node.require("training_mode", 0)
    momentum, epsilon = node.get("momentum", 0.9), node.get("epsilon", 1e-5)
    layer = layers.BatchNormalization(
        momentum=momentum if 0 <= momentum < 1 else 0.9, epsilon=epsilon or 1e-30
    )
    return _then(node, x, layer, *(x.in_our_order(node.floats(index)) for index in range(1, 5)))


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
    start = node.get("axis", len(x.axes) - values.ndim)  # only opsets before 7 name the axis
    if values.size == 1 and start >= 0:
        return x, values.astype(np.float64).ravel(), first
    if start < 0 or [x.axes[start + i] for i, n in enumerate(values.shape) if n != 1] != [("c",)]:
        raise ValueError(
            f"its constant has shape {values.shape}; pyconv takes one value, or one a channel."
        )
    return x, x.in_our_order(values.astype(np.float64).ravel()), first


def _setting(values: Any) -> Any:
    return np.squeeze(values).tolist()


def multiply(node: OnnxNode) -> View:
    """Mul and Div by a constant."""
    x, scale, first = _view_and_constant(node)
    if node.operator == "Div":
        if not first:
            raise ValueError("pyconv cannot divide by an image.")
        scale = 1 / scale
    before = x.tensor.layer
    if isinstance(before, layers.Rescaling) and before.scale == 1 and all(abs(scale - 5e5) < 5e5):
        mean, variance = np.negative(before.offset), scale**-2
        layer = layers.Normalization(mean=_setting(mean), variance=_setting(variance))
        return x.over(node.connect(layer, *x.tensor.inputs))
    return _then(node, x, layers.Rescaling(_setting(scale)))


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
            return _then(node, x, layers.Rescaling(-1, _setting(offset)))
        offset = -offset
    before = x.tensor.layer
    if isinstance(before, Weighted) and not before.use_bias and len(offset) == x.size("c"):
        kernel = before.weights[0].value
        node.stored.spend(kernel.nbytes)
        biased = replace(before, name=None, use_bias=True)
        return x.over(node.connect(biased, *x.tensor.inputs, weights=[kernel, offset]))
    if isinstance(before, layers.Rescaling) and before.offset == 0:
        node.stored.spend(_SETTING_BYTES * np.size(before.scale))
        layer = layers.Rescaling(before.scale, _setting(offset))
        return x.over(node.connect(layer, *x.tensor.inputs))
    return _then(node, x, layers.Rescaling(1, _setting(offset)))
