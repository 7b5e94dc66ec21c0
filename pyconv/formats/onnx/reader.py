"""Imports a model: runs the graph on views, and adds a layer for each node that computes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnx

from ...core.layer import Input, Tensor, ancestors
from ...support.names import Names
from ..limits import MAX_LAYERS, MAX_ONNX_NODES, check_limit, check_tensors
from ..records import Loaded, ModelFactory
from .folding import FOLDERS, fold
from .metadata import is_ours, read_metadata
from .node import Constant, OnnxNode, Value
from .operators import OPERATORS
from .stored import Stored
from .views import View

_STANDARD_DOMAINS = ("", "ai.onnx")
_MAX_COLOURS = 4
# What a malformed attribute or constant makes Python or NumPy raise.
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError)


def _needed_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that lead to the output, all of which must be supported."""
    check_limit("The number of nodes", len(graph.node), MAX_ONNX_NODES)
    wanted, nodes = {graph.output[0].name}, []
    for node in reversed(graph.node):
        check_limit("The number of inputs of a node", len(node.input), MAX_LAYERS)
        if not wanted.isdisjoint(node.output):
            wanted.update(name for name in node.input if name)
            nodes.append(node)
    names = {
        f"{node.op_type}" if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"
        for node in nodes
    }
    if unknown := sorted(names - {*OPERATORS, *FOLDERS}):
        raise ValueError(f"pyconv has no layer for {', '.join(map(repr, unknown[:20]))}.")
    return nodes[::-1]


def _input_of(graph: onnx.GraphProto) -> tuple[str, list[int | None]]:
    """The name and shape of the one input. Old files list their weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    if (len(inputs), len(graph.output)) != (1, 1):
        raise ValueError(
            f"It has the inputs {[value.name for value in inputs[:5]]} and the outputs "
            f"{[value.name for value in graph.output[:5]]}; expected one of each."
        )
    sides = inputs[0].type.tensor_type.shape.dim
    if not 2 <= len(sides) <= 4:
        raise ValueError(f"Its input has {len(sides)} axes; expected a batch of images or vectors.")
    return inputs[0].name, [side.dim_value if side.dim_value > 0 else None for side in sides]


def _layouts(shape: Sequence[int | None], ours: bool) -> list[str]:
    """What the input's axes may be, likeliest first. The first convolution settles it."""
    layouts = {2: ["nc"], 3: ["nhw", "nwc"], 4: ["nchw", "nhwc"]}[len(shape)]
    second, last = (side or np.inf for side in (shape[1], shape[-1]))
    if ours or (len(shape) == 4 and last <= _MAX_COLOURS < second):
        layouts.reverse()
    possible = [layout for layout in layouts if "c" not in layout or shape[layout.index("c")]]
    if not possible:
        raise ValueError("Its input has no fixed number of channels.")
    return possible


def _output_of(y: Value | None) -> Tensor:
    if not isinstance(y, View) or y.pending is not None:
        raise ValueError("Its output is a constant, a pool's indices, or a Pad with another mode.")
    if y.order is not None:
        raise ValueError(
            "It ends in a Flatten of channels-first maps, and pyconv flattens channels-last. "
            "Export it without that Flatten, or with the layers after it."
        )
    if not any(map(y.has_layout, ("n", "nc", "nwc", "nhw", "nchw", "nhwc"))):
        raise ValueError("It ends in a Reshape or Transpose that pyconv has no layer for.")
    return y.tensor


def _renumbered(end: Tensor) -> Tensor:
    tensors, names = ancestors(end), Names()
    check_limit("The number of layers", len(tensors) - 1, MAX_LAYERS)
    for tensor in tensors[1:]:  # layers that were merged into others left gaps in the numbering
        tensor.name = tensor.layer.name = names.take(names.unused(tensor.layer.default_name()))
        tensor.layer.keeps_name = False
    return end


class _Importer:
    def __init__(self, stored: Stored) -> None:
        self.stored, graph = stored, stored.proto.graph
        self.input_name, self.input_shape = _input_of(graph)
        self.nodes = _needed_nodes(graph)
        opsets = [x.version for x in stored.proto.opset_import if x.domain in _STANDARD_DOMAINS]
        self.opset = max(opsets, default=1)
        tensors = {tensor.name: tensor for tensor in graph.initializer}
        self.weight_names = set(tensors)
        self.weight = cache(lambda name: Constant(stored.array(tensors[name])))
        self.done = 0  # nodes, in the latest attempt

    def _value(self, values: dict[str, Value], name: str) -> Value | None:
        if name in values or not name:
            return values.get(name)
        if name not in self.weight_names:
            raise ValueError(f"its input {name!r} is missing, or is an output that pyconv lacks.")
        return self.weight(name)

    def _run(self, proto: onnx.NodeProto, values: dict[str, Value]) -> None:
        inputs = [self._value(values, name) for name in proto.input]
        node = OnnxNode(proto, inputs, self.opset, self.stored)
        if not any(isinstance(value, View) for value in inputs):
            outputs: Value | list[Value] = fold(node)
        elif node.operator in OPERATORS:
            outputs = OPERATORS[node.operator](node)
        else:
            raise ValueError("pyconv supports it on constants, and here it is applied to an image.")
        if node.unread:
            raise ValueError(f"pyconv does not know its attribute {min(map(repr, node.unread))}.")
        results = outputs if isinstance(outputs, list) else [outputs]
        values.update((name, x) for name, x in zip(proto.output, results, strict=False) if name)

    def attempt(self, layout: str) -> tuple[Tensor, Tensor]:
        """The first and the last tensor, if the input has this layout."""
        self.done = 0
        sides = dict(zip(layout, self.input_shape, strict=True))
        start = Input([*(sides[part] for part in "hw" if part in sides), sides.get("c", 1)])
        check_tensors([start])
        # A batch of any size is taken as one sample, which is what each of our layers sees.
        values: dict[str, Value] = {self.input_name: View(start, sides["n"] or 1).laid_out(layout)}
        for proto in self.nodes:
            try:
                self._run(proto, values)
            except _MALFORMED as error:
                name = f" {proto.name!r:.80}" if proto.name else ""
                raise ValueError(f"In its {proto.op_type} node{name}: {error}") from None
            self.done += 1
        end = _output_of(values.get(self.stored.proto.graph.output[0].name))
        for proto in self.nodes:
            result = values.get(proto.output[0]) if proto.op_type == "LogSoftmax" else None
            if isinstance(result, View) and result.tensor is not end:
                raise ValueError("It computes on after a LogSoftmax, which must come last.")
        return start, _renumbered(end)

    def ends(self) -> tuple[Tensor, Tensor]:
        """Tries each layout. If none works, the one that got furthest gives the error."""
        failures = []
        for layout in _layouts(self.input_shape, is_ours(self.stored.proto)):
            try:
                return self.attempt(layout)
            except ValueError as error:
                failures.append((self.done, str(error)))
        raise ValueError(max(failures, key=lambda failure: failure[0])[1])


def read(path: Path, make: ModelFactory[Loaded]) -> Loaded:
    """The model in an ONNX file, with channels last at both ends."""
    stored = Stored(path)
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused when a layer takes it
            model = make(*_Importer(stored).ends(), None, False)
        read_metadata(model, stored.proto)
    except _MALFORMED as error:
        raise ValueError(f"{path} cannot be imported. {error!s:.600}") from None
    return model
