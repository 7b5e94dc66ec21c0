"""Callbacks that change the course of a run."""

from dataclasses import dataclass

from ..core.history import Logs
from ..engine.storage import Floats
from ..support.validation import check_bool, check_float, check_int
from .base import Monitor


@dataclass(kw_only=True)
class EarlyStopping(Monitor):
    """Stops after `patience` epochs without improvement, and goes back to the best weights."""

    patience: int = 0
    restore_best_weights: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("patience", self.patience, 0)
        check_bool("restore_best_weights", self.restore_best_weights)

    def reset(self) -> None:
        super().reset()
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
        check_float("factor", self.factor, 0, 1)
        check_int("patience", self.patience, 0)
        check_int("cooldown", self.cooldown, 0)
        check_float("min_lr", self.min_lr, 0)

    def reset(self) -> None:
        super().reset()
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
