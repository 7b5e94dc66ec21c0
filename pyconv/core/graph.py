"""A model's graph: a named node for each call of a layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from ..support.names import Names
from .layer import INPUT, Dims, Layer, Tensor, ancestors, known
from .layer_order import keras_order

TARGET_SCALE = "target_scale"
"""A last Rescaling of this name gives numbers their units. The loss is measured before it."""


@dataclass(frozen=True, eq=False)
class Node:
    """One call of a layer within one model, or the input. Its `layer` goes by the node's name."""

    name: str
    layer: Layer
    inputs: tuple[Node, ...]
    references: tuple[Node, ...]  # these give only their shapes
    tensor: Tensor

    @property
    def dims(self) -> Dims:
        """The output's shape, without the batch axis."""
        return self.tensor.dims

    def __repr__(self) -> str:
        return f"<Node {self.name} {self.tensor.shape}>"


def _wanted_name(tensor: Tensor) -> str:
    return tensor.given_name or (str(tensor.layer.name) if tensor.layer.keeps_name else tensor.name)


class Graph:
    """What lies between two tensors. Making one changes no layer.

    Attributes:
        nodes: The input and then each call, in running order.
        layers: Each layer once, in Keras's order, under the name of its first node.
    """

    def __init__(self, start: Tensor, end: Tensor) -> None:
        tensors = ancestors(end, start)
        if tensors[0] is not start or start.inputs:
            raise ValueError(
                "outputs does not come from inputs, which must be made by Input(shape)."
            )
        self._wanted = wanted = list(map(_wanted_name, tensors))
        names = Names(wanted)
        owners: dict[str, Layer] = {}
        nodes: dict[Tensor, Node] = {}
        for tensor, name in zip(tensors, wanted, strict=True):
            layer = tensor.layer
            if name not in owners:
                owners[name] = layer.original
            elif owners[name] is layer.original:
                name = names.take(names.unused(name))
            else:
                raise ValueError(
                    f"{wanted.count(name)} layers of the model are {name!r}. Each needs a name of "
                    "its own: give one another name, or none."
                )
            nodes[tensor] = Node(
                name,
                layer if layer.name == name else layer.alias(name, tensor),
                tuple(nodes[x] for x in tensor.inputs),
                tuple(nodes[x] for x in tensor.references),
                tensor,
            )
        self.nodes = list(nodes.values())
        self.input_dims = start.dims
        self.by_name = {node.name: node for node in self.nodes}
        first = {node.layer.original: node.layer for node in reversed(self.nodes)}
        self.layers = [first[layer] for layer in keras_order(end)]

    def was_renamed(self) -> bool:
        """Whether a layer has been given another name since."""
        return self._wanted != [_wanted_name(node.tensor) for node in self.nodes]

    def dims_for(self, input_dims: Sequence[int | None]) -> dict[str, Dims]:
        """Each node's shape, without the batch axis, for an input of that shape."""
        dims = {INPUT: tuple(input_dims)}
        for node in self.nodes[1:]:
            sources = [(x.name, dims[x.name]) for x in node.inputs + node.references]
            dims[node.name] = node.layer.dims_after(sources)
        return dims

    def output_dims(self, input_dims: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of one sample's output."""
        if input_dims == self.input_dims:  # then every size is fixed
            return cast("tuple[int, ...]", self.nodes[-1].tensor.dims)
        return known(self.dims_for(input_dims)[self.nodes[-1].name])
