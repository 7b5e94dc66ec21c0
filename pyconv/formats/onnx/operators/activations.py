"""Activation functions, as one node or written out."""

import math

import numpy as np

from .... import layers
from ..node import OnnxNode
from ..patterns import Pattern, binary, either, image, is_rounded, plus, product, times, unary
from ..views import View

_NAMES = {
    "Elu": "elu",
    "Gelu": "gelu",
    "HardSwish": "hard_silu",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
}


def activation(node: OnnxNode) -> View:
    """Those that are one of our functions as they stand."""
    if node.operator == "LeakyRelu":
        return node.then(node.view(), layers.LeakyReLU(node.get("alpha", 0.01)))
    if node.operator == "Relu":
        return node.then(node.view(), layers.ReLU())
    if node.operator == "Elu":
        node.require("alpha", 1.0)
    if node.operator == "Gelu":
        node.require("approximate", "none")
    return node.then(node.view(), layers.Activation(_NAMES[node.operator]))


def _bounds(node: OnnxNode) -> tuple[float, float]:
    (least,), (most,) = node.listed("min", 1, [-np.inf]), node.listed("max", 2, [np.inf])
    return least, most


def clip(node: OnnxNode) -> View:
    """Only as a ReLU, which may have a ceiling."""
    least, most = _bounds(node)
    if least != 0 or not most >= 0:
        raise ValueError(f"min is {least:g} and max is {most:g}; pyconv clips only from 0 upwards.")
    return node.then(node.view(), layers.ReLU(None if most > 3e38 else most))


def _line(node: OnnxNode) -> tuple[float, float]:
    return node.get("alpha", 0.2), node.get("beta", 0.5)


def hard_sigmoid(node: OnnxNode) -> View:
    """One with another line than that of our own function."""
    return node.then(node.then(node.view(), layers.Rescaling(*_line(node))), layers.ReLU(1))


def softmax(node: OnnxNode) -> View:
    """Before opset 13, it runs over all the axes from `axis` on."""
    x = node.view()
    if node.opset >= 13:
        x.channel_axis(node.get("axis", -1))
    else:
        x.check_channels_from(node.get("axis", 1))
    return node.then(x, layers.Activation("softmax"))


def _clipped(operand: Pattern, most: float) -> Pattern:
    return unary("Clip", operand, lambda node, _: _bounds(node) == (0, most))


_RAMP = _clipped(plus(image, 3), 6)
_HARD_SIGMOID = either(
    unary("HardSigmoid", image, lambda node, _: all(map(is_rounded, _line(node), (1 / 6, 0.5)))),
    times(_RAMP, 1 / 6),
    _clipped(plus(times(image, 1 / 6), 0.5), 1),
)
_ERF = unary("Erf", times(image, math.sqrt(0.5)))

WRITTEN_OUT = {
    "silu": binary("Mul", image, unary("Sigmoid", image)),
    "hard_sigmoid": _HARD_SIGMOID,
    "hard_silu": either(binary("Mul", image, _HARD_SIGMOID), product(image, _RAMP, 1 / 6)),
    "gelu": either(
        product(image, plus(_ERF, 1), 0.5), binary("Mul", image, plus(times(_ERF, 0.5), 0.5))
    ),
}
