"""Hooks into `fit`."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from .arguments import choice, flag, number, whole
from .engine.storage import Floats

if TYPE_CHECKING:
    from .model import Model

Logs = dict[str, float]


class Callback:
    """Override any of these hooks. Epochs and batches count from 0 in each `fit`, as in Keras.

    `self.model` is the model in training; set its `stop_training` to end the run.
    """

    model: Model

    def on_train_begin(self, logs: Logs) -> None:
        """Before the first step."""

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        """Before each epoch."""

    def on_train_batch_begin(self, batch: int, logs: Logs) -> None:
        """Before each step."""

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        """After each step, with the epoch's running means."""

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """After each epoch and its validation."""

    def on_train_end(self, logs: Logs) -> None:
        """After the last epoch, with its logs."""


@dataclass
class Monitor(Callback):
    """A callback that follows one score. With mode "auto", a loss should fall and others rise."""

    monitor: str = "val_loss"
    _: KW_ONLY
    min_delta: float = 0.0
    mode: str = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.monitor, str):
            raise TypeError(f"monitor is {self.monitor!r}; expected a key such as 'val_loss'.")
        number("min_delta", self.min_delta, 0)
        choice("mode", self.mode, ("auto", "min", "max"))
        falls = self.mode == "min" or (self.mode == "auto" and self.monitor.endswith("loss"))
        self._sign = -1 if falls else 1
        self.on_train_begin({})

    def on_train_begin(self, logs: Logs) -> None:
        self.best, self.wait = -self._sign * math.inf, 0

    def improved(self, logs: Logs) -> bool:
        """Whether this epoch is the best so far; counts the epochs since one was in `wait`."""
        if self.monitor not in logs:
            raise ValueError(
                f"{type(self).__name__} monitors {self.monitor!r}, but the logs have only "
                f"{', '.join(logs)}. Monitor one of those, or give fit some validation data."
            )
        better = self._sign * (logs[self.monitor] - self.best) > self.min_delta
        self.best, self.wait = (logs[self.monitor], 0) if better else (self.best, self.wait + 1)
        return better


@dataclass(kw_only=True)
class EarlyStopping(Monitor):
    """Stops after `patience` epochs without improvement, and goes back to the best weights."""

    patience: int = 0
    restore_best_weights: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("patience", self.patience, 0)
        flag("restore_best_weights", self.restore_best_weights)

    def on_train_begin(self, logs: Logs) -> None:
        super().on_train_begin(logs)
        self.best_epoch = self.stopped_epoch = 0
        self.best_weights: list[Floats] | None = None

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.improved(logs):
            self.best_epoch = epoch
            self.best_weights = self.model.get_weights() if self.restore_best_weights else None
        elif self.wait >= self.patience:
            self.stopped_epoch, self.model.stop_training = epoch, True

    def on_train_end(self, logs: Logs) -> None:
        if self.best_weights is not None and self.wait:
            self.model.set_weights(self.best_weights)


@dataclass(kw_only=True)
class ReduceLROnPlateau(Monitor):
    """Multiplies the learning rate by `factor` after `patience` epochs without improvement."""

    factor: float = 0.1
    patience: int = 10
    min_delta: float = 1e-4
    cooldown: int = 0
    min_lr: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        number("factor", self.factor, 0, 1)
        whole("patience", self.patience, 0)
        whole("cooldown", self.cooldown, 0)
        number("min_lr", self.min_lr, 0)

    def on_train_begin(self, logs: Logs) -> None:
        super().on_train_begin(logs)
        self._cooling = 0

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        if callable(self.model.optimizer.learning_rate):
            raise TypeError(
                "ReduceLROnPlateau needs a number as the learning rate, not a schedule."
            )

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        optimizer = self.model.optimizer
        logs["learning_rate"] = rate = optimizer.rate_at(0)
        if self._cooling:
            self._cooling, self.wait = self._cooling - 1, 0
        improved = self.improved(logs)
        if not improved and not self._cooling and self.wait >= self.patience and rate > self.min_lr:
            optimizer.learning_rate = max(rate * self.factor, self.min_lr)
            self._cooling, self.wait = self.cooldown, 0
