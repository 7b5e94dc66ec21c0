"""One model training on one data set, a batch at a time."""

import time
from collections.abc import Iterator

from pyconv import DivergenceError, Model, Progress, optimizers, transfer
from pyconv.core.head import task_of

from . import fit_log
from .config import RunConfig
from .curve import Curve
from .design import Design
from .snapshots import Snapshots

# Adam's steps are bounded, so its loss can explode and still never reach infinity.
_EXPLOSION = 50
_REMEDY = "Click the curve to go back to an earlier step, or reset, and use a lower learning rate."
_NO_DATA = "Data > Open for this model gives it your own images."


class TrainingRun:
    """Making one is slow, so it happens in a job. After that only the worker calls `advance`.

    The app's thread sets `playing`, `target` and `learning_rate`, and reads the rest.
    """

    def __init__(
        self,
        config: RunConfig,
        model: Model,
        name: str,
        *,
        learning_rate: float | None = None,
        parent: "TrainingRun | None" = None,
        from_start: bool = True,
        past: tuple[fit_log.FitCall, ...] = (),
    ) -> None:
        """With a `parent`, `model` is a copy of one of its snapshots, and they share a past."""
        self.config, self.model = config, model
        self.from_start = from_start  # it began at config.initial_model(), and has no `past`
        self.design = Design.of(model)
        self.step = self.target = self.saved_step = model.step
        self.playing = False
        self.training = False  # a batch is in hand
        self.progress: Progress | None = None
        self.images_per_second = 0.0
        self.training_error: str | None = None  # why this model cannot train on this data
        self._steps: Iterator[Progress] | None = None
        self._first_loss: float | None = None
        self._exploded = False
        self._meter = (0.0, 0)
        self.needs_head = False  # it is a file's model, whose outputs are not the data's
        compiled, data = None, config.data
        try:
            if from_start and config.network.path:
                self.needs_head = bool(data.source) and not transfer.head_fits(model, data.train)
            wanted = config.settings.optimizer
            if wanted and wanted != type(model.optimizer).__name__:
                model.compile(getattr(optimizers, wanted)(), model.loss)
                compiled = wanted
            self._steps = None if self.needs_head else self._start()
        except ValueError as error:
            reason = _NO_DATA if config.network.path and not data.source else error
            self.training_error = f"This network cannot train on {data.name}. {reason}"
        if self.needs_head:
            known = "not" if model.class_names else "unnamed, so they may not be"
            self.training_error = (
                f"The outputs of {config.network.name} are {known} those that {data.name} needs. "
                "Training gives it a new last layer."
            )
        self.task = task_of(model)
        self.optimizer = type(model.optimizer).__name__
        self._rate = model.learning_rate
        self.learning_rate: float = learning_rate or self._rate
        fixed = () if callable(model.optimizer.learning_rate) else ((self.step, self._rate),)
        self.fit_calls = (*past, fit_log.FitCall(config, self.step, compiled, fixed))
        if parent is None:
            self.curve = Curve(name, self.step, self._rate)
            self.snapshots = Snapshots(model)
        else:
            self.curve = parent.curve.until(self.step, name)
            self.snapshots = Snapshots(model, parent.snapshots.until(self.step))

    @property
    def wants_step(self) -> bool:
        """Whether a batch is due."""
        return self.playing or self.step < self.target

    @property
    def seconds_left(self) -> float | None:
        """The time to the last planned epoch's end, at the present speed."""
        progress = self.progress
        if progress is None or not self.playing or not self.images_per_second:
            return None
        batches = (progress.epochs - progress.epoch + 1) * progress.batches - progress.batch
        return batches * self.config.settings.batch_size / self.images_per_second

    def pause(self) -> None:
        """Stop after the batch in hand."""
        self.playing, self.target = False, 0
        self._meter = (0.0, 0)

    def advance(self) -> str | None:
        """Train one batch. If that goes wrong, pause and return what to tell the user."""
        if self._steps is None:
            self.fit_calls = (
                *fit_log.until(self.fit_calls, self.step),
                fit_log.FitCall(self.config, self.step),
            )
        if (rate := self.learning_rate) != self._rate:
            self.fit_calls = (*self.fit_calls[:-1], self.fit_calls[-1].with_rate(self.step, rate))
            self.model.optimizer.learning_rate = self._rate = rate
            earlier = tuple(change for change in self.curve.rates if change[0] < self.step)
            self.curve.rates = (*earlier, (self.step, rate))
        try:
            self._steps = self._steps or self._start()
            progress = next(self._steps)
        except (DivergenceError, ValueError, MemoryError) as error:
            self._steps = None
            self.pause()
            if isinstance(error, DivergenceError):
                return (
                    f"Training diverged at step {self.step + 1}: the numbers overflowed. {_REMEDY}"
                )
            return self.training_error or str(error)
        self.curve.add(progress)
        self.snapshots.offer(self.model)
        self._measure(progress.samples)
        if progress.ends_epoch and progress.epoch == progress.epochs:
            next(self._steps, None)  # lets the library finish its run
            self._steps = None
            self.pause()
        self.progress, self.step = progress, progress.step
        return self._explosion(progress)

    def _start(self) -> Iterator[Progress]:
        settings, data = self.config.settings, self.config.data
        return self.model.fit_steps(settings.training_set(data), **settings.fit_arguments(data))

    def _measure(self, samples: int) -> None:
        now = time.perf_counter()
        since, count = self._meter
        if not since or not self.playing:
            self._meter = (now if self.playing else 0.0, 0)
        elif now - since < 1:
            self._meter = (since, count + samples)
        else:
            self.images_per_second = (count + samples) / (now - since)
            self._meter = (now, 0)

    def _explosion(self, progress: Progress) -> str | None:
        if self._first_loss is None:
            self._first_loss = max(progress.loss, 1.0)
        if progress.loss < self._first_loss:
            self._exploded = False
        if self._exploded or progress.loss < _EXPLOSION * self._first_loss:
            return None
        self._exploded = True
        self.pause()
        return f"Training diverged at step {self.step}: the loss is {progress.loss:.3g}. {_REMEDY}"
