"""Fit the factors of pyconv/engine/algorithms.py to the times of random convolutions.

Each layer is timed on one thread under every algorithm that can run it. The fit is by least
squares on log(modelled / measured), so that small layers count as much as large ones. It changes
nothing: to adopt its values, copy them into `COST_FACTORS`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

import pyconv
from pyconv import layers
from pyconv.engine import forced
from pyconv.engine.algorithms import COST_FACTORS, CostFactors, Work, candidates
from pyconv.engine.options import current_options

from ..engines.workload import Array
from ..harness.options import PYCONV, Options
from ..harness.process import BenchmarkError, Remote
from ..harness.results import Result, Row

_LAYERS, _MIN_LAYERS = 200, 2
_KERNELS = (1, 2, 3, 3, 3, 3, 3, 4, 5, 5, 6, 7, 7)
# Long enough to time, and short enough to time often.
_MULTIPLY_ADDS = (2e6, 1e9)
_MAX_FLOATS = 4e6

# The times fix only the products of the factors and the length of a cycle. So one factor is held.
_FITTED = tuple(name for name in CostFactors._fields if name != "multiply_add")
# A slight pull towards the current values keeps in place any factor that the times leave open.
_PRIOR_WEIGHT = 0.1
_MAX_ITERATIONS = 50
# A pick counts as slower only beyond the noise of timing.
_SLOWER = 1.05


class _Case(NamedTuple):
    """A convolution in its setting. With no gradient to compute, it only predicts."""

    geometry: pyconv.Geometry
    batch: int
    pooled: bool
    input_gradient: bool
    kernel_gradient: bool

    @property
    def passes(self) -> dict[str, Work]:
        """What the planner chooses an algorithm for, by the profile's name for the phase."""
        shared = Work(pooled=self.pooled, packs=self.kernel_gradient)
        passes = {"forward": shared._replace(forward=True)}
        if self.input_gradient or self.kernel_gradient:
            passes["backward"] = shared._replace(
                input_gradient=self.input_gradient, kernel_gradient=self.kernel_gradient
            )
        return passes


class _Choice(NamedTuple):
    """One pass of one case, with the nanoseconds that each algorithm took."""

    case: _Case
    work: Work
    lanes: int
    times: dict[str, float]

    def cycles(self, factors: CostFactors) -> dict[str, float]:
        """What the model expects of each algorithm."""
        found = candidates(self.case.geometry, self.case.batch, self.work, self.lanes, factors)
        return {name: found[name].cycles for name in self.times}

    def picked_time(self, factors: CostFactors) -> float:
        """The measured time of the algorithm that the model picks."""
        cycles = self.cycles(factors)
        return self.times[min(cycles, key=cycles.__getitem__)]


def cost_model(options: Options) -> Iterator[Result]:
    """Print the fitted factors beside the current ones, and how well each set chooses."""
    rng, count = Random(options.seed), options.count or _LAYERS
    if count < _MIN_LAYERS:
        raise BenchmarkError(f"--count must be at least {_MIN_LAYERS}.")
    by_layer = []
    with Remote(PYCONV) as remote:
        for number in range(1, count + 1):
            by_layer.append(remote.call(_measure, _draw_case(rng), options.rounds))
            if number % 20 == 0:
                print(f"Timed {number} of {count} layers", flush=True)
    even, odd = ([each for layer in by_layer[start::2] for each in layer] for start in (0, 1))
    yield _factor_table(even + odd)

    current = [(choice, COST_FACTORS) for choice in even + odd]
    held_out = []
    for fitted_on, judged_on in ((odd, even), (even, odd)):
        factors = _fit(fitted_on)
        held_out += [(choice, factors) for choice in judged_on]
    scores = {"current": _score(current), "fitted": _score(held_out)}
    rows = [Row(name, {key: scores[key][name] for key in scores}) for name in scores["current"]]
    notes = ["For the fitted column, each half of the layers is judged by a fit to the other half."]
    yield Result("cost-model-choices", "The cost model's choices", rows, notes=notes)


