"""The activation functions. Each has the kernels KERNEL_forward and KERNEL_backward."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .onnx_graph import OnnxGraph

ToOnnx = Callable[[OnnxGraph, str, float], str]  # of the graph, x and the parameter


class Fused(NamedTuple):
    """An activation that another kernel applies: a clip, or one of `_SMOOTH`, counted from 1."""

    smooth: int = 0
    floor: float = -math.inf
    ceiling: float = math.inf

    def then(self, other: "Fused | None") -> "Fused | None":
        """The two in turn, if they amount to one."""
        if self == IDENTITY or other is None:
            return other
        if self.smooth or other.smooth:
            return None
        return Fused(0, max(self.floor, other.floor), min(self.ceiling, other.ceiling))


IDENTITY, RELU = Fused(), Fused(floor=0.0)
_SMOOTH = ("hard_silu", "silu", "gelu")  # in the order of `with_activation` in the kernels


class ActivationFunction(NamedTuple):
    """What the planner and the exporter know of one."""

    kernel: str
    cycles: float  # for a vector
    to_onnx: ToOnnx
    parameter: float = 0.0  # a ReLU's ceiling or a leaky one's slope, unless a layer sets it
    monotonic: bool = True  # it maps each value alone and never falls, so commutes with a maximum
    needs_input: bool = False  # its derivative does not follow from its output

    def fused(self, parameter: float) -> Fused | None:
        """How another kernel would apply it, if any can."""
        if self.kernel in _SMOOTH:
            return Fused(1 + _SMOOTH.index(self.kernel))
        return Fused(0, 0.0, float(parameter)) if self.kernel == "relu" else None


def _operator(name: str, **attributes: Any) -> ToOnnx:
    return lambda graph, x, parameter: graph.add(name, x, **attributes)


def _clip(graph: OnnxGraph, x: str, ceiling: float) -> str:
    return graph.add("Clip", x, graph.floats("floor", 0), graph.floats("ceiling", ceiling))


def _leaky_relu(graph: OnnxGraph, x: str, slope: float) -> str:
    return graph.add("LeakyRelu", x, alpha=slope)


def _silu(graph: OnnxGraph, x: str, parameter: float) -> str:
    return graph.add("Mul", x, graph.add("Sigmoid", x))


def _gelu(graph: OnnxGraph, x: str, parameter: float) -> str:
    erf = graph.add("Erf", graph.add("Div", x, graph.floats("root", math.sqrt(2))))
    twice = graph.add("Mul", x, graph.add("Add", erf, graph.floats("one", 1)))
    return graph.add("Mul", twice, graph.floats("half", 0.5))


def _dipping(kernel: str, cycles: float, to_onnx: ToOnnx) -> ActivationFunction:
    """One that falls a little below zero before it rises."""
    return ActivationFunction(kernel, cycles, to_onnx, monotonic=False, needs_input=True)


FUNCTIONS = {
    "relu": ActivationFunction("relu", 3, _operator("Relu"), math.inf),
    "leaky_relu": ActivationFunction("leaky_relu", 3, _leaky_relu, 0.2),
    "sigmoid": ActivationFunction("sigmoid", 16, _operator("Sigmoid")),
    "tanh": ActivationFunction("tanh", 16, _operator("Tanh")),
    "softmax": ActivationFunction("softmax", 40, _operator("Softmax", axis=1), monotonic=False),
    "relu6": ActivationFunction("relu", 3, _clip, 6.0),
    "clipped_relu": ActivationFunction("relu", 3, _clip),
    "elu": ActivationFunction("elu", 12, _operator("Elu")),
    "hard_sigmoid": ActivationFunction("hard_sigmoid", 3, _operator("HardSigmoid", alpha=1 / 6)),
    "hard_silu": _dipping("hard_silu", 4, _operator("HardSwish")),
    "silu": _dipping("silu", 10, _silu),
    "gelu": _dipping("gelu", 14, _gelu),
}

SQUASHING = ("softmax", "sigmoid")  # they turn logits into probabilities
