"""Arrays or a Dataset, checked against a model and ready for its kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.dataset import Dataset
from ..inputs import Span, span_of
from .objective import Objective, objective_for

if TYPE_CHECKING:
    from ..model import Model


class Samples(NamedTuple):
    """`rows` picks this set's samples from the images and from the objective's targets."""

    images: NDArray[Any]
    rows: NDArray[np.int64]
    objective: Objective
    span: Span


def as_dataset(model: Model, x: Any, y: Any) -> Dataset:
    """A Dataset from either form of `fit`'s first two arguments."""
    if isinstance(x, Dataset):
        if y is not None:
            raise TypeError("x is a Dataset, which has its own labels. Leave y out.")
        return x
    images = model.images_of(x)
    if y is None:
        raise TypeError("y is missing. Give the labels, or a Dataset as x.")
    return Dataset(images, y)


def _relabelled(data: Dataset, names: list[str] | None, ignored: int | None) -> NDArray[Any]:
    """The labels, numbered as the model numbers the classes of those names."""
    own = data.class_names
    if names is None or own is None or own == names[: len(own)] or data.labels.dtype.kind == "f":
        return data.labels
    unknown = [name for name in own if name not in names]
    if unknown:
        raise ValueError(
            f"The data has the class {unknown[0]!r}, but the model knows "
            f"{', '.join(map(repr, names[:20]))}. "
            "Rename or remove that class; to learn new classes, set model.class_names = None."
        )
    labels = data.labels.astype(np.int32)
    named = (labels >= 0) & (labels < len(own)) & (labels != ignored)
    labels[named] = np.array([names.index(name) for name in own])[labels[named]]
    return labels


def samples_of(
    model: Model, data: Dataset, class_names: list[str] | None, class_weight: Any = None
) -> Samples:
    """Checks every image and label of the set."""
    images = model.images_of(data.images)
    labels = _relabelled(data, class_names, model.loss.ignore_class if model.loss else None)
    objective = objective_for(model, model.loss, images, labels, data.rows, class_weight)
    return Samples(images, data.rows, objective, span_of(images, data.rows, "x"))
