"""The training loop: one generator of progress records, which `fit` and the app both drain."""

from __future__ import annotations

import zlib
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..callbacks import Callback, Logs
from ..data import Augment, Dataset
from ..engine.shapes import ceil_div
from ..engine.storage import Floats
from ..inference.input_checks import check_depth, warn_of_scale
from ..support.validation import check_bool, check_float, check_int
from .distributed import team_of
from .evaluation import evaluate
from .feed import Feed
from .objective import check_metrics
from .samples import (
    as_dataset,
    cropping,
    given_validation,
    parts_of,
    recipe_after,
    samples_of,
    scored_samples,
)
from .trainer import Outcome, adapt_normalizations

if TYPE_CHECKING:
    from ..models.model import Model

_STOP_VOTES = 1  # a spare place in a step's measurements, after the fault flag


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


def _callbacks(given: Iterable[Callback] | None, rank: int) -> list[Callback]:
    callbacks = [given] if isinstance(given, Callback) else list(given or ())
    for callback in callbacks:
        if not isinstance(callback, Callback):
            raise TypeError(
                f"callbacks holds {callback!r}; expected pyconv.callbacks.Callback objects."
            )
    return [each for each in callbacks if rank == 0 or not each.writes_files]


def _parts(model: Model, data: Dataset, split: float, given: Any) -> tuple[Dataset, Dataset | None]:
    if given is None:
        return parts_of(model.trained_keys, data, split)
    if split:
        raise ValueError("Both validation_data and validation_split were given. Choose one.")
    return data, given_validation(model, given)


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
        steps_per_epoch: int | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        callbacks: Iterable[Callback] | None = None,
        class_weight: Any = None,
        augment: Augment | None = None,
        shuffle: bool = True,
        comm: Any = None,
    ) -> None:
        self.model, self.team = model, team_of(comm)
        with self.team.preparing():
            self.epochs, batch_size = (
                check_int("epochs", epochs, 0),
                check_int("batch_size", batch_size),
            )
            self.callbacks = _callbacks(callbacks, self.team.rank)
            shuffle = check_bool("shuffle", shuffle)
            split = check_float("validation_split", validation_split, 0, 1)
            training, validation = _parts(model, as_dataset(model, x, y), split, validation_data)
            check_depth(training, model.recipe)
            augment, crop = cropping(model, training, augment)
            names = model.class_names or training.class_names
            samples = samples_of(model, training, names, class_weight, crop)
            warn_of_scale(np.array(samples.span), model.input_range, stacklevel=4)
            self.validation, recipe = None, recipe_after(model, training, samples.span)
            if validation is not None:
                check_depth(validation, recipe)
                self.validation = scored_samples(model, validation, names, crop)
                warn_of_scale(np.array(self.validation.span), samples.span, stacklevel=4)
            check_metrics(model, model.metrics, model.loss)
            epoch_size = len(training)
            if steps_per_epoch is not None:
                epoch_size = check_int("steps_per_epoch", steps_per_epoch) * batch_size
            self.feed = Feed(samples, batch_size, epoch_size, shuffle, augment)
            model.trainer.state_for(model)
        if self.team.size > 1:
            self._check_agreement()
        with self.team.working(), model.lock:
            adapt_normalizations(model, samples.images, samples.rows, crop)
            self.training, model.recipe = training, recipe
            model.class_names, model.input_range = names, samples.span
            self.team.follow_first(model)

    def _check_agreement(self) -> None:
        samples, *settings = self.feed
        mine = {
            "layers": [w.value.shape for w in self.model.trainer.state_for(self.model).weights],
            "optimizer": self.model.optimizer.rule(),
            "data": (
                samples.span,
                zlib.crc32(samples.rows.data),
                zlib.crc32(samples.objective.targets.data),
            ),
            "validation data": self.validation and len(self.validation.rows),
            "epochs": self.epochs,
            "batches": settings,
        }
        first, *others = self.team.gather(mine)
        for rank, theirs in enumerate(others, 1):
            if differing := [name for name in first if first[name] != theirs[name]]:
                raise ValueError(
                    f"Ranks 0 and {rank} differ in their {differing[0]}. Make the same call on "
                    "every rank, with all the data: fit gives each its share of every batch."
                )

    def _tell(self, hook: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments)

    def steps(self) -> Generator[Progress, None, None]:
        """Trains one batch for each record that is asked for."""
        model = self.model
        model.stop_training = False
        for callback in self.callbacks:
            callback.model = model
        with self.team.working():
            self._tell("on_train_begin", {})
            logs: Logs = {}
            for epoch in range(self.epochs):
                if self._agree_to_stop():
                    break
                if epoch == 0:
                    keys = np.sort(np.concatenate([model.trained_keys, self.training.keys()]))
                    model.trained_keys = keys[np.r_[True, keys[1:] != keys[:-1]]]
                self._tell("on_epoch_begin", epoch, {})
                logs = yield from self._epoch(epoch)
            self._tell("on_train_end", logs)
            self.team.follow_first(model)

    def _agree_to_stop(self) -> bool:
        """Whether any rank's callbacks want to stop. Rank 0's also set the learning rate."""
        optimizer = self.model.optimizer
        rate = None if callable(optimizer.learning_rate) else optimizer.learning_rate
        wishes = self.team.gather((self.model.stop_training, rate))
        if self.team.rank and wishes[0][1] is not None:
            optimizer.learning_rate = wishes[0][1]
        return any(stop for stop, _ in wishes)

    def _shared_step(self, rows: NDArray[np.int64]) -> tuple[Outcome, int, bool]:
        """Trains on this rank's share. Also returns the terms, and whether any rank would stop."""
        model, team, stop = self.model, self.team, False
        mine = team.shard(len(rows))
        share = len(rows[mine]) / len(rows)
        # A rank with no sample still has to update, so it measures a stand-in and discards that.
        batch, terms = self.feed.batch(rows, model.seed, model.step, mine if share else slice(1))

        def combine(measured: Floats) -> None:
            nonlocal stop
            if not share:
                measured.fill(0)
            measured[_STOP_VOTES] = model.stop_training
            team.add_up(measured)
            stop = bool(measured[_STOP_VOTES])

        criterion = self.feed.samples.objective.criterion
        outcome = model.trainer.step(
            model, batch, criterion, terms, share=share, combine=combine, rank=team.rank
        )
        return outcome, terms, stop

    def _epoch(self, epoch: int) -> Generator[Progress, None, Logs]:
        model, feed, alone = self.model, self.feed, self.team.size == 1
        criterion, _, has_accuracy, _ = feed.samples.objective
        batches = ceil_div(feed.epoch_size, feed.batch_size)
        loss_sum = right_sum = terms_sum = 0.0
        for index, rows in enumerate(feed.rows_of(model.seed, model.epoch)):
            if self.callbacks:
                self._tell("on_train_batch_begin", index, {})
            if alone:
                batch, terms = feed.batch(rows, model.seed, model.step)
                loss, right = model.trainer.step(model, batch, criterion, terms)
            else:
                (loss, right), terms, stop = self._shared_step(rows)
            loss_sum += loss * terms
            right_sum += right
            terms_sum += terms
            logs = {"loss": loss_sum / (terms_sum or 1)}
            accuracy = None
            if has_accuracy:
                accuracy, logs["accuracy"] = right / (terms or 1), right_sum / (terms_sum or 1)
            if self.callbacks:
                self._tell("on_train_batch_end", index, logs)
            ends = index + 1 == batches or (model.stop_training if alone else stop)
            if ends:
                self._end_epoch(epoch, logs)
            place = (epoch + 1, self.epochs, index + 1, batches, len(rows))
            yield Progress(model.step, *place, loss, accuracy, logs, ends)
            if ends:
                break
        return logs

    def _end_epoch(self, epoch: int, logs: Logs) -> None:
        model = self.model
        if self.validation is not None:
            scores = evaluate(model, self.validation, None, team=self.team).logs()
            logs.update({f"val_{key}": value for key, value in scores.items()})
        model.history.record(logs)
        self._tell("on_epoch_end", epoch, logs)
