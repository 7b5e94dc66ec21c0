"""Races of one training or prediction step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..engines.workload import Workload
from ..harness.environment import HOLD_TO_AVX2
from ..harness.options import PYCONV, Options
from ..harness.race import race_engines, race_steps
from ..harness.results import Result
from .networks import STANDARD, UNET, random_networks

_RANDOM_NETWORKS = 8


def train(options: Options) -> Iterator[Result]:
    """A training step on the five standard networks."""
    yield race_engines("train", "Training step", _selected(options), "train", options)


def random(options: Options) -> Iterator[Result]:
    """A training step on networks that nobody tuned for."""
    workloads = _selected(options, _drawn(options))
    yield race_engines("random", "Training step on random networks", workloads, "train", options)


def unet(options: Options) -> Iterator[Result]:
    """A training step on a U-Net."""
    yield race_engines("unet", "Training step on a U-Net", [UNET], "train", options)


def predict(options: Options) -> Iterator[Result]:
    """Inference, at batch 1 and at the training batch."""
    workloads = [each.at_batch(batch) for each in _selected(options) for batch in (1, each.batch)]
    yield race_engines("predict", "Prediction", workloads, "predict", options)


def avx2(options: Options) -> Iterator[Result]:
    """A training step, with every engine held to AVX2."""
    title = "Training step with AVX2"
    yield race_engines("avx2", title, _selected(options), "train", options, HOLD_TO_AVX2)


def fit(options: Options) -> Iterator[Result]:
    """A step within pyconv's fit, against a bare one and against one within the baseline's fit."""
    _, *baseline = options.builds()
    contenders = [
        (replace(PYCONV, name="fit"), "fit"),
        (replace(PYCONV, name="train_on_batch"), "train"),
        *((build, "fit") for build in baseline),
    ]
    result = race_steps("fit", "A step within fit", _selected(options), contenders, options)
    yield replace(result, ratio_name="throughput")


def threads(options: Options) -> Iterator[Result]:
    """Two threads against one, in pyconv."""
    contenders = [
        (replace(PYCONV, name=name).with_variables(OMP_NUM_THREADS=count), "train")
        for name, count in (("two threads", "2"), ("one thread", "1"))
    ]
    yield race_steps("threads", "Training step", _selected(options), contenders, options)


def _drawn(options: Options) -> list[Workload]:
    return random_networks(options.seed, options.count or _RANDOM_NETWORKS)


def _selected(options: Options, usual: Sequence[Workload] = STANDARD) -> Sequence[Workload]:
    return options.select(usual, (*STANDARD, UNET, *_drawn(options)))
