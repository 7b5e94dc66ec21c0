"""The part of a `.pyconv` file that holds the layers and their weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layer import INPUT, Input, Layer, NestedCall, Tensor
from ..core.layer_order import keras_order
from ..core.trainable import TrainableNetwork
from ..engine.storage import Weight
from ..layers import REGISTRY
from .limits import MAX_LAYERS, check_limit, check_tensors
from .records import Loaded, ModelFactory, Record, expect, made_from, record_of

Arrays = dict[str, NDArray[Any]]


def key_of(part: str, layer: Layer, weight: Weight) -> str:
    """The name in the file of a weight, or of the optimizer's array for it."""
    return f"{part}/{layer.name}/{weight.name}"


def taken(arrays: Arrays, key: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Removes one array of floats, which must have this shape."""
    array = arrays.pop(key)
    if array.shape != shape or array.dtype != np.float32:
        raise ValueError(f"{key} is {array.dtype} {array.shape}; expected float32 {shape}.")
    return array


def describe_graph(model: TrainableNetwork, arrays: Arrays) -> Record:
    """The graph as JSON values. Its weights are added to `arrays`."""
    check_limit("The number of layers", len(model.nodes) - 1, MAX_LAYERS)
    check_tensors(node.tensor for node in model.nodes)
    names = {layer.original: layer.name for layer in model.layers}  # of each one's first node
    records = []
    for node in model.nodes[1:]:
        layer = node.layer
        if type(layer) not in REGISTRY.values():
            raise ValueError(
                f"Layer {layer.name} is a {type(layer).__name__}, which is your own code, and a "
                "model file holds no code. Keep the arrays of get_weights() with numpy.savez."
            )
        record: Record = {"name": node.name, "inputs": [source.name for source in node.inputs]}
        records.append(record)
        if names[layer.original] != node.name:
            record["repeats"] = names[layer.original]
            continue
        record |= {"trainable": layer.trainable} | record_of(layer, without=("name", "trainable"))
        for setting, value in record["settings"].items():
            if isinstance(value, Layer):
                record["settings"][setting] = names[value.original]
        layer.assignments([weight.value for weight in layer.weights])  # as loading will
        arrays.update({key_of("weights", layer, weight): weight.value for weight in layer.state})
    graph = {"sequential": model.is_sequential, "input_shape": model.input.dims, "layers": records}
    if list(names) != keras_order(model.output, flat=True):  # a file does not show nested models
        graph["layer_order"] = list(names.values())
    return graph


def _new_layer(name: str, record: Record, tensors: dict[str, Tensor]) -> Layer:
    others = {"name": name, "trainable": record["trainable"]}
    for setting, value in expect("settings", record["settings"], dict).items():
        if setting.endswith("_layer"):
            others[setting] = tensors[value].layer
    return made_from(f"layer {name}", record, REGISTRY, **others)


def _fill(layer: Layer, arrays: Arrays) -> None:
    values = {w: taken(arrays, key_of("weights", layer, w), w.shape) for w in layer.state}
    layer.set_weights([values.pop(weight) for weight in layer.weights])
    for weight, share in values.items():  # how much of BatchNorm's statistics comes from data
        if not 0 <= share <= 1.001:
            raise ValueError(f"{weight.name} of {layer.name} is {share}; expected 0 to 1.")
        weight.assign(share)


def _connected(record: Record, tensors: dict[str, Tensor], arrays: Arrays) -> Tensor:
    name = expect("A layer's name", record["name"], str)
    if name in tensors:
        raise ValueError(f"Two layers are named {name!r}.")
    repeats = "repeats" in record
    layer = tensors[record["repeats"]].layer if repeats else _new_layer(name, record, tensors)
    inputs = [tensors[source] for source in expect("inputs", record["inputs"], list)]
    check_limit(f"The number of inputs of {name}", len(inputs), MAX_LAYERS)
    if not inputs or layer is tensors[INPUT].layer:
        raise ValueError(f"Layer {name} has no input.")
    output = layer.connect(inputs, name)
    if not repeats:
        _fill(layer, arrays)  # which checks each shape before the weight takes memory
    layer.keeps_name = False  # so it can join a model that already has a layer of its name
    return output


def build_model(graph: Any, arrays: Arrays, seed: int, make: ModelFactory[Loaded]) -> Loaded:
    """The model that a graph describes. Its weights are removed from `arrays`."""
    records: Sequence[Any] = expect("layers", expect("graph", graph, dict)["layers"], list)
    check_limit("The number of layers", len(records), MAX_LAYERS)
    start = end = Input(graph["input_shape"])
    tensors = {INPUT: start}
    for record in records:
        end = _connected(expect("A layer", record, dict), tensors, arrays)
        tensors[end.name] = end
    check_tensors(tensors.values())
    if records and "layer_order" in graph:
        order = [tensors[name].layer for name in expect("layer_order", graph["layer_order"], list)]
        if set(order) != {tensor.layer for tensor in tensors.values()} - {start.layer}:
            raise ValueError("layer_order does not list all the layers.")
        end.ends = NestedCall(start, tuple(order))
    model = make(start, end, seed, expect("sequential", graph["sequential"], bool))
    if len(model.nodes) != len(tensors):
        raise ValueError("Some layers do not lead to the last one.")
    return model
