"""What a model's last layer says about its outputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import losses
from ..engine.activations import SQUASHING
from .graph import Node
from .lowering import LoneNodes, scales_targets
from .network import Network
from .trainable import TrainableNetwork


def last_node(model: Network, *, training: bool) -> tuple[Node, str]:
    """The last node that changes the values, and the activation that it ends with, or "linear"."""
    node, alone = model.nodes[-1], LoneNodes(training=training)
    while alone[node].output in alone[node].inputs:
        node = node.inputs[alone[node].inputs.index(alone[node].output)]
    return node, alone[node].activation_name


def last_activation(model: Network) -> str:
    """The activation that the output has just passed through in training, or "linear"."""
    return last_node(model, training=True)[1]


def regresses(model: Network, loss: losses.Loss | None) -> bool:
    """Whether its outputs are plain numbers, and not classes."""
    if not isinstance(loss, losses.MeanSquaredError):
        return loss is None and model.task == "numbers"
    return model.task == "numbers" or last_activation(model) not in SQUASHING


def gives_tags(model: Network, loss: losses.Loss | None) -> bool:
    """Whether each output answers a yes-or-no question of its own."""
    if model.output.dims[-1] == 1:
        return model.task == "tags"
    activation = last_activation(model)
    binary = isinstance(loss, losses.BinaryCrossentropy) or (loss is None and model.task == "tags")
    return activation == "sigmoid" or (activation == "linear" and binary)


def task_of(model: TrainableNetwork) -> str:
    """What it gives: "classes", "tags", "numbers" or "masks"."""
    if regresses(model, model.loss) or last_activation(model) not in (*SQUASHING, "linear"):
        return "numbers"
    if gives_tags(model, model.loss):
        return "tags"
    return "masks" if len(model.output.dims) == 3 else "classes"


def target_scale(model: Network) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The deviation and the mean by which its loss standardises the targets, if it does."""
    if not scales_targets(last := model.nodes[-1]):
        return None
    settings = vars(last.layer)
    return np.array(settings["scale"], np.float64), np.array(settings["offset"], np.float64)
