"""What training adds to a model's weights: gradients and the optimizer's slots."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .shapes import round_up
from .storage import LINE, Floats, Weight, zeros


class UpdateRule(NamedTuple):
    """An optimizer as the kernels see it; optimizer.cpp says what each field means to each."""

    kernel: str
    has_first: bool
    has_second: bool
    first_decay: float = 0.0
    second_decay: float = 0.0
    epsilon: float = 0.0
    weight_decay: float = 0.0
    nesterov: bool = False


class TrainingState:
    """The state for one set of trainable weights and one optimizer.

    All that a step measures lies in the flat `measured`, so that one sum over processes combines
    it: a fault flag, the loss, the right answers, the gradients and the batch statistics.
    """

    def __init__(self, weights: Sequence[Weight], rule: UpdateRule) -> None:
        self.weights, self.rule = list(weights), rule
        self.learned = [weight for weight in weights if weight.learned]
        self.updates = 0
        sizes = [round_up(weight.value.size, LINE) for weight in weights]
        self.measured = zeros(2 * LINE + sum(sizes))
        self.fault, self.totals = self.measured[:1], self.measured[LINE : LINE + 2]
        self.measurement: dict[Weight, Floats] = {}  # a gradient, or a statistic of the batch
        start = 2 * LINE
        for weight, size in zip(weights, sizes, strict=True):
            self.measurement[weight] = self.measured[start : start + weight.value.size]
            start += size
        self.first = self._slots() if rule.has_first else {}
        self.second = self._slots() if rule.has_second else {}

    def _slots(self) -> dict[Weight, Floats]:
        return {weight: zeros(weight.value.size) for weight in self.learned}

    def slots(self) -> list[Floats]:
        """The optimizer's arrays, flat: the first slot of each weight, then the second."""
        return [*self.first.values(), *self.second.values()]

    def __getstate__(self) -> tuple[Any, ...]:
        return self.weights, self.rule, self.updates, self.slots()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        weights, rule, updates, slots = state
        TrainingState.__init__(self, weights, rule)
        self.updates = updates
        for slot, values in zip(self.slots(), slots, strict=True):
            slot[...] = values
