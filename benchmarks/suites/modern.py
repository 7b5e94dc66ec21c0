"""Five networks against timm's own, and depthwise and grouped ones that nobody tuned for."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..engines.workload import FineTuned, Pretrained, Workload
from ..harness.environment import KEEP_MEMORY
from ..harness.options import PYCONV, Options
from ..harness.process import Launcher
from ..harness.race import race_memory, race_steps
from ..harness.results import Result, Row, Target
from .networks import grouped_networks
from .pretrained import Release, agreement_of, at_each_batch, workload_of

_MOBILE = (
    Release("mobilenet_v2", "timm/mobilenetv2_100.ra_in1k"),
    Release("mobilenet_v3", "timm/mobilenetv3_large_100.ra_in1k"),
    Release("efficientnet_b0", "timm/efficientnet_b0.ra_in1k"),
)
_LARGE = (
    Release("resnet50", "timm/resnet50.a1_in1k"),
    Release("convnext_tiny", "timm/convnext_tiny.in12k_ft_in1k"),
)
_TRAINERS, _PREDICTORS = ("torch", "torch-bfloat16"), ("onnxruntime", "openvino")
_TRAINING_SIDE, _RANDOM_NETWORKS = 160, 8


def modern(options: Options) -> Iterator[Result]:
    """All of the suites below."""
    for suite in agreement, train, memory, predict, random:
        yield from suite(options)


def agreement(options: Options) -> Iterator[Result]:
    """Every probability must be near timm's, and the photo must be a cat."""
    if workloads := _published(options):
        yield agreement_of("modern", workloads, options)


def train(options: Options) -> Iterator[Result]:
    """A training step: against PyTorch's best for the mobile networks, and else its float32."""
    if mobile := _fine_tuned(options, _MOBILE):
        title = "Training step of the mobile networks"
        yield _judged(_race("modern-train", title, mobile, "train", _TRAINERS, options), 2, 2.5)
    if large := _fine_tuned(options, _LARGE):
        title = "Training step of the large networks"
        result = _race("modern-train-large", title, large, "train", _TRAINERS, options)
        for row in result.rows:
            ours, theirs = row.values[PYCONV.name], row.values.get("torch")
            row.ratio = theirs / ours if ours and theirs else None
        yield _judged(replace(result, ratio_name="speed-up over float32"), 1.7)


def memory(options: Options) -> Iterator[Result]:
    """The peak of a fresh process that loads the weights and trains."""
    if workloads := _fine_tuned(options):
        contenders = _contenders("train", _TRAINERS, options, variables={})
        result = race_memory("modern-memory", "Peak memory of training", workloads, contenders)
        _set_targets([row for row in result.rows if row.name in dict(_MOBILE)], 1)
        yield result


def predict(options: Options) -> Iterator[Result]:
    """Inference in float32, at batch 1 and 16."""
    if workloads := at_each_batch(_published(options)):
        title = "Prediction of the modern networks"
        result = _race("modern-predict", title, workloads, "predict", _PREDICTORS, options)
        yield _judged(result, 1, 1.25)


def random(options: Options) -> Iterator[Result]:
    """A training step on networks drawn from the seed, against float32 PyTorch."""
    if workloads := [each for each in _drawn(options) if each.name in _chosen(options)]:
        title = "Training step on random depthwise and grouped networks"
        result = _race("modern-random", title, workloads, "train", _TRAINERS[:1], options)
        yield _judged(result, 1.7, 2.5)


def _drawn(options: Options) -> list[Workload]:
    return grouped_networks(options.seed, options.count or _RANDOM_NETWORKS)


def _chosen(options: Options) -> set[str]:
    everything: list[Release | Workload] = [*_MOBILE, *_LARGE, *_drawn(options)]
    return {each.name for each in options.select(everything)}


def _published(options: Options, among: Sequence[Release] = _MOBILE + _LARGE) -> list[Pretrained]:
    return [PYCONV.run(workload_of, each) for each in among if each.name in _chosen(options)]


def _fine_tuned(options: Options, among: Sequence[Release] = _MOBILE + _LARGE) -> list[FineTuned]:
    workloads = []
    for each in _published(options, among):
        images = each.images[:, :_TRAINING_SIDE, :_TRAINING_SIDE].copy()
        source = each.words, each.repository, each.file
        workloads.append(FineTuned(each.name, images.shape[1:], len(images), *source, images))
    return workloads


def _contenders(
    task: str, peers: Sequence[str], options: Options, variables: Mapping[str, str] = KEEP_MEMORY
) -> list[tuple[Launcher, str]]:
    chosen = (options.peer(name, variables) for name in peers if name in options.peers)
    return [(launcher, task) for launcher in (*options.builds(), *chosen)]


def _race(
    key: str,
    title: str,
    workloads: Sequence[Workload],
    task: str,
    peers: Sequence[str],
    options: Options,
) -> Result:
    contenders = _contenders(task, peers, options)
    return race_steps(key, title, workloads, contenders, options, options.referee())


def _set_targets(rows: Sequence[Row], least: float) -> None:
    for row in rows:
        if row.ratio:
            row.target = Target(f"{least:g}×", row.ratio >= least)


def _judged(result: Result, least: float, mean: float | None = None) -> Result:
    """Give each row's ratio the target `least`, and their geometric mean a row of its own."""
    _set_targets(result.rows, least)
    ratios = [row.ratio for row in result.rows if row.ratio]
    if not mean or not len(ratios) == len(result.rows) > 1:
        return result
    ratio = statistics.geometric_mean(ratios)
    last = Row("geometric mean", {}, ratio, target=Target(f"{mean:g}×", ratio >= mean))
    return replace(result, rows=[*result.rows, last], summarised=False)