def _draw_case(rng: Random) -> _Case:
    def log_uniform(low: int, high: int) -> int:
        return round(low * math.pow(high / low, rng.random()))

    def channels(low: int) -> int:
        return 1 << rng.randint(4, 9) if rng.random() < 0.4 else log_uniform(low, 512)

    while True:
        kernel, pooled = rng.choice(_KERNELS), rng.random() < 0.3
        stride = 2 if kernel > 1 and rng.random() < 0.2 else 1
        # Even under a pool, which would drop an odd last row or column.
        out_h, out_w = (log_uniform(4, 128) // (1 + pooled) * (1 + pooled) for _ in range(2))
        in_h, in_w = ((side - 1) * stride + kernel for side in (out_h, out_w))
        g = pyconv.Geometry(
            in_h, in_w, channels(1), out_h, out_w, channels(4), kernel, kernel, stride, stride
        )
        batch = log_uniform(1, 64)
        multiply_adds = batch * g.output.size * g.patch
        floats = max(batch * g.input.size, batch * g.output.size, g.patch * g.out_c)
        if _MULTIPLY_ADDS[0] <= multiply_adds <= _MULTIPLY_ADDS[1] and floats <= _MAX_FLOATS:
            return _Case(g, batch, pooled, rng.random() < 0.6, rng.random() < 0.6)


def _measure(case: _Case, rounds: int) -> list[_Choice]:
    """Keep each algorithm's best time for each pass, over alternated rounds."""
    pyconv.set_num_threads(1)
    lanes = current_options().lanes
    names = list(candidates(case.geometry, case.batch, case.passes["forward"], lanes))
    turns = [{name: _profile(case, name) for name in names} for _ in range(rounds)]
    return [
        _Choice(case, work, lanes, {name: min(t[name][phase] for t in turns) for name in names})
        for phase, work in case.passes.items()
    ]


def _profile(case: _Case, algorithm: str) -> dict[str, float]:
    """Return the convolution's nanoseconds in each phase, packing included."""
    g = case.geometry
    x = images = pyconv.Input(tuple(g.input))
    if case.input_gradient:
        # A layer that trains comes first, so that the convolution has to pass a gradient back.
        x = layers.Dense(g.in_c)(x)
    conv = layers.Conv2D(g.out_c, g.kernel_h, g.stride_h, use_bias=False, name="timed")
    conv.trainable = case.kernel_gradient
    x = layers.MaxPooling2D(2)(conv(x)) if case.pooled else conv(x)
    model = pyconv.Model(images, x, seed=0)
    model.compile("sgd", "mse")
    with forced(algorithm=algorithm):
        rows = model.profile(case.batch, training="backward" in case.passes, verbose=0)
    return {row.phase: 1e9 * row.seconds for row in rows if row.step.startswith("timed")}


def _log_rates(choices: Sequence[_Choice], factors: CostFactors) -> Array:
    """For each time, the log of the clock rate in GHz that would make the model exact."""
    return np.log(
        [
            cycles / choice.times[name]
            for choice in choices
            for name, cycles in choice.cycles(factors).items()
        ]
    )


def _scaled(logs: Array) -> CostFactors:
    """The current factors, each times the exponential of its entry. So none turns negative."""
    pairs = zip(_FITTED, logs, strict=True)
    return COST_FACTORS._replace(
        **{name: getattr(COST_FACTORS, name) * math.exp(log) for name, log in pairs}
    )


def _fit(choices: Sequence[_Choice]) -> CostFactors:
    def residuals(logs: Array) -> Array:
        rates = _log_rates(choices, _scaled(logs))
        # The best clock rate for any factors is the mean, so it needs no parameter.
        return np.concatenate([rates - rates.mean(), _PRIOR_WEIGHT * logs])

    return _scaled(_least_squares(residuals, np.zeros(len(_FITTED))))


def _least_squares(residuals: Callable[[Array], Array], x: Array) -> Array:
    """Gauss-Newton from `x`, halving each step until it lowers the sum of squares."""
    delta = 1e-5
    for _ in range(_MAX_ITERATIONS):
        here = residuals(x)
        slopes = [(residuals(x + delta * unit) - here) / delta for unit in np.eye(len(x))]
        step = np.linalg.lstsq(np.transpose(slopes), -here)[0]
        step /= max(1, abs(step).max())
        while np.square(residuals(x + step)).sum() >= np.square(here).sum():
            step /= 2
            if abs(step).max() < delta:
                return x
        x = x + step
    return x


def _factor_table(choices: Sequence[_Choice]) -> Result:
    fitted, current_rates = _fit(choices), _log_rates(choices, COST_FACTORS)
    rows = []
    for name, old, new in zip(CostFactors._fields, COST_FACTORS, fitted, strict=True):
        nudged = _log_rates(choices, COST_FACTORS._replace(**{name: 1.1 * old}))
        affected = int(np.count_nonzero(nudged != current_rates))
        rows.append(
            Row(name, {"current": old, "fitted": new, "times it affects": affected}, new / old)
        )
    notes = [
        f"The {name} factors fit {len(rates)} times to {rates.std():.0%} (root mean square), "
        f"at {math.exp(rates.mean()):.2f} GHz and {choices[0].lanes} floats a vector."
        for name, rates in (("current", current_rates), ("fitted", _log_rates(choices, fitted)))
    ]
    title = "The cost model's factors"
    return Result("cost-model", title, rows, "fitted / current", summarised=False, notes=notes)


def _score(choices: Sequence[tuple[_Choice, CostFactors]]) -> dict[str, float]:
    """Compare the time of each pick with that of the fastest algorithm, where there are several."""
    losses = [
        choice.picked_time(factors) / min(choice.times.values())
        for choice, factors in choices
        if len(choice.times) > 1
    ]
    if not losses:
        raise BenchmarkError("No layer had a choice of algorithms. Raise --count.")
    return {
        "passes with a choice": len(losses),
        "picks that are not the fastest, %": 100 * float(np.mean(np.greater(losses, 1))),
        f"picks over {_SLOWER - 1:.0%} slower, %": 100
        * float(np.mean(np.greater(losses, _SLOWER))),
        "mean time lost, %": 100 * (float(np.mean(losses)) - 1),
        "most time lost, %": 100 * (max(losses) - 1),
    }
