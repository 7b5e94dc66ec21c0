"""A model's shape, as plain values that views can read while it trains."""

import dataclasses
from dataclasses import dataclass
from typing import cast

from pyconv import Model, explain, layers

Dims = tuple[int, ...]
_MINOR = ("use_bias", "_initializer")  # the endings of settings that come last


@dataclass(frozen=True)
class LayerInfo:
    """One layer, or the input, which has no `layer`."""

    name: str
    layer: layers.Layer | None  # for its settings only: it may be training
    inputs: tuple[str, ...]
    dims: Dims
    parameters: int  # those that training can change, not running statistics
    field: tuple[int, int] | None  # the receptive field; None is the whole image

    @property
    def maps(self) -> Dims:
        """The shape as (height, width, channels); a vector is one pixel."""
        return (1,) * (3 - len(self.dims)) + self.dims

    @property
    def activation(self) -> str:
        """The function that the layer ends with."""
        return getattr(self.layer, "activation", "linear")


class Outline:
    """The nodes of a model at one image size, by name and in running order."""

    def __init__(self, model: Model, input_dims: Dims) -> None:
        dims = cast(dict[str, Dims], model.dims_for(input_dims))  # no side is left free
        self.fields = explain.ReceptiveFields(model, input_dims)
        distinct = set(model.layers)  # a layer that is called again adds no parameters
        self.nodes = {
            node.name: LayerInfo(
                node.name,
                node.layer if node.inputs else None,
                tuple(source.name for source in node.inputs),
                dims[node.name],
                _learned(node.layer) if node.layer in distinct else 0,
                self.fields.size(node.name),
            )
            for node in model.nodes
        }
        self.input, *_, self.output = self.nodes.values()
        self.parameters = sum(node.parameters for node in self.nodes.values())

    def resolve(self, name: str | None) -> LayerInfo:
        """The named layer if there is one, or else the first that slides a window."""
        _, *nodes = self.nodes.values()
        named = [node for node in nodes if node.name == name]
        sliding = [node for node in nodes if isinstance(node.layer, layers.Sliding)]
        return (named or sliding or nodes)[0]


def _learned(layer: layers.Layer) -> int:
    return sum(weight.size for weight in layer.weights if weight.learned)


def _rank(field: "dataclasses.Field[object]") -> tuple[bool, bool]:
    return field.name.endswith(_MINOR), field.kw_only is True


def settings_of(layer: layers.Layer) -> dict[str, object]:
    """The arguments that make a layer, but for its name, its one axis and whether it trains."""
    return {
        field.name: getattr(layer, field.name)
        for field in sorted(dataclasses.fields(layer), key=_rank)
        if field.name not in ("name", "trainable", "axis")
    }


def shape_text(dims: tuple[int | None, ...]) -> str:
    """A shape as people write it: 26×26×32."""
    return "×".join(map(str, dims))
