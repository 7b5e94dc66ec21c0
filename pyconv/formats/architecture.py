"""The part of a `.pyconv` file that holds the layers and their weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import layers
from ..core.graph import INPUT, Input, Tensor
from ..engine.storage import Weight
from ..layers import Layer
from ..layers.weighted import Weighted
from ..models.model import Model
from ..models.sequential import Sequential
from .limits import MAX_LAYERS, check_limit, check_tensors
from .records import Record, by_name, expect, made_from, record_of

Arrays = dict[str, NDArray[Any]]

LAYERS: dict[str, type[Layer]] = by_name(
    kind
    for kind in vars(layers).values()
    if isinstance(kind, type) and issubclass(kind, Layer) and kind.lower is not Layer.lower
)


def key_of(part: str, layer: Layer, weight: Weight) -> str:
    """The name in the file of a weight, or of the optimizer's array for it."""
    return f"{part}/{layer.name}/{weight.name}"


def taken(arrays: Arrays, key: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Removes one array of floats, which must have this shape."""
    array = arrays.pop(key)
    if array.shape != shape or array.dtype != np.float32:
        raise ValueError(f"{key} is {array.dtype} {array.shape}; expected float32 {shape}.")
    return array


def describe_graph(model: Model, arrays: Arrays) -> Record:
    """The graph as JSON values. Its weights are added to `arrays`."""
    check_limit("The number of layers", len(model.layers), MAX_LAYERS)
    check_tensors(model.graph)
    records = []
    for layer, tensor in zip(model.layers, model.graph[1:], strict=True):
        if type(layer) not in LAYERS.values():
            raise ValueError(
                f"Layer {layer.name} is a {type(layer).__name__}, which is your own code, and a "
                "model file holds no code. Keep the arrays of get_weights() with numpy.savez."
            )
        record = record_of(layer, without=("name", "trainable"))
        if isinstance(layer, layers.MaxUnpooling2D):
            record["settings"]["pool_layer"] = layer.pool_layer.name
        inputs = [source.name for source in tensor.inputs]
        records.append(
            {"name": layer.name, "inputs": inputs, "trainable": layer.trainable} | record
        )
        layer.checked_weights([weight.value for weight in layer.weights])  # as loading will
        arrays.update({key_of("weights", layer, weight): weight.value for weight in layer.state})
    return {
        "sequential": isinstance(model, Sequential),
        "input_shape": model.input.dims,
        "layers": records,
    }


def _largest_weight(layer: Layer, channels: int) -> int:
    """How many values it will allocate in one piece, behind so many channels."""
    if isinstance(layer, Weighted):
        outputs = getattr(layer, "filters", None) or getattr(layer, "units", 1)
        return math.prod(getattr(layer, "kernel_size", ())) * channels * int(outputs or 1)
    adapts = isinstance(layer, layers.Normalization) and layer.mean is None
    return channels if adapts or isinstance(layer, layers.BatchNormalization) else 0


def _connected(record: Record, tensors: dict[str, Tensor], arrays: Arrays, room: int) -> Tensor:
    name = expect("A layer's name", record["name"], str)
    if name in tensors:
        raise ValueError(f"Two layers are named {name!r}.")
    others = {"name": name, "trainable": record["trainable"]}
    if record["type"] == "MaxUnpooling2D":
        others["pool_layer"] = tensors[record["settings"]["pool_layer"]].layer
    layer = made_from(f"layer {name}", record, LAYERS, **others)
    inputs = [tensors[source] for source in expect("inputs", record["inputs"], list)]
    if inputs and _largest_weight(layer, inputs[0].dims[-1] or 0) > room:
        raise ValueError(f"Layer {name} needs more weights than the file holds.")
    check_limit(f"The number of inputs of {name}", len(inputs), MAX_LAYERS)
    if not inputs:
        raise ValueError(f"Layer {name} has no input.")
    output = layer(inputs)
    layer._named_by_user = False  # so it can join a model that already has a layer of its name
    values = {w: taken(arrays, key_of("weights", layer, w), w.value.shape) for w in layer.state}
    layer.set_weights([values.pop(weight) for weight in layer.weights])
    for weight, share in values.items():  # how much of BatchNorm's statistics comes from data
        if not 0 <= share <= 1.001:
            raise ValueError(f"{weight.name} of {name} is {share}; expected 0 to 1.")
        weight.assign(share)
    return output


def build_model(graph: Any, arrays: Arrays, seed: int) -> Model:
    """The model that a graph describes. Its weights are removed from `arrays`."""
    records: Sequence[Any] = expect("layers", expect("graph", graph, dict)["layers"], list)
    check_limit("The number of layers", len(records), MAX_LAYERS)
    room = max((array.size for array in arrays.values()), default=0)
    start = end = Input(graph["input_shape"])
    tensors = {INPUT: start}
    for record in records:
        end = _connected(expect("A layer", record, dict), tensors, arrays, room)
        tensors[end.name] = end
    check_tensors(tensors.values())
    if expect("sequential", graph["sequential"], bool):
        model: Model = Sequential(seed=seed)
        model._set_graph(start, end)
    else:
        model = Model(start, end, seed=seed)
    if len(model.layers) != len(records):
        raise ValueError("Some layers do not lead to the last one.")
    return model
