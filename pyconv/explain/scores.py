"""Chooses the number to explain: a class's score, or one channel of a layer."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import losses
from ..core.graph import Node
from ..core.head import last_node
from ..core.layer import known
from ..core.lowering import before_activation
from ..core.network import Network
from ..engine.activations import SQUASHING
from ..engine.runner import Batch
from ..engine.storage import Floats
from ..metrics import classes_of
from ..support.validation import as_real_array, check_int, format_shape
from .places import layer_name

Target = int | str | None


class Unit(NamedTuple):
    """One channel of a step. `sign` is -1 for class 0 of a single sigmoid."""

    layer: str
    key: Hashable
    channel: int
    sign: float = 1.0


def node_named(model: Network, layer: str) -> Node:
    """The input, or a call of a layer."""
    return model.graph.by_name[layer_name(layer, model.graph.by_name)]


def values_of(model: Network, images: NDArray[Any], layer: str, key: Hashable) -> Floats:
    """The values under `key` for a batch, in the shape of `layer`. Hold the model's lock."""
    dims = known(model.dims_for(images.shape[1:])[layer])
    return model.runner.values(Batch(images), [key])[key].reshape(-1, *dims).copy()


class Head:
    """Where a model's scores are: before its last softmax or sigmoid, which could saturate."""

    def __init__(self, model: Network) -> None:
        node, self.activation = last_node(model, training=False)
        self.layer, squashes = node.name, self.activation in SQUASHING
        self.key = before_activation(self.layer) if squashes else self.layer
        self.units, self._names = known(node.dims[-1:])[0], model.class_names
        fits_values = isinstance(getattr(model, "loss", None), losses.Regression)
        fits_values |= model.task == "numbers"
        self.regresses = not squashes and (fits_values or self.activation != "linear")
        self.binary = self.units == 1 and not self.regresses

    def unit(self, target: int | str) -> Unit:
        """The output that speaks for a class, given by number or name."""
        number = self.number(target)
        if self.binary:
            return Unit(self.layer, self.key, 0, 1.0 if number else -1.0)
        return Unit(self.layer, self.key, number)

    def number(self, target: Any) -> int:
        """The number of a class."""
        if isinstance(target, str):
            names = self._names or []
            if target not in names:
                raise ValueError(
                    f"target is {target!r}; expected a class number"
                    + (f", or one of model.class_names, such as {names[0]!r}." if names else ".")
                )
            target = names.index(target)
        return check_int("target", target, 0, self.units - 1 + self.binary)

    def score_gradient(self, scores: Floats, target: Target, where: ArrayLike | None) -> Floats:
        """Picks one class's score out of a sample's scores: the mean over its pixels, if many."""
        predicted = np.zeros(scores.shape[:-1], np.int64)
        if self.binary or self.units > 1:
            predicted = classes_of(scores, threshold=0)
        chosen = None if where is None else _pixels(where, predicted.shape)
        if target is None:
            # Class 0 is a mask's background, which is seldom the question.
            votes = predicted[predicted > 0] if chosen is None else predicted[chosen]
            target = int(np.bincount(votes, minlength=1).argmax())
        if chosen is None:
            chosen = np.asarray(predicted == self.number(target))
            chosen = chosen if chosen.any() else ~chosen
        unit, dy = self.unit(target), np.zeros_like(scores)
        dy[..., unit.channel] = unit.sign * chosen / chosen.sum()
        return dy

    def loss_gradient(self, scores: Floats, label: Any, ignored: int | None) -> Floats:
        """That of one sample's cross-entropy, or of its squared error for a regression."""
        if label is None:
            raise TypeError("target is missing. With loss=True it is the image's label or mask.")
        truth = as_real_array("target", self.number(label) if isinstance(label, str) else label)
        if self.regresses:
            return np.asarray(2 * (scores - _shaped(truth, scores.shape)) / scores.size, np.float32)
        counted = np.ones(scores.shape[:-1], np.bool_)
        if self.units == 1 or truth.size != scores.size:
            truth = _shaped(truth, scores.shape[:-1])
            counted &= ignored is None or truth != ignored
            for value in np.unique(truth[counted]).tolist():
                self.number(int(value) if value.is_integer() else value)
            truth = truth[..., None] == np.arange(self.units) + self.binary
        truth = _shaped(truth, scores.shape)
        independent = self.binary or self.activation == "sigmoid"
        totals = (
            np.logaddexp(0, scores) if independent else np.logaddexp.reduce(scores, -1)[..., None]
        )
        terms = max(1, int(counted.sum())) * (self.units if independent else 1)
        errors = (np.exp(scores - totals) - truth) * counted[..., None]
        return np.asarray(errors / terms, np.float32)


def unit_of(model: Network, layer: str | None, channel: int, target: Target) -> Unit:
    """A layer's channel before its activation, or the score of the class `target`."""
    if (layer is None) == (target is None):
        raise TypeError("Give either a layer with a channel, or a class as target=.")
    if layer is None:
        assert target is not None
        return Head(model).unit(target)
    (channels,) = known(node_named(model, layer).dims[-1:])
    return Unit(layer, before_activation(layer), check_int("channel", channel, 0, channels - 1))


def _shaped(values: NDArray[Any], shape: tuple[int, ...]) -> Floats:
    if values.squeeze().shape != tuple(side for side in shape if side != 1):
        raise ValueError(f"target is {format_shape(values.shape)}; expected {format_shape(shape)}.")
    return values.reshape(shape).astype(np.float32)


def _pixels(where: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    if not shape:
        raise ValueError("where picks pixels of the output, and this model's output has none.")
    given = as_real_array("where", where)
    if given.shape == shape and given.dtype == np.bool_ and given.any():
        return given
    if given.shape != (len(shape),):
        raise ValueError(
            f"where is {format_shape(given.shape)} of {given.dtype}; "
            "expected (row, column), or a mask of "
            f"{format_shape(shape)} booleans with at least one True."
        )
    mask = np.zeros(shape, np.bool_)
    mask[
        tuple(check_int("where", i, 0, side - 1) for i, side in zip(given, shape, strict=True))
    ] = True
    return mask
