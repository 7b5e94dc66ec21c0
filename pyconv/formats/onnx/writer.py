"""Exports a model."""

from pathlib import Path

import onnx
from onnx import helper

from ... import layers
from ...core.graph import Tensor
from ...models.model import Model
from ...support.atomic import written_atomically
from ...version import __version__
from ..limits import MAX_ONNX_BYTES, check_limit
from .draft import Draft
from .layer_nodes import WRITERS, activated
from .metadata import write_metadata

# Not onnx's defaults, which are newer than ONNX Runtime reads.
IR_VERSION, OPSET = 8, 17


def _declared(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    sides = zip(tensor.dims, ("height", "width", "channels")[-len(tensor.dims) :], strict=True)
    shape = ["batch", *(side or f"{name}_{word}" for side, word in sides)]
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _draft_of(model: Model) -> Draft:
    draft = Draft()
    draft.unpooled = {x.pool_layer for x in model.layers if isinstance(x, layers.MaxUnpooling2D)}
    values = {model.input: draft.channels_first("input", len(model.input.dims))}
    for layer, tensor in zip(model.layers, model.graph[1:], strict=True):
        if type(layer) not in WRITERS:
            raise ValueError(
                f"Layer {layer.name} is a {type(layer).__name__}, which has no form in ONNX."
            )
        draft.scope = tensor.name
        inputs = [values[x] for x in tensor.inputs]
        y = WRITERS[type(layer)](draft, layer, tensor.inputs[0].dims, *inputs)
        values[tensor] = activated(draft, layer, y)
    draft.scope = "output"
    last = draft.channels_last(values[model.output], len(model.output.dims))
    if not draft.nodes or draft.nodes[-1].output[0] != last:
        draft.add("Identity", last)
    draft.nodes[-1].output[0] = "output"
    return draft


def write(model: Model, path: Path) -> None:
    """Writes one file, with the weights inside."""
    check_limit("The size of the weights in bytes", 4 * model.count_params(), MAX_ONNX_BYTES)
    with model.lock:
        draft = _draft_of(model)
    proto = helper.make_model(
        helper.make_graph(
            draft.nodes,
            "pyconv",
            [_declared("input", model.input)],
            [_declared("output", model.output)],
        ),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="pyconv",
        producer_version=__version__,
    )
    while draft.constants:  # one at a time, so that the weights are not held twice
        proto.graph.initializer.append(draft.constants.pop())
    write_metadata(model, proto)
    with written_atomically(path) as stream:
        stream.write(proto.SerializeToString())
