"""The training loop: one generator of progress records, which `fit` and the app both drain."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arguments import flag, number, whole
from ..callbacks import Callback, Logs
from ..data.dataset import Dataset
from ..engine.runner import Batch
from ..engine.shapes import ceil_div
from .evaluation import evaluate
from .samples import as_dataset, samples_of
from .trainer import adapt_normalizations

if TYPE_CHECKING:
    from ..model import Model


class Progress(NamedTuple):
    """One batch of training. `epoch` and `batch` count from 1, and `step` over the model's life."""

    step: int
    epoch: int
    epochs: int
    batch: int
    batches: int
    samples: int
    loss: float
    accuracy: float | None
    logs: Logs  # the epoch's running means; at its end, the validation scores too
    ends_epoch: bool


@dataclass
class History:
    """Scores by Keras's keys, with a value for each epoch."""

    history: dict[str, list[float]] = field(default_factory=dict)

    def record(self, logs: Logs) -> None:
        """Appends an epoch. A score that some epochs lack is NaN in those."""
        done = len(self.epoch)
        for key in {**self.history, **logs}:
            self.history.setdefault(key, [np.nan] * done).append(logs.get(key, np.nan))

    @property
    def epoch(self) -> list[int]:
        """The epochs' numbers, from 0."""
        return list(range(len(self.history.get("loss", ()))))


def _parts(model: Model, data: Dataset, split: float, given: Any) -> tuple[Dataset, Dataset | None]:
    if given is not None and split:
        raise ValueError("Both validation_data and validation_split were given. Choose one.")
    if split:
        return data.split(split)
    if given is None:
        return data, data.validation
    if isinstance(given, Dataset):
        return data, given
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise TypeError(
            f"validation_data is a {type(given).__name__}; expected (x, y) or a Dataset."
        )
    return data, as_dataset(model, *given)


class Run:
    """One call of `fit`. Making it checks all the arguments and the data; `steps` trains."""

    def __init__(
        self,
        model: Model,
        x: Any,
        y: Any = None,
        *,
        epochs: int = 1,
        batch_size: int = 32,
        validation_split: float = 0.0,
        validation_data: Any = None,
        callbacks: Iterable[Callback] | None = None,
        class_weight: Any = None,
        shuffle: bool = True,
    ) -> None:
        self.model, self.shuffle = model, flag("shuffle", shuffle)
        self.epochs, self.batch_size = whole("epochs", epochs, 0), whole("batch_size", batch_size)
        self.callbacks = [callbacks] if isinstance(callbacks, Callback) else list(callbacks or ())
        for callback in self.callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(
                    f"callbacks holds {callback!r}; expected pyconv.callbacks.Callback objects."
                )
        split = number("validation_split", validation_split, 0, 1)
        training, validation = _parts(model, as_dataset(model, x, y), split, validation_data)
        names = model.class_names or training.class_names
        self.training = samples_of(model, training, names, class_weight)
        self.validation = None if validation is None else samples_of(model, validation, names)
        with model.lock:
            model.trainer.state_for(model)
            adapt_normalizations(model, self.training.images, self.training.rows)
            model.class_names, model.input_range = names and list(names), self.training.span

    def _tell(self, hook: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments)

    def steps(self) -> Generator[Progress, None, None]:
        """Trains one batch for each record that is asked for."""
        model = self.model
        model.stop_training = False
        for callback in self.callbacks:
            callback.model = model
        self._tell("on_train_begin", {})
        logs: Logs = {}
        for epoch in range(self.epochs):
            if model.stop_training:
                break
            self._tell("on_epoch_begin", epoch, {})
            for progress in self._epoch(epoch):
                logs = progress.logs
                yield progress
        self._tell("on_train_end", logs)

    def _epoch(self, epoch: int) -> Generator[Progress, None, None]:
        model, (images, rows, objective, _) = self.model, self.training
        if self.shuffle:
            rows = np.random.default_rng([model.seed, 1, model.epoch]).permutation(rows)
        batches = ceil_div(len(rows), self.batch_size)
        loss_sum = right_sum = terms_sum = 0.0
        for index in range(batches):
            self._tell("on_train_batch_begin", index, {})
            chosen = rows[index * self.batch_size : (index + 1) * self.batch_size]
            terms = objective.terms(chosen)
            batch = Batch(images, objective.targets, chosen)
            loss, right = model.trainer.step(model, batch, objective.criterion, terms)
            loss_sum, right_sum, terms_sum = (
                loss_sum + loss * terms,
                right_sum + right,
                terms_sum + terms,
            )
            logs = {"loss": loss_sum / max(1, terms_sum)}
            accuracy = None
            if objective.has_accuracy:
                accuracy, logs["accuracy"] = right / max(1, terms), right_sum / max(1, terms_sum)
            self._tell("on_train_batch_end", index, logs)
            ends = index + 1 == batches or model.stop_training
            if ends:
                self._end_epoch(epoch, logs)
            place = (epoch + 1, self.epochs, index + 1, batches, len(chosen))
            yield Progress(model.step, *place, loss, accuracy, logs, ends)
            if ends:
                return

    def _end_epoch(self, epoch: int, logs: Logs) -> None:
        model = self.model
        if self.validation is not None:
            scores = evaluate(model, self.validation, None).logs()
            logs.update({f"val_{key}": value for key, value in scores.items()})
        model.history.record(logs)
        self._tell("on_epoch_end", epoch, logs)
