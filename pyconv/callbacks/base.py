"""What all callbacks share."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Protocol

from ..core.history import History, Logs
from ..engine.storage import Floats
from ..optimizers import Optimizer
from ..support.validation import check_choice, check_float

_HOOK = re.compile("on_(train|test|predict|epoch|batch)_")


class ModelInTraining(Protocol):
    """A `pyconv.Model`. These are the members that the built-in callbacks use."""

    epoch: int
    history: History
    optimizer: Optimizer
    stop_training: bool

    def get_weights(self) -> list[Floats]: ...
    def set_weights(self, arrays: Sequence[Floats]) -> None: ...
    def save(self, path: str | os.PathLike[str]) -> None: ...
    def __getattr__(self, name: str) -> Any: ...


class Callback:
    """Override any of these hooks. Epochs and batches count from 0 in each `fit`, as in Keras.

    `self.model` is the model in training; set its `stop_training` to end the run.
    """

    model: ModelInTraining
    writes_files: ClassVar[bool] = False  # if so, only the first MPI rank runs it

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        hooks = list(filter(_HOOK.match, vars(Callback)))
        for name in filter(_HOOK.match, vars(cls)):
            if name not in hooks:
                raise TypeError(
                    f"{cls.__name__} has {name}, which fit would never call. "
                    f"The hooks are {', '.join(hooks)}."
                )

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
    """A callback that follows one score. With mode "auto", only losses and errors should fall."""

    monitor: str = "val_loss"
    _: KW_ONLY
    min_delta: float = 0.0
    mode: str = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.monitor, str):
            raise TypeError(f"monitor is {self.monitor!r}; expected a key such as 'val_loss'.")
        check_float("min_delta", self.min_delta, 0)
        check_choice("mode", self.mode, ("auto", "min", "max"))
        is_error = self.monitor.endswith(("loss", "mae"))
        falls = self.mode == "min" or (self.mode == "auto" and is_error)
        self._sign = -1 if falls else 1
        self.reset()

    def on_train_begin(self, logs: Logs) -> None:
        self.reset()

    def reset(self) -> None:
        """Forgets the epochs that it has seen."""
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
