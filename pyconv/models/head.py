"""The last layer of a ready-made network, and a new one for a network that has learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import layers
from ..core.graph import TARGET_SCALE
from ..core.layer import Tensor
from ..data import Dataset
from ..layers.weighted import Weighted
from ..metrics import TASKS
from ..support.validation import check_choice, check_int
from .model import Model
from .sequential import model_between

Targets = tuple[tuple[float, ...], tuple[float, ...]]
"""The deviation and the mean of each number that a model is to give."""


def head_for(classes: Any) -> tuple[int, str]:
    """Units and activation: one sigmoid for two classes, and a softmax for more."""
    count = check_int("classes", classes, 2)
    return (1, "sigmoid") if count == 2 else (count, "softmax")


def targets_of(data: Dataset) -> Targets:
    """The statistics of a set's numbers."""
    values = data.labels[data.rows].reshape(len(data), -1).astype(np.float64)
    deviation = values.std(axis=0)
    return tuple(np.where(deviation > 0, deviation, 1).tolist()), tuple(values.mean(0).tolist())


def _new_scores(model: Model, units: int) -> Tensor:
    """Replaces the last layer with a kernel. Of what follows it, only changes of shape stay."""
    node, tail = model.nodes[-1], []
    while len(node.inputs) == 1 and not isinstance(node.layer, Weighted):
        if node.dims != node.inputs[0].dims:
            tail.append(node.tensor.layer)
        node = node.inputs[0]
    # At zero, the head sends no noise back into what the rest has learned.
    fresh: dict[str, Any] = {"kernel_initializer": "zeros", "use_bias": True, "trainable": True}
    if size := next((name for name in ("units", "filters") if hasattr(node.layer, name)), None):
        fresh |= {size: units, "activation": None, "name": None}
        x = replace(node.layer, **fresh)(node.inputs[0].tensor)
    else:
        x = layers.Dense(units, **fresh)(node.tensor)
    for layer in reversed(tail):
        x = layer(x)
    return x if x.dims[-1] == units else layers.Dense(units)(x)


def with_new_head(
    model: Model, outputs: int, task: str = "classes", targets: Targets | None = None
) -> Model:
    """A model with an untrained last layer, which shares all the other layers with this one.

    Args:
        model: It keeps its own head.
        outputs: How many classes, tags or numbers.
        task: "classes", "tags", "numbers" or "masks".
        targets: For numbers, their deviations and means. The layers then learn standardised
            numbers, and a last `Rescaling` gives them their units.
    """
    units, activation = check_int("outputs", outputs), "sigmoid"
    if check_choice("task", task, TASKS) in ("classes", "masks"):
        units, activation = head_for(outputs)
    end = _new_scores(model, units)
    if task != "numbers":
        end = layers.Activation(activation)(end)
    elif targets:
        end = layers.Rescaling(*targets, name=TARGET_SCALE)(end)
    new = model_between(model.input, end, model.seed, model.is_sequential)
    new.input_range, new.trained_keys = model.input_range, model.trained_keys
    new.recipe = model.recipe and replace(model.recipe, mask_values=None)
    new.task, new.pixels = task, model.pixels
    # Its classes are no longer in doubt, but its pixels may be.
    new.imported = model.imported and not (model.pixels or model.input_range)
    return new
