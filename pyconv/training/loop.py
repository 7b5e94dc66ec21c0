"""The training loop: one generator of progress records, which `fit` and the app both drain."""

import zlib
from collections.abc import Generator
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ..callbacks.base import ModelInTraining
from ..core.history import Logs
from ..core.trainable import TrainableNetwork
from ..engine.storage import Floats
from ..inference.input_checks import check_depth, check_scale
from ..optimizers import UnsavedSchedule
from .adaptation import adapt_normalizations
from .distributed import team_of
from .evaluation import evaluate
from .feed import feed_for
from .objective import check_metrics
from .options import FitOptions
from .samples import (
    as_dataset,
    fit_parts,
    recipe_after,
    scored_samples,
    training_samples,
)
from .step import Outcome, Share, train_step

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
    note: str = ""  # in a run's first record: what is left out of the validation scores


class Fit:
    """One call of `fit`. Making it checks all the arguments and the data; `steps` trains."""

    def __init__(self, model: TrainableNetwork, x: Any, y: Any, given: dict[str, Any]) -> None:
        self.model, self.team = model, team_of(given.get("comm"))
        with self.team.preparing():
            options = FitOptions.of(given)
            self.epochs, first = options.epochs, self.team.rank == 0
            self.callbacks = [
                each for each in options.callbacks or () if first or not each.writes_files
            ]
            training, validation, self.note = fit_parts(
                model, as_dataset(model, x, y), options.validation_split, options.validation_data
            )
            check_depth(training, model.recipe)
            names, augment = model.class_names or training.class_names, options.augment
            crop = augment.output_shape(training.image_shape) if augment and augment.crop else None
            samples = training_samples(model, training, names, options.class_weight, crop)
            check_scale(samples.images, model.input_range)
            self.validation, recipe = None, recipe_after(model, training, samples.span)
            if validation is not None:
                check_depth(validation, recipe)
                self.validation = scored_samples(model, validation, names, crop)
                check_scale(self.validation.images, samples.span, validating=True)
            check_metrics(model, model.metrics, model.loss)
            self.feed = feed_for(samples, options)
            if isinstance(schedule := model.optimizer.learning_rate, UnsavedSchedule):
                schedule(model.schedule_step)  # which says how to give the function again
            with model.lock:
                model.training_state()
        if self.team.size > 1:
            self._check_agreement()
        with self.team.working(), model.lock:
            adapt_normalizations(model, samples.pieces, self.feed.plain_images)
            self.training = training
            model.class_names, model.recipe, model.input_range = names, recipe, samples.span
            self.team.follow_first(model)

    def _check_agreement(self) -> None:
        samples, *settings, _ = self.feed
        weights = samples.objective.weights
        mine = {
            "layers": [
                (type(node.layer).__name__, node.dims, node.layer.trainable)
                for node in self.model.nodes
            ],
            "optimizer": self.model.optimizer.rule(),
            "data": (
                samples.span,
                zlib.crc32(samples.rows.data),
                zlib.crc32(samples.objective.targets.data),
            ),
            "sample weights": None if weights is None else zlib.crc32(weights.data),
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
        model, batches = self.model, self.feed.batches
        model.stop_training = False
        for callback in self.callbacks:
            callback.model = cast(ModelInTraining, model)
        with self.team.working():
            self._tell("on_train_begin", {})
            logs: Logs = {}
            for epoch in range(self.epochs):
                if self._agree_to_stop():
                    break
                if epoch == 0:
                    model.renew_schedule(self.epochs * batches, (self.epochs - 1) * batches)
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

        def gather(local: Floats, gathered: Floats) -> None:
            team.gather_arrays(local if share else np.zeros_like(local), gathered)

        def add_up(measured: Floats) -> None:
            nonlocal stop
            if not share:
                measured.fill(0)
            measured[_STOP_VOTES] = model.stop_training
            team.add_up(measured)
            stop = bool(measured[_STOP_VOTES])

        criterion = self.feed.samples.objective.criterion
        part = Share(share, mine.start, team.size, gather, add_up)
        outcome = train_step(model, batch, criterion, terms, share=part)
        return outcome, terms, stop

    def _epoch(self, epoch: int) -> Generator[Progress, None, Logs]:
        model, feed, alone = self.model, self.feed, self.team.size == 1
        criterion, _, has_accuracy, *_ = feed.samples.objective
        batches = feed.batches
        loss_sum = right_sum = terms_sum = 0.0
        for index, rows in enumerate(feed.rows_of(model.seed, model.epoch)):
            if self.callbacks:
                self._tell("on_train_batch_begin", index, {})
            if alone:
                batch, terms = feed.batch(rows, model.seed, model.step)
                loss, right = train_step(model, batch, criterion, terms)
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
            yield Progress(model.step, *place, loss, accuracy, logs, ends, self.note)
            self.note = ""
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
