"""The calls of `fit` that led to a model, from which a script can make it again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .run import Plan


@dataclass(frozen=True)
class Leg:
    """One call of `fit_steps`, from step `start` to step `end`.

    `compiled` names an optimizer that was started afresh for it, and `rates` holds each
    (step, learning rate) that was set.
    """

    plan: Plan
    start: int
    compiled: str | None = None
    rates: tuple[tuple[int, float], ...] = ()
    end: int | None = None  # None while it goes on

    def with_rate(self, step: int, rate: float) -> Leg:
        """The leg with one more change of the learning rate."""
        return replace(self, rates=(*(each for each in self.rates if each[0] < step), (step, rate)))


def until(legs: tuple[Leg, ...], step: int) -> tuple[Leg, ...]:
    """The legs as they were on reaching `step`, the last one closed."""
    while legs[-1].start > step:
        legs = legs[:-1]
    last = legs[-1]
    return (*legs[:-1], replace(last, end=step))
