"""The activation functions. Each has the kernels NAME_forward and NAME_backward."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .onnx_graph import OnnxGraph


class ActivationFunction(NamedTuple):
    """What the planner and the exporter know of one."""

    cycles: float  # for a vector
    monotonic: bool  # it maps each value alone and never falls, so it commutes with a maximum
    needs_input: bool  # its derivative does not follow from its output
    to_onnx: Callable[[OnnxGraph, str, float], str]  # of the graph, x and the slope


def _operator(name: str, **attributes: Any) -> Callable[[OnnxGraph, str, float], str]:
    return lambda graph, x, slope: graph.add(name, x, **attributes)


def _leaky_relu(graph: OnnxGraph, x: str, slope: float) -> str:
    return graph.add("LeakyRelu", x, alpha=slope)


FUNCTIONS = {
    "relu": ActivationFunction(3, True, False, _operator("Relu")),
    "leaky_relu": ActivationFunction(3, True, False, _leaky_relu),
    "sigmoid": ActivationFunction(16, True, False, _operator("Sigmoid")),
    "tanh": ActivationFunction(16, True, False, _operator("Tanh")),
    "softmax": ActivationFunction(40, False, False, _operator("Softmax", axis=1)),
}

SQUASHING = ("softmax", "sigmoid")  # they turn logits into probabilities
