"""The user's changes to a network, and the model that they make."""

import dataclasses
import itertools
from dataclasses import dataclass

import pyconv
from pyconv import Model, layers

from .snapshots import copy_of

Shape = tuple[int | None, ...]


@dataclass(frozen=True)
class Design:
    """The layers of a network as settings without weights, and the names of the frozen ones.

    `stack` is None for one with branches or shared layers, which can be frozen but not edited.
    """

    stack: tuple[layers.Layer, ...] | None
    frozen: frozenset[str]
    shared: tuple[frozenset[str], ...] = ()  # the names of the calls of each shared layer

    @classmethod
    def of(cls, model: Model) -> "Design":
        """The design that a model has."""
        straight = len(model.layers) == len(model.nodes) - 1 and all(
            node.inputs == (previous,) and not node.references
            for previous, node in itertools.pairwise(model.nodes)
        )
        calls: dict[layers.Layer, set[str]] = {}
        for node in model.nodes[1:]:
            calls.setdefault(node.layer.original, set()).add(node.name)
        return cls(
            tuple(dataclasses.replace(layer) for layer in model.layers) if straight else None,
            frozenset(node.name for node in model.nodes if not node.layer.trainable),
            tuple(frozenset(names) for names in calls.values() if len(names) > 1),
        )

    def spliced(self, start: int, stop: int, *new: layers.Layer) -> "Design":
        """The design with `new` in place of the layers from `start` up to `stop`."""
        stack = self.stack or ()
        return Design((*stack[:start], *new, *stack[stop:]), self.frozen)

    def toggled(self, name: str) -> "Design":
        """The design with one layer frozen if it was not, and the other way round."""
        calls = next((names for names in self.shared if name in names), frozenset([name]))
        return dataclasses.replace(self, frozen=self.frozen ^ calls)

    def free_name(self, stem: str) -> str:
        """The first of `stem`, `stem_1`, `stem_2`… that no layer has."""
        taken = {layer.name for layer in self.stack or ()}
        numbered = (f"{stem}_{number}" for number in itertools.count(1))
        return next(name for name in itertools.chain([stem], numbered) if name not in taken)

    def mismatch(self, input_dims: Shape) -> "ShapeMismatch | None":
        """The first layer that cannot take what comes before it, if there is one."""
        source: tuple[str, Shape] = ("input", input_dims)
        dims: list[Shape] = []
        for layer in self.stack or ():
            try:
                source = (str(layer.name), layer.dims_after([source]))
            except ValueError as error:
                return ShapeMismatch(self, tuple(dims), str(error))
            dims.append(source[1])
        return None

    def build(self, like: Model, *, keep_weights: bool) -> Model:
        """A new model with the images, classes and loss of `like`, and its weights that fit."""
        if self.stack is None:
            model = copy_of(like)
        else:
            stack = [dataclasses.replace(layer) for layer in self.stack]
            model = pyconv.Sequential([pyconv.Input(like.input_shape[1:]), *stack], seed=like.seed)
            if model.output_shape[-1] == like.output_shape[-1]:
                model.class_names, model.task = like.class_names, like.task
                model.imported = like.imported and keep_weights
            model.recipe, model.pixels = like.recipe, like.pixels
            model.compile(dataclasses.replace(like.optimizer), like.loss)
            if keep_weights:
                model.input_range, model.trained_keys = like.input_range, like.trained_keys
                with like.lock:
                    _carry_weights(like, model)
        for layer in model.layers:
            layer.trainable = layer.name not in self.frozen
        return model


@dataclass(frozen=True)
class ShapeMismatch:
    """A design that cannot be built. `dims` has the shapes before the layer that does not fit."""

    design: Design
    dims: tuple[Shape, ...]
    message: str


def _carry_weights(source: Model, target: Model) -> None:
    donors = {layer.name: layer for layer in source.layers}
    for layer in target.layers:
        donor = donors.get(layer.name)
        if donor is None or type(donor) is not type(layer):
            continue
        weights = donor.get_weights()
        if weights and [w.shape for w in weights] == [w.shape for w in layer.get_weights()]:
            layer.set_weights(weights)
