"""What training adds to a model's weights: gradients, the optimizer's slots and the step counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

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
    global_clipnorm: float | None = None
    nesterov: bool = False

    def shares_slots_with(self, other: "UpdateRule") -> bool:
        """Whether the slots of one can go on under the other."""
        return self[:3] == other[:3]


class Counts(NamedTuple):
    """Updates so far: in the model's life, under its schedule, and as the slots have seen them."""

    step: int = 0
    schedule_step: int = 0
    optimizer_step: int = 0


class TrainingState:
    """The state for one set of trainable weights and one optimizer.

    All that a step measures lies in the flat `measured`, so that one sum over processes combines
    it: a fault flag, the loss, the right answers and the gradients. The kernels advance
    `counters`, which holds the `Counts`, in the run that changes the weights.
    """

    def __init__(self, weights: Sequence[Weight], rule: UpdateRule, counts: Counts) -> None:
        self.weights, self.rule = list(weights), rule
        self.counters = np.array(counts, np.int64)
        sizes = [round_up(weight.size, LINE) for weight in weights]
        self.measured = zeros(2 * LINE + sum(sizes))
        self.fault, self.totals = self.measured[:1], self.measured[LINE : LINE + 2]
        self.gradients: dict[Weight, Floats] = {}
        start = 2 * LINE
        self.all_gradients = self.measured[start:]  # with zeros between them
        for weight, size in zip(weights, sizes, strict=True):
            self.gradients[weight] = self.measured[start : start + weight.size]
            start += size
        self.first = self._slots() if rule.has_first else {}
        self.second = self._slots() if rule.has_second else {}

    def _slots(self) -> dict[Weight, Floats]:
        return {weight: zeros(weight.size) for weight in self.weights}

    @property
    def counts(self) -> Counts:
        """Where training stands."""
        return Counts(*self.counters.tolist())

    def set_counts(self, **counts: int) -> None:
        """Changes some of the `Counts`."""
        self.counters[:] = self.counts._replace(**counts)

    def slots(self) -> list[Floats]:
        """The optimizer's arrays, flat: the first slot of each weight, then the second."""
        return [*self.first.values(), *self.second.values()]

    def __getstate__(self) -> tuple[Any, ...]:
        return self.weights, self.rule, self.counts, self.slots()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *arguments, slots = state
        TrainingState.__init__(self, *arguments)
        for slot, values in zip(self.slots(), slots, strict=True):
            slot[...] = values
