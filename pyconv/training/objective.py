"""Matches the loss, the last layer and the labels, and refuses any contradiction among them."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import losses
from ..core.graph import Node
from ..core.head import gives_tags, last_activation, regresses, target_scale
from ..core.lowering import LoneNodes
from ..core.network import Network
from ..engine import steps
from ..engine.activations import SQUASHING
from ..engine.loss import Criterion
from ..engine.program import readable
from ..metrics import balanced_weights
from ..support.arrays import Rows, blocks, value_counts, value_range
from ..support.validation import as_real_array, check_float, check_int, format_count, format_shape


class Objective(NamedTuple):
    """A criterion with targets that are valid for it."""

    criterion: Criterion
    targets: NDArray[Any]
    has_accuracy: bool
    task: str  # "classes", "tags", "numbers" or "masks": which scores fit the targets

    @property
    def has_classes(self) -> bool:
        """Whether there is exactly one class for each sample or pixel."""
        return self.task in ("classes", "masks")

    def terms(self, rows: Rows) -> int:
        """How many samples or pixels among these rows (None for all) the loss averages over."""
        targets, (_, sparse, ignored, _) = self.targets, self.criterion
        if sparse and ignored is not None:
            return sum(
                int(np.count_nonzero(block != ignored)) for _, block in blocks(targets, rows)
            )
        if ignored is not None:  # tiles, which hold NaN outside their cores
            return sum(int(np.sum(~np.isnan(block[..., 0]))) for _, block in blocks(targets, rows))
        each = targets.size // len(targets) // (1 if sparse else targets.shape[-1])
        return int(each * len(targets if rows is None else rows))


def _probabilities_behind(node: Node) -> tuple[str, str] | None:
    """The softmax or sigmoid whose values this node only moves, drops or pools, and its layer."""
    alone = LoneNodes()
    while (activation := alone[node].activation_name) == "linear":
        scales = isinstance(alone[node].output, steps.Scale)
        if len(node.inputs) != 1 or node.layer.weights or scales:
            return None
        node = node.inputs[0]
    return (activation, node.name) if activation in SQUASHING else None


def resolve_loss(model: Network, loss: losses.Loss | None) -> losses.Loss:
    """The loss that fits the last layer, or the given one if it does."""
    activation, units = last_activation(model), model.output.dims[-1]
    outputs = format_count(units, "output")
    head = f"The last layer, {model.nodes[-1].name}, has {outputs} and a {activation} activation"
    if activation == "softmax" and units == 1:
        raise ValueError(
            f"{head}, which always gives 1. For two classes use one sigmoid, or a softmax of two."
        )
    if isinstance(loss, losses.MeanSquaredError) or regresses(model, loss):
        return loss or losses.MeanSquaredError()
    if activation not in ("softmax", "sigmoid", "linear"):
        raise ValueError(
            f"{head}. For classes use softmax, sigmoid or no activation; for regression, "
            "compile with loss='mse'."
        )
    if activation == "linear" and (squashed := _probabilities_behind(model.nodes[-1])):
        raise ValueError(
            f"The {squashed[0]} of {squashed[1]} is followed by "
            f"{model.nodes[-1].name}, so its probabilities would be trained as logits. Make it the "
            "last layer, with layers.Activation; for regression, compile with loss='mse'."
        )
    if loss is None:
        binary = units == 1 or gives_tags(model, None)
        return losses.BinaryCrossentropy() if binary else losses.SparseCategoricalCrossentropy()
    if isinstance(loss, losses.Crossentropy):
        lone_softmax = loss.activation == "softmax" and units == 1
        if activation not in (loss.activation, "linear") or lone_softmax:
            raise ValueError(
                f"{head}, which does not fit the loss {loss.name}. Leave the loss out and it "
                "follows the layer: softmax for one class among several, sigmoid for yes or no."
            )
        if loss.from_logits not in (None, activation == "linear"):
            raise ValueError(
                f"{head}, but from_logits is {loss.from_logits}. Leave from_logits out."
            )
    return loss


def check_metrics(model: Network, names: Collection[str], loss: losses.Loss | None) -> None:
    """Refuses a metric that `fit` would not report."""
    for name in names:
        if regresses(model, loss):
            raise ValueError(f"metrics names {name!r}, but regression has MAE and R².")
        if name != "accuracy" and len(model.output.dims) != 3:
            raise ValueError(
                f"metrics names {name!r}, which is for masks, but the model gives one answer for "
                f"each sample. Leave it out; evaluate(...).{name} has it for each class."
            )


def default_criterion(model: Network, loss: losses.Loss | None) -> Criterion:
    """The criterion for whole rows of targets; squared error if no other fits the last layer."""
    classifies = loss is not None or last_activation(model) in ("softmax", "sigmoid", "linear")
    return Criterion(
        (resolve_loss(model, loss) if classifies else losses.MeanSquaredError).kernel, False
    )


def _check_labels(labels: NDArray[Any], rows: Rows, units: int, ignored: int | None) -> None:
    classes = max(2, units)
    least, greatest = value_range(labels, rows, "y")
    if least >= 0 and greatest < classes and labels.dtype.kind != "f":
        return
    for value in value_counts(labels, rows):
        if value == ignored or (0 <= value < classes and value == int(value)):
            continue
        if value != int(value):
            remedy = "For regression, compile with loss='mse'."
        elif least == 1 and greatest == classes:
            remedy = "Classes count from 0: subtract 1 from the labels."
        else:
            remedy = (
                "Number the classes from 0 and give the last layer an output for each, or name "
                "this label as the loss's ignore_class. For regression, compile with loss='mse'."
            )
        raise ValueError(
            f"y holds the label {value:.15g}, but with {format_count(units, 'output')} the labels "
            f"are integers from 0 to {classes - 1}. {remedy}"
        )


def _check_probabilities(targets: NDArray[Any], rows: Rows, exclusive: bool) -> None:
    least, greatest = value_range(targets, rows, "y")
    if least < 0 or greatest > 1:
        raise ValueError(
            f"y runs from {least:g} to {greatest:g}, but class targets lie between 0 and 1. "
            "For regression, compile with loss='mse'."
        )
    if exclusive:
        least, greatest = value_range(targets.sum(axis=-1, dtype=np.float32), rows, "y")
        if least < 0.99 or greatest > 1.01:
            raise ValueError(
                f"A row of y adds up to {least if least < 0.99 else greatest:g}, but a softmax "
                "needs rows that add up to 1. For several labels on one sample use a sigmoid; "
                "for regression, compile with loss='mse'."
            )


def _class_weights(given: Any, labels: NDArray[Any], rows: Rows, classes: int) -> tuple[float, ...]:
    if isinstance(given, str) and given == "balanced":
        found = value_counts(labels, rows)
        counts = np.array([found.get(label, 0) for label in range(classes)])
        return tuple(balanced_weights(counts).tolist())
    if not isinstance(given, Mapping):
        raise TypeError(
            f"class_weight is {given!r}; expected {{class number: weight}} or 'balanced'."
        )
    weights = [1.0] * classes
    for label, weight in given.items():
        weights[check_int("A key of class_weight", label, 0, classes - 1)] = check_float(
            "A value of class_weight", weight, 0
        )
    if not any(weights):
        raise ValueError("Every value of class_weight is 0; expected at least one above it.")
    return tuple(weights)


def _are_measurements(targets: NDArray[Any], loss: losses.Loss, activation: str) -> bool:
    """Whether targets for a sigmoid or a softmax are quantities, and not labels."""
    if targets.dtype.kind != "f" or isinstance(loss, losses.Dice) or activation == "softmax":
        return False
    if all((block == np.rint(block)).all() for _, block in blocks(targets, None)):
        return False
    if isinstance(loss, losses.MeanSquaredError):
        return True
    if not isinstance(loss, losses.BinaryCrossentropy):
        return False
    # Smoothed labels have just two values, and a resized mask is soft only along its edges.
    least, greatest, between, marked = targets.min(), targets.max(), 0, 0
    slack = 0.05 * (targets.ndim > 2)
    for _, block in blocks(targets, None):
        between += int(np.count_nonzero((block > least + slack) & (block < greatest - slack)))
        marked += int(np.count_nonzero(block > 0.5))
    return not least < 0.5 < greatest or bool(between > (marked / 4 if slack else 0))


def objective_for(
    model: Network,
    given: losses.Loss | None,
    dims: tuple[int, ...],
    count: int,
    y: Any,
    rows: Rows = None,
    class_weight: Any = None,
) -> Objective:
    """Checks the labels of some rows (None for all) of `count` samples with outputs of `dims`."""
    loss, activation = resolve_loss(model, given), last_activation(model)
    if y is None:
        raise TypeError("y is missing. Give the labels, or a Dataset as x.")
    targets, units = readable(as_real_array("y", y)), dims[-1]
    if targets.shape[:1] != (count,):
        raise ValueError(
            f"x has {count} samples, but y has shape {targets.shape}. Give a label for each."
        )
    if (count if rows is None else len(rows)) == 0:
        raise ValueError("There are no samples: x has 0 rows. Give at least one.")

    regression = regresses(model, loss)
    exclusive = activation == "softmax" or (
        activation == "linear"
        and units > 1
        and not regression
        and not isinstance(loss, losses.BinaryCrossentropy)
    )
    if units == 1 and not regression and targets.shape[1:] == (*dims[:-1], 2):
        # One-hot rows of two classes: one output stands for the second.
        _check_probabilities(targets, rows, exclusive=True)
        targets = readable(targets[..., 1])
    measured = regression or _are_measurements(targets, loss, activation)
    one_each = targets.shape[1:] in (dims[:-1], (*dims[:-1], 1))
    if not (targets.shape[1:] == dims or (one_each and (exclusive or units == 1))):
        remedy = (
            "For one class for each sample, end the model with a softmax."
            if one_each
            else "For one label for each image, put Flatten or a global pool before the last layer."
            if len(dims) == 3 and targets.ndim < 3
            else "Give class numbers, or one target for each output."
        )
        raise ValueError(
            f"y has shape {targets.shape}, but the model gives {format_shape(dims)} a sample. "
            f"{remedy}"
        )

    if regression and targets.size != count * math.prod(dims):
        raise ValueError(
            f"y has shape {targets.shape}, but the model gives {format_shape(dims)} numbers a "
            "sample. Give one target for each output."
        )

    sparse = one_each and not regression
    if sparse and units == 1 and (activation == "sigmoid" or given is not None):
        # Soft targets for one output are rows of one value, and not labels.
        sparse = targets.dtype.kind != "f" or all(
            (block == np.rint(block)).all() for _, block in blocks(targets, None)
        )
    if sparse:
        _check_labels(targets, rows, units, loss.ignore_class)
    elif isinstance(loss, losses.MeanSquaredError):
        least, greatest = value_range(targets, rows, "y")
        if given is None and activation in SQUASHING and (least < 0 or greatest > 1):
            raise ValueError(
                f"y runs from {least:g} to {greatest:g}, but the last layer's {activation} gives "
                "only 0 to 1. Leave it out, or use models.with_new_head(model, outputs, 'numbers')."
            )
    else:
        _check_probabilities(targets, rows, exclusive)
    if not sparse:
        targets = targets.reshape(len(targets), *dims)
    if not sparse and (class_weight is not None or loss.ignore_class is not None):
        if not exclusive or value_range(targets.max(axis=-1), rows, "y")[0] < 1:
            raise ValueError(
                "class_weight and ignore_class need one class for each sample or pixel."
            )
        targets, sparse = targets.argmax(axis=-1), True
    weights = (
        None if class_weight is None else _class_weights(class_weight, targets, rows, max(2, units))
    )
    criterion = Criterion(loss.kernel, sparse, loss.ignore_class, weights)
    if scale := target_scale(model):
        if not regression:
            raise ValueError(
                f"The model ends in {model.nodes[-1].name}, which is for numbers. Compile it with "
                "loss='mse', or give it another last layer with models.with_new_head."
            )
        targets = readable(((targets - scale[1]) / scale[0]).astype(np.float32))
    if measured and not sparse:
        return Objective(criterion, targets, False, "numbers")
    if not exclusive and (units > 1 or model.task == "tags"):
        return Objective(criterion, targets, "accuracy" in getattr(model, "metrics", ()), "tags")
    return Objective(criterion, targets, True, "masks" if len(dims) == 3 else "classes")
