"""`train_on_batch` and `loss_and_gradients`, which are often called in a loop."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.trainable import TrainableNetwork
from ..engine.loss import Criterion
from ..engine.program import readable
from ..engine.runner import Batch
from ..engine.storage import Floats
from ..inference.input_checks import check_scale
from ..support.arrays import value_range
from .adaptation import adapt_normalizations
from .objective import objective_for
from .step import train_step

_MAX_REMEMBERED = 512  # labels in a batch; beyond this, the full check is as quick


class BatchTrainer:
    """Steps on single batches. Labels like those that it has seen are checked in a microsecond."""

    def __init__(self) -> None:
        self._seen: tuple[tuple[Any, ...], set[Any], tuple[Criterion, int]]
        self._seen = (), set(), (Criterion("", False), 0)

    def train(self, model: TrainableNetwork, x: Any, y: Any, class_weight: Any) -> float:
        """One update. Returns the loss before it."""
        images = model.images_of(x)
        with model.lock:
            targets, criterion, terms = self._checked(model, images, y, class_weight)
            if model.schedule_step == 0:
                check_scale(images, model.input_range)
                span = value_range(images, None, "x")
                adapt_normalizations(model, np.arange(len(images)), images.__getitem__)
                model.input_range = model.input_range or span
            elif callable(model.optimizer.learning_rate):
                model.renew_schedule()
            return train_step(model, Batch(images, targets), criterion, terms).loss

    def loss_and_gradients(
        self, model: TrainableNetwork, x: Any, y: Any, class_weight: Any
    ) -> tuple[float, list[Floats]]:
        """The loss, and the gradient of each weight that trains."""
        images = model.images_of(x)
        with model.lock:
            targets, criterion, terms = self._checked(model, images, y, class_weight)
            loss = train_step(model, Batch(images, targets), criterion, terms, update=False).loss
            return loss, [flat.reshape(w.shape).copy() for w, flat in model.state.gradients.items()]

    def _checked(
        self, model: TrainableNetwork, images: NDArray[Any], y: Any, weights: Any
    ) -> tuple[NDArray[Any], Criterion, int]:
        """The targets, their criterion, and how many terms the loss averages."""
        plain = type(y) is np.ndarray and y.size <= _MAX_REMEMBERED and weights is None
        seen_kind, valid, checked = self._seen
        if plain:
            kind = (model.output, model.loss, images.shape, y.shape, y.dtype)
            if kind == seen_kind and valid.issuperset(y.ravel().tolist()):
                return readable(y), *checked
        dims = model.output_dims(images.shape[1:])
        objective = objective_for(model, model.loss, dims, len(images), y, None, weights)
        checked = objective.criterion, objective.terms(None)
        as_given = plain and objective.targets.shape == y.shape
        if as_given and objective.criterion.sparse and objective.criterion.ignored is None:
            known = valid if kind[:2] == seen_kind[:2] else set()
            self._seen = kind, known.union(y.ravel().tolist()), checked
        return objective.targets, *checked
