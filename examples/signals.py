"""Classify signals with a 1-D fully convolutional network.

    python examples/signals.py [DATA]

DATA is a table with a signal on each line, after its label, as in the UCR archive. A folder holds
NAME_TRAIN and NAME_TEST; of one file, a fifth is held out. Without DATA, signals are made up.
"""

import argparse
from pathlib import Path

import numpy as np

import pyconv
from pyconv import layers
from pyconv.data import Dataset
from pyconv.losses import CategoricalCrossentropy
from pyconv.optimizers import AdamW, CosineDecay

BLOCKS = ((64, 7, 1), (128, 5, 2), (128, 5, 4))  # filters, kernel size and dilation
BATCH = 16


def made_up(count=400, length=96):
    """Noise that hides a bump, a ramp, a step or a ripple, at any place."""
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 24)
    shapes = [np.sin(np.pi * time), time, np.ones(24), np.sin(6 * np.pi * time)]
    signals, labels = rng.normal(0, 0.15, (count, length)), np.arange(count) % len(shapes)
    for signal, label in zip(signals, labels, strict=True):
        signal[rng.integers(length - 24) :][:24] += shapes[label]
    return Dataset(signals, labels, class_names=["bump", "ramp", "step", "ripple"])


def read(path):
    """Each line's label and values, between tabs, commas or spaces."""
    lines = path.read_text("utf-8-sig").replace(",", " ").splitlines()
    table = np.loadtxt(lines, str, ndmin=2)
    return table[:, 0], table[:, 1:].astype(np.float32)


def parts_of(path):
    """The samples to train on, and those to test on."""
    files = [path]
    if path.is_dir():
        patterns = "*_TRAIN.[tc][sx][vt]", "*_TEST.[tc][sx][vt]"
        files = [min(path.glob(pattern), default=path / pattern) for pattern in patterns]
    tables = [read(file) for file in files]
    names = np.unique(np.concatenate([labels for labels, _ in tables]))
    parts = [Dataset(x, np.searchsorted(names, y), class_names=names) for y, x in tables]
    return parts if len(parts) == 2 else parts[0].split(0.2)


def network(length, classes):
    """Convolutions of growing reach, and then each filter's mean over the whole signal."""
    stack = [pyconv.Input((length, 1)), layers.Normalization()]
    for filters, size, rate in BLOCKS:
        stack += [
            layers.Conv1D(filters, size, padding="same", dilation_rate=rate, use_bias=False),
            layers.BatchNormalization(),
            layers.ReLU(),
        ]
    head = [layers.GlobalAveragePooling1D(), layers.Dense(classes, "softmax")]
    return pyconv.Sequential(stack + head, seed=0)


def trained(training, epochs):
    """A new network that has learned these signals."""
    model = network(training.images.shape[1], len(training.class_names))
    steps = epochs * -(-len(training) // BATCH)
    rate = CosineDecay(0.003, steps)
    model.compile(AdamW(rate, weight_decay=0.05), CategoricalCrossentropy(label_smoothing=0.1))
    model.fit(training, epochs=epochs, batch_size=BATCH)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--epochs", type=int, help="by default 100, or 5 without DATA")
    given = parser.parse_args()
    training, test = parts_of(given.data) if given.data else made_up().split(0.2)
    model = trained(training, given.epochs or (100 if given.data else 5))
    accuracy = model.evaluate(test).accuracy
    print(f"Accuracy on {len(test)} held-out signals: {accuracy:.3f}")
