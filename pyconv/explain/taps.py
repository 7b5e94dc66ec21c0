"""Which of a layer's inputs one output value reads, and with what weights."""

from collections import defaultdict
from itertools import accumulate, product

import numpy as np

from ..core.lowering import Lowered
from ..engine.steps import Activation, Step, Taps, ancestors
from ..engine.steps.base import TapRule, ValuesOf, copied

Place = tuple[int, int, int]


def rule_of(lowered: Lowered, values_of: ValuesOf) -> TapRule:
    """The rule for a layer's values before its activation, over its inputs side by side."""
    last = lowered.before_activation
    if last is lowered.inputs[0]:
        return copied
    if last.inputs == lowered.inputs:
        return last.taps(values_of)
    return _Composed(lowered, values_of)


class _Composed:
    """The one weighted sum that several linear steps amount to."""

    def __init__(self, lowered: Lowered, values_of: ValuesOf) -> None:
        self._last, self._name = lowered.before_activation, lowered.output.names[0]
        widths = (x.plane.channels for x in lowered.inputs)
        self._first_channel = dict(zip(lowered.inputs, accumulate(widths, initial=0), strict=False))
        steps = [step for step in ancestors([self._last]) if step not in self._first_channel]
        if any(isinstance(step, Activation) for step in steps):
            raise self._not_linear()
        self._rules = {step: step.taps(values_of) for step in reversed(steps)}

    def _not_linear(self) -> ValueError:
        return ValueError(
            f"Layer {self._name} has an activation or a maximum among its steps, so no one sum "
            "makes its values. Split it into layers to see the sum of each."
        )

    def __call__(self, row: int, column: int, channel: int) -> Taps:
        terms: dict[Step, dict[Place, float]] = defaultdict(lambda: defaultdict(float))
        terms[self._last][row, column, channel], bias = 1.0, 0.0
        for step, rule in self._rules.items():
            for place, factor in terms.pop(step, {}).items():
                taps = rule(*place)
                bias += factor * taps.bias
                for x, source, weight in self._terms(step, taps):
                    terms[x][source] += factor * weight
        weights = {
            (r, c, k + self._first_channel[x]): weight
            for x, found in terms.items()
            for (r, c, k), weight in found.items()
        } or {(-1, -1, 0): 0.0}
        rows, columns, channels = (sorted(set(each)) for each in zip(*weights, strict=True))
        kernel = [weights.get(place, 0.0) for place in product(rows, columns, channels)]
        shape = len(rows), len(columns), len(channels)
        return Taps("sum", rows, columns, channels, np.reshape(kernel, shape), bias)

    def _terms(self, step: Step, taps: Taps) -> list[tuple[Step, Place, float]]:
        """Each tap's input, place and weight. Only the layer's own input keeps its padding."""
        if taps.operation == "max":
            raise self._not_linear()
        height, width, _ = step.inputs[0].plane
        owners = [(x, k) for x in step.inputs for k in range(x.plane.channels)]
        axes = [np.ravel(each).tolist() for each in (taps.rows, taps.columns, taps.channels)]
        weights = np.broadcast_to(taps.weights, tuple(map(len, axes))).ravel().tolist()
        pads = taps.operation == "sum" and step.inputs[0] in self._first_channel
        terms = [
            (owners[k][0], (r, c, owners[k][1]), weight)
            for (r, c, k), weight in zip(product(*axes), weights, strict=True)
            if pads or (0 <= r < height and 0 <= c < width)
        ]
        count = len(terms) if taps.operation == "average" else 1
        return [(x, place, weight / count) for x, place, weight in terms]
