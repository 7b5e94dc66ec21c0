"""What a model's last layer says about its outputs."""

from .. import losses
from ..engine.activations import SQUASHING
from .graph import Node
from .lowering import LoneNodes
from .network import Network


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
    return isinstance(loss, losses.MeanSquaredError) and last_activation(model) not in SQUASHING
