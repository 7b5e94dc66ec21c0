"""The calls of `fit` that led to a model, from which a script can make it again."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .config import RunConfig


@dataclass(frozen=True)
class FitCall:
    """One call of `fit_steps`, from step `start` to step `end`.

    `compiled` names an optimizer that was started afresh for it, and `rates` holds each
    (step, learning rate) that was set.
    """

    config: RunConfig
    start: int
    compiled: str | None = None
    rates: tuple[tuple[int, float], ...] = ()
    end: int | None = None  # None while it goes on

    def with_rate(self, step: int, rate: float) -> FitCall:
        """The call with one more change of the learning rate."""
        return replace(self, rates=(*(each for each in self.rates if each[0] < step), (step, rate)))


def until(fit_calls: tuple[FitCall, ...], step: int) -> tuple[FitCall, ...]:
    """The calls as they were on reaching `step`, the last one closed."""
    while fit_calls[-1].start > step:
        fit_calls = fit_calls[:-1]
    last = fit_calls[-1]
    return (*fit_calls[:-1], replace(last, end=step))
