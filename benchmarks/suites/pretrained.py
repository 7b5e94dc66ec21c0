"""ImageNet's ResNet-18 and VGG-16, whose 600 MB of weights are downloaded once."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download

import pyconv

from ..engines.workload import Array, Pretrained
from ..harness import step_timer
from ..harness.options import PYCONV, Options
from ..harness.race import race_engines, race_memory
from ..harness.results import Result, Row, Target


class Release(NamedTuple):
    """A function of `pyconv.models`, and where timm's weights for it are."""

    name: str
    repository: str


_RELEASES = (Release("resnet18", "timm/resnet18.a1_in1k"), Release("vgg16", "timm/vgg16.tv_in1k"))
_BATCHES = (1, 16)
_TOLERANCE = 1e-3


def pretrained(options: Options) -> Iterator[Result]:
    """Check the networks and, if they pass, race their speed and their memory."""
    workloads = _workloads(options)
    yield (checked := agreement_of("pretrained", workloads, options))
    if not checked.failed(options.judge_times):
        batches = at_each_batch(workloads)
        yield race_engines("pretrained", "Pretrained prediction", batches, "predict", options)
        yield _memory(batches, options)


def agreement(options: Options) -> Iterator[Result]:
    """Every probability must be near the referee's, and the photo must be a cat."""
    yield agreement_of("pretrained", _workloads(options), options)


def memory(options: Options) -> Iterator[Result]:
    """The peak of a fresh process that loads the weights and predicts."""
    yield _memory(at_each_batch(_workloads(options)), options)


def _workloads(options: Options) -> list[Pretrained]:
    return [PYCONV.run(workload_of, release) for release in options.select(_RELEASES)]


def at_each_batch(workloads: Sequence[Pretrained]) -> list[Pretrained]:
    """Each workload at each batch size that is raced."""
    return [workload.at_batch(batch) for workload in workloads for batch in _BATCHES]


def _model(name: str) -> Any:
    return getattr(pyconv.models, name)(weights="imagenet")


def workload_of(release: Release) -> Pretrained:
    """The built-in photo as the publisher prepares it, and then parts of it."""
    model, photo = _model(release.name), pyconv.data.photo()
    corners = np.random.default_rng(0).integers((0, 0), (150, 300), (max(_BATCHES) - 1, 2))
    parts = [photo[top : top + 150, left : left + 150] for top, left in corners]
    images = np.stack([model.recipe.prepare(part) for part in (photo, *parts)])
    file = hf_hub_download(release.repository, "model.safetensors")
    return Pretrained(release.name, images.shape[1:], len(images), *release, file, images)


def _classify(workload: Pretrained) -> tuple[Array, str]:
    """Return the probabilities at each batch size, which has its own algorithms, and the label."""
    model = _model(workload.words)
    outputs = np.stack([model.predict(workload.images, batch_size=batch) for batch in _BATCHES])
    return outputs, model.class_names[outputs[0, 0].argmax()]


def agreement_of(suite: str, workloads: Sequence[Pretrained], options: Options) -> Result:
    """Compare each network's probabilities with the referee's."""
    rows, referee = [], options.referee()
    for workload in workloads:
        ours, label = PYCONV.run(_classify, workload)
        figures = {"the photo's probability": float(ours[0, 0].max())}
        target = Target("a cat", label.endswith(" cat"), timed=False)
        if referee:
            [theirs] = referee.run(step_timer.first_results, referee.engine, workload, "predict")
            figures[f"largest difference from {referee.name}"] = error = float(
                abs(ours - theirs).max()
            )
            target.text += f", within {_TOLERANCE}"
            target.met &= error < _TOLERANCE
        rows.append(Row(f"{workload.name}: {label}", figures, target=target))
    return Result(f"{suite}-agreement", "Pretrained probabilities", rows)


def _memory(workloads: Sequence[Pretrained], options: Options) -> Result:
    launchers = options.contenders("predict", among=["torch"], variables={})
    title = "Peak memory of a pretrained prediction"
    return race_memory("pretrained-memory", title, workloads, [(x, "predict") for x in launchers])
