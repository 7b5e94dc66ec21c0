"""A whole script, in a new process: import an engine, train mnist-convnet, and score it."""

import gzip
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..engines import engine_class
from ..engines.workload import Array
from ..harness.machine import peak_megabytes
from ..harness.options import Options
from ..harness.process import BenchmarkError, Launcher
from ..harness.results import Result, Row
from .networks import MNIST_CONVNET

_SCORING_BATCH = 125  # It divides the test set, so that a compiling peer meets one shape.


class _Outcome(NamedTuple):
    seconds: float
    accuracy: float
    megabytes: float


def script(options: Options) -> Iterator[Result]:
    """Keep each contender's best time and least memory over alternated rounds.

    A peer that took over twice as long as another runs only once: it sets no ratio, and its
    rounds would take minutes.
    """
    launchers = options.contenders("train")
    runs: dict[str, list[_Outcome]] = {launcher.name: [] for launcher in launchers}
    for _ in range(options.rounds):
        for launcher in launchers:
            runs[launcher.name].append(_launch(launcher, options.fashion_mnist, epochs=2))
        best = {name: min(runs[name]).seconds for name in runs if name in options.peers}
        slow = [name for name in best if best[name] > 2 * min(best.values())]
        launchers = [launcher for launcher in launchers if launcher.name not in slow]
    rows = [
        Row.compared("seconds", {name: min(run.seconds for run in runs[name]) for name in runs}),
        Row.compared("peak MB", {name: min(run.megabytes for run in runs[name]) for name in runs}),
        Row("accuracy", {name: runs[name][0].accuracy for name in runs}),
    ]
    title = "A whole script: import, two epochs of mnist-convnet on Fashion-MNIST, score"
    yield Result("script", title, rows, "best peer / pyconv", summarised=False)


def accuracy(options: Options) -> Iterator[Result]:
    """Score mnist-convnet on the test set after 2 epochs, and after 10."""
    folder, builds = options.fashion_mnist, options.builds()
    rows = [
        Row(
            f"{epochs} epochs",
            {each.name: _launch(each, folder, epochs).accuracy for each in builds},
        )
        for epochs in (2, 10)
    ]
    yield Result("accuracy", "Test accuracy of mnist-convnet on Fashion-MNIST", rows)


def _launch(launcher: Launcher, folder: Path, epochs: int) -> _Outcome:
    if not (folder / "train-images-idx3-ubyte.gz").exists():
        raise BenchmarkError(
            f"{folder} lacks Fashion-MNIST's gzipped IDX files. Install Debian's "
            "dataset-fashion-mnist, or name their folder with --fashion-mnist."
        )
    start = time.perf_counter()
    score, megabytes = launcher.run(_script, launcher.engine, folder, epochs)
    seconds = time.perf_counter() - start
    print(f"{launcher.name}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    return _Outcome(seconds, score, megabytes)


def _script(engine: str, folder: Path, epochs: int) -> tuple[float, float]:
    """Return the test accuracy, and the peak memory in MB."""
    if engine == "pyconv":
        return _with_pyconv(folder, epochs), peak_megabytes()
    return _with_peer(engine, folder, epochs), peak_megabytes()


def _with_pyconv(folder: Path, epochs: int) -> float:
    """Run the script as a user of pyconv would write it."""
    import pyconv
    from pyconv import layers

    model = pyconv.Sequential(
        [
            pyconv.Input((28, 28, 1)),
            layers.Rescaling(1 / 255),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(2),
            layers.Conv2D(64, 3, activation="relu"),
            layers.MaxPooling2D(2),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ],
        seed=0,
    )
    model.fit(pyconv.data.load(folder), epochs=epochs, batch_size=MNIST_CONVNET.batch, verbose=0)
    return float(model.evaluate(pyconv.data.load(folder, split="test"), verbose=0)[1])


def _with_peer(name: str, folder: Path, epochs: int) -> float:
    """Run the leanest loop around a peer's step: no data loader, and no short last batch."""
    engine, batch = engine_class(name)(MNIST_CONVNET), MNIST_CONVNET.batch
    scale = np.float32(1 / 255)
    step, rng = engine.trainer(1e-3), np.random.default_rng(0)
    images, labels = _read(folder, "train")
    for _ in range(epochs):
        order = rng.permutation(len(images))[: len(images) // batch * batch]
        for rows in order.reshape(-1, batch):
            step(engine.images(images[rows] * scale), engine.labels(labels[rows]))
    predict = engine.predictor()
    images, labels = _read(folder, "t10k")
    parts = np.split(images, len(images) // _SCORING_BATCH)
    probabilities = np.concatenate([predict(engine.images(part * scale)) for part in parts])
    return float(np.mean(probabilities.argmax(axis=1) == labels))


def _read(folder: Path, part: str) -> tuple[Array, Array]:
    """Read without pyconv, which the peers' environment lacks, and with no second copy."""
    with gzip.open(folder / f"{part}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    with gzip.open(folder / f"{part}-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + len(labels) * 28 * 28), np.uint8, offset=16)
    return images.reshape(-1, 28, 28, 1), labels
