"""A whole script: import an engine, train mnist-convnet on Fashion-MNIST, and score it.

Arguments: the engine, the folder of IDX files, and the number of epochs.
It prints the test accuracy and the peak memory in MB.
"""

import gzip
import sys
from pathlib import Path

import numpy as np

from .engines import engine_class
from .environment import peak_megabytes
from .network import Array
from .workloads import MNIST_CONVNET

_SCORING_BATCH = 125  # It divides the test set, so that a compiling peer meets one shape.


def with_pyconv(folder: Path, epochs: int) -> float:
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


def with_peer(name: str, folder: Path, epochs: int) -> float:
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


if __name__ == "__main__":
    name, folder, epochs = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    accuracy = with_pyconv(folder, epochs) if name == "pyconv" else with_peer(name, folder, epochs)
    print(accuracy, peak_megabytes())
