"""Exports a model."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...core.layer import Tensor
from ...core.lowering import LoneNodes
from ...core.trainable import TrainableNetwork
from ...engine.onnx_graph import OnnxGraph
from ...engine.steps import ancestors
from ...support.atomic import written_atomically
from ...version import __version__
from ..limits import MAX_ONNX_BYTES, check_limit
from .metadata import write_metadata

# Not onnx's defaults, which are newer than ONNX Runtime reads.
IR_VERSION, OPSET = 8, 17


def _declared(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    sides = zip(tensor.dims, ("height", "width", "channels")[-len(tensor.dims) :], strict=True)
    shape = ["batch", *(side or f"{name}_{word}" for side, word in sides)]
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _recorded(model: TrainableNetwork, size_choice: int = 0) -> OnnxGraph:
    graph, alone = OnnxGraph(), LoneNodes(exporting=True, size_choice=size_choice)
    start, *nodes = model.nodes
    lowered = [alone[node] for node in nodes]  # all first: a later step may ask more of a pool
    graph.ranks["input"] = len(start.dims)
    values = {start: graph.channels_first("input")}
    for node, (inputs, output) in zip(nodes, lowered, strict=True):
        height, width, _ = (1, 1, *node.inputs[0].dims)[-3:]
        graph.scope, graph.varies = node.name, (height is None, width is None)
        written = {step: values[x] for step, x in zip(inputs, node.inputs, strict=True)}
        for step in ancestors([output]):
            if step not in written:
                written[step] = step.to_onnx(graph, *(written[x] for x in step.inputs))
        values[node] = graph.with_rank(written[output], len(node.dims))
    graph.scope = "output"
    last = graph.channels_last(values[model.nodes[-1]])
    if not graph.operations or graph.operations[-1].outputs[0] != last:
        graph.add("Identity", last)
    graph.operations[-1].outputs[0] = "output"
    return graph


def _check_same(graph: OnnxGraph, other: OnnxGraph) -> None:
    """A layer is lowered at some size. For a model of any size, its form must not show which."""
    for ours, theirs in zip(graph.operations, other.operations, strict=False):
        constants = ((graph.constants.get(x, 0), other.constants.get(x, 0)) for x in ours.inputs)
        if ours != theirs or not all(np.array_equal(*pair) for pair in constants):
            raise ValueError(
                f"The ONNX form of layer {ours.outputs[0].rpartition('/')[0]} depends on the "
                "image's size. Give the model's Input a height and a width."
            )


def write(model: TrainableNetwork, path: Path) -> None:
    """Writes one file, with the weights inside."""
    check_limit("The size of the weights in bytes", 4 * model.count_params(), MAX_ONNX_BYTES)
    with model.lock:
        try:
            graph = _recorded(model)
        except NotImplementedError as error:
            raise ValueError(str(error)) from None
        for size_choice in (1, 2) if None in model.input.dims else ():
            _check_same(graph, _recorded(model, size_choice))
        constants = [numpy_helper.from_array(x, name) for name, x in graph.constants.items()]
    nodes = [
        helper.make_node(operator, inputs, outputs, outputs[0], **attributes)
        for operator, inputs, outputs, attributes in graph.operations
    ]
    proto = helper.make_model(
        helper.make_graph(
            nodes, "pyconv", [_declared("input", model.input)], [_declared("output", model.output)]
        ),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="pyconv",
        producer_version=__version__,
    )
    while constants:  # one at a time, so that the weights are not held twice
        proto.graph.initializer.append(constants.pop())
    write_metadata(model, proto)
    with written_atomically(path) as stream:
        stream.write(proto.SerializeToString())
