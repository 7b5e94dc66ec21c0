"""Matches the loss, the last layer and the labels, and refuses any contradiction among them."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import layers, losses
from ..core.graph import Tensor
from ..core.network import Network
from ..engine.loss import Criterion
from ..engine.program import readable
from ..inference.input_checks import span_of
from ..metrics import balanced_weights
from ..support.validation import as_real_array, check_float, check_int, format_count, format_shape

Rows = NDArray[np.int64] | None

_MAX_REMEMBERED = 512  # labels in a batch; beyond this, the full check is as quick


class Objective(NamedTuple):
    """A criterion with targets that are valid for it."""

    criterion: Criterion
    targets: NDArray[Any]
    has_accuracy: bool
    has_classes: bool  # exactly one class for each sample or pixel

    def terms(self, rows: Rows) -> int:
        """How many samples or pixels among these rows (None for all) the loss averages over."""
        targets, (_, sparse, ignored, _) = self.targets, self.criterion
        if sparse and ignored is not None:
            return int(np.count_nonzero((targets if rows is None else targets[rows]) != ignored))
        each = targets.size // len(targets) // (1 if sparse else targets.shape[-1])
        return int(each * len(targets if rows is None else rows))


def _activation_of(tensor: Tensor) -> str:
    return str(getattr(tensor.layer, "activation", "linear"))


def last_activation(model: Network) -> str:
    """The activation that the model's output has just passed through, or "linear"."""
    tensor = model.output
    while _activation_of(tensor) == "linear" and isinstance(tensor.layer, layers.Activation):
        (tensor,) = tensor.inputs
    return _activation_of(tensor)


def _probabilities_behind(tensor: Tensor) -> Tensor | None:
    """The softmax or sigmoid whose values this tensor only moves, drops or pools, if any."""
    while _activation_of(tensor) == "linear":
        layer = tensor.layer
        scales = isinstance(layer, layers.Rescaling | layers.Normalization)
        if layer is None or layer.weights or layer.merges or scales:
            return None
        tensor = tensor.inputs[0]
    return tensor if _activation_of(tensor) in ("softmax", "sigmoid") else None


def resolve_loss(model: Network, loss: losses.Loss | None) -> losses.Loss:
    """The loss that fits the last layer, or the given one if it does."""
    activation, units = last_activation(model), model.output.dims[-1]
    outputs = format_count(units, "output")
    head = f"The last layer, {model.output.name}, has {outputs} and a {activation} activation"
    if activation == "softmax" and units == 1:
        raise ValueError(
            f"{head}, which always gives 1. For two classes use one sigmoid, or a softmax of two."
        )
    if isinstance(loss, losses.MeanSquaredError):
        return loss
    if activation not in ("softmax", "sigmoid", "linear"):
        raise ValueError(
            f"{head}. For classes use softmax, sigmoid or no activation; for regression, "
            "compile with loss='mse'."
        )
    if activation == "linear" and (squashed := _probabilities_behind(model.output)):
        raise ValueError(
            f"The {_activation_of(squashed)} of {squashed.name} is followed by "
            f"{model.output.name}, so its probabilities would be trained as logits. Make it the "
            "last layer, with layers.Activation; for regression, compile with loss='mse'."
        )
    if loss is None:
        binary = activation == "sigmoid" or units == 1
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


def regresses(model: Network, loss: losses.Loss | None) -> bool:
    """Whether its outputs are plain numbers, and not classes."""
    squashes = last_activation(model) in ("softmax", "sigmoid")
    return isinstance(loss, losses.MeanSquaredError) and not squashes


def check_metrics(model: Network, names: Collection[str], loss: losses.Loss | None) -> None:
    """Refuses a metric that `fit` would not report."""
    for name in names:
        if regresses(model, loss):
            raise ValueError(f"metrics names {name!r}, but regression has only its loss.")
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
    least, greatest = span_of(labels, rows, "y")
    if least >= 0 and greatest < classes and labels.dtype.kind != "f":
        return
    for value in np.unique(labels if rows is None else labels[rows]).tolist():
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
    least, greatest = span_of(targets, rows, "y")
    if least < 0 or greatest > 1:
        raise ValueError(
            f"y runs from {least:g} to {greatest:g}, but class targets lie between 0 and 1. "
            "For regression, compile with loss='mse'."
        )
    if exclusive:
        least, greatest = span_of(targets.sum(axis=-1, dtype=np.float32), rows, "y")
        if least < 0.99 or greatest > 1.01:
            raise ValueError(
                f"A row of y adds up to {least if least < 0.99 else greatest:g}, but a softmax "
                "needs rows that add up to 1. For several labels on one sample use a sigmoid; "
                "for regression, compile with loss='mse'."
            )


def _class_weights(given: Any, labels: NDArray[Any], rows: Rows, classes: int) -> tuple[float, ...]:
    if isinstance(given, str) and given == "balanced":
        present = (labels if rows is None else labels[rows]).ravel()
        counts = np.bincount(
            present[(present >= 0) & (present < classes)].astype(np.int64), minlength=classes
        )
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

    sparse = one_each and not regression
    if sparse and units == 1 and (activation == "sigmoid" or given is not None):
        # Soft targets for one output are rows of one value, and not labels.
        sparse = targets.dtype.kind != "f" or bool((targets == np.rint(targets)).all())
    if sparse:
        _check_labels(targets, rows, units, loss.ignore_class)
    elif isinstance(loss, losses.MeanSquaredError):
        span_of(targets, rows, "y")
    else:
        _check_probabilities(targets, rows, exclusive)
    if not sparse:
        targets = targets.reshape(len(targets), *dims)
    if not sparse and (class_weight is not None or loss.ignore_class is not None):
        if not exclusive or span_of(targets.max(axis=-1), rows, "y")[0] < 1:
            raise ValueError(
                "class_weight and ignore_class need one class for each sample or pixel."
            )
        targets, sparse = targets.argmax(axis=-1), True
    weights = (
        None if class_weight is None else _class_weights(class_weight, targets, rows, max(2, units))
    )
    criterion = Criterion(loss.kernel, sparse, loss.ignore_class, weights)
    return Objective(
        criterion, targets, not regression, not regression and (exclusive or units == 1)
    )


class BatchLabels:
    """Checks the labels of single batches, in a microsecond if it has seen their like before."""

    def __init__(self) -> None:
        self._kind: tuple[Any, ...] = ()
        self._valid: set[Any] = set()
        self._checked: tuple[Criterion, int]

    def check(
        self, model: Network, loss: losses.Loss | None, images: NDArray[Any], y: Any, weights: Any
    ) -> tuple[NDArray[Any], Criterion, int]:
        """The targets, their criterion, and how many terms the loss averages."""
        plain = type(y) is np.ndarray and y.size <= _MAX_REMEMBERED and weights is None
        if plain:
            kind = (model.output, loss, images.shape, y.shape, y.dtype)
            if kind == self._kind and self._valid.issuperset(y.ravel().tolist()):
                return readable(y), *self._checked
        dims = model.output_dims(images.shape[1:])
        objective = objective_for(model, loss, dims, len(images), y, None, weights)
        checked = objective.criterion, objective.terms(None)
        as_given = plain and objective.targets.shape == y.shape
        if as_given and objective.criterion.sparse and objective.criterion.ignored is None:
            known = self._valid if kind[:2] == self._kind[:2] else set()
            self._kind, self._checked = kind, checked
            self._valid = known.union(y.ravel().tolist())
        return objective.targets, *checked
