"""The last layer of a ready-made network, and a new one for a network that has learned."""

from dataclasses import replace
from typing import Any

from .. import layers
from ..core.graph import TARGET_SCALE
from ..core.layer import Tensor, known
from ..layers.weighted import Biased
from ..metrics import COLUMN_TASKS, TASKS
from ..support.validation import check_choice, check_int
from .model import Model
from .sequential import model_between


def head_for(classes: Any) -> tuple[int, str]:
    """Units and activation: one sigmoid for two classes, and a softmax for more."""
    count = check_int("classes", classes, 2)
    return (1, "sigmoid") if count == 2 else (count, "softmax")


def _new_scores(model: Model, units: int) -> Tensor:
    """Replaces the last layer with a kernel. Of what follows it, only changes of shape stay."""
    node, tail = model.nodes[-1], []
    while len(node.inputs) == 1 and not isinstance(node.layer, Biased):
        if node.dims != node.inputs[0].dims:
            tail.append(node.tensor)
        node = node.inputs[0]
    # At zero, the head sends no noise back into what the rest has learned.
    if hasattr(node.layer, "units") or hasattr(node.layer, "filters"):
        fresh: dict[str, Any] = {
            **dict.fromkeys(("units", "filters"), units),
            **dict.fromkeys(("kernel_initializer", "pointwise_initializer"), "zeros"),
            "groups": 1,
            "use_bias": True,
            "trainable": True,
            "activation": None,
            "name": None,
        }
        settings = {name: value for name, value in fresh.items() if hasattr(node.layer, name)}
        x = replace(node.layer, **settings)(node.inputs[0].tensor)
    else:
        x = layers.Dense(units, kernel_initializer="zeros")(node.tensor)
    for old in reversed(tail):
        # A Reshape names the old number of outputs.
        is_reshape = isinstance(old.layer, layers.Reshape)
        x = (layers.Reshape((*known(old.dims[:-1]), -1)) if is_reshape else old.layer)(x)
    return x if x.dims[-1] == units else layers.Dense(units)(x)


def with_new_head(model: Model, outputs: int, task: str = "classes") -> Model:
    """A model with an untrained last layer, which shares all the other layers with this one.

    Args:
        model: It keeps its own head.
        outputs: How many classes, tags or numbers.
        task: "classes", "tags", "numbers" or "masks".
    """
    units, activation = check_int("outputs", outputs), "sigmoid"
    if check_choice("task", task, TASKS) in ("classes", "masks"):
        units, activation = head_for(outputs)
    # The first fit gives the Rescaling the units of its targets.
    last = (
        layers.Rescaling(1, name=TARGET_SCALE)
        if task == "numbers"
        else layers.Activation(activation)
    )
    end = last(_new_scores(model, units))
    if (len(end.dims) == 3) != (task == "masks"):
        each = "pixel" if len(end.dims) == 3 else "image"
        raise ValueError(f"The model answers for each {each}, so no last layer gives it {task}.")
    new = model_between(model.input, end, model.seed, model.is_sequential)
    new.input_range, new.trained_keys = model.input_range, model.trained_keys
    new.recipe = model.recipe and replace(model.recipe, mask_values=None)
    new.task, new.pixels = task if task in COLUMN_TASKS else None, model.pixels
    # Its classes are no longer in doubt, but its pixels may be.
    new.imported = model.imported and not (model.pixels or model.input_range)
    return new
