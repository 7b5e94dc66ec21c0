"""Copies of a model along its run, to look back at and to fork from."""

import copy

from pyconv import Model

_MAX_COUNT = 32
_BUDGET = 256 << 20  # bytes
_BYTES_PER_PARAMETER = 12  # the weight and Adam's two moments


def copy_of(model: Model, *, to_train: bool = True) -> Model:
    """An independent model, taken between two of its training steps.

    The optimizer's state is three times the weights, and is left out if it is unused or still zero.
    """
    with model.lock:
        needed = to_train and model.schedule_step
        return copy.deepcopy(model) if needed else model.copy_without_optimizer_state()


def footprint(model: Model) -> int:
    """About how many bytes a copy of the model takes once it has trained."""
    return _BYTES_PER_PARAMETER * model.count_params()


class Snapshots:
    """The first step, and evenly spaced later ones that thin out as the run grows.

    `models` maps steps to models. Never train or run one: work on a copy of it.
    """

    def __init__(self, model: Model, earlier: dict[int, Model] | None = None) -> None:
        self.models = earlier or {model.step: copy_of(model)}
        self._max_count = min(_MAX_COUNT, _BUDGET // max(footprint(model), 1))
        self._first = min(self.models)
        self._every = 2

    def offer(self, model: Model) -> None:
        """Keep a copy of the model if its step is due."""
        if self._max_count < 2 or not self._due(model.step):
            return
        models = {**self.models, model.step: copy_of(model)}
        while len(models) > self._max_count:
            self._every *= 2
            models = {step: kept for step, kept in models.items() if self._due(step)}
        self.models = models

    def until(self, step: int) -> dict[int, Model]:
        """The snapshots up to and including `step`."""
        return {at: model for at, model in self.models.items() if at <= step}

    def keep_first(self) -> None:
        """Free all but the first snapshot."""
        self.models = self.until(self._first)

    def _due(self, step: int) -> bool:
        since = step - self._first
        # Most of the learning happens early, so powers of four stay when their neighbours go.
        early = since in (4, 16, 64) and self._max_count > 8
        return early or since % self._every == 0
