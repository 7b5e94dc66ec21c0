"""Do pyconv's threads and PyTorch's fight? Alternates their steps, in either import order.

Run this file by its path, with a Python that has PyTorch and the wheel from `make wheel`, which
carries an OpenMP runtime of its own. An editable install shares PyTorch's, and would hide a fight.
"""

import argparse
import importlib
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

ORDERS = ("pyconv,torch", "torch,pyconv")
BATCHES = (8, 64)
ROUNDS = 5
MAX_SLOWDOWN = 2.0

Step = Callable[[], float]


def training_steps(batch: int) -> tuple[Step, Step]:
    """A step of the same small network in pyconv and in PyTorch. Each returns its loss."""
    import numpy as np
    import torch
    from torch import nn

    import pyconv
    from pyconv import layers

    random = np.random.default_rng(0)
    x, y = random.random((batch, 28, 28, 1), np.float32), random.integers(10, size=batch)
    stack = [layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D(2), layers.Flatten()]
    head = layers.Dense(10, activation="softmax")
    ours = pyconv.Sequential([pyconv.Input((28, 28, 1)), *stack, head], seed=0)
    ours.compile("adam", "sparse_categorical_crossentropy", metrics=[])

    torch.manual_seed(0)
    theirs = nn.Sequential(
        nn.Conv2d(1, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(13 * 13 * 32, 10)
    ).to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(theirs.parameters(), fused=True)
    images, labels = torch.from_numpy(x).permute(0, 3, 1, 2), torch.from_numpy(y)

    def their_step() -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(theirs(images), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return lambda: float(ours.train_on_batch(x, y)), their_step


def milliseconds(steps: list[Step], seconds: float) -> list[float]:
    """Take the steps in turn for that long, and at least five times. Return each one's median."""
    times: list[list[float]] = [[] for _ in steps]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times[0]) < 5:
        for step, taken in zip(steps, times, strict=True):
            start = time.perf_counter()
            step()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) * 1e3 for taken in times]


def measure(order: str, seconds: float) -> bool:
    """Import in that order, and print a line a batch size. Return whether the target is met."""
    for name in order.split(","):
        importlib.import_module(name)
    met = True
    for batch in BATCHES:
        ours, theirs = training_steps(batch)
        before = ours(), theirs()
        best = [math.inf] * 4
        for _ in range(ROUNDS):
            turns = [ours], [theirs], [ours, theirs]
            times = [taken for steps in turns for taken in milliseconds(steps, seconds)]
            best = list(map(min, best, times))
        if not (ours() < before[0] and theirs() < before[1]):
            sys.exit(f"After `import {order}`, a loss did not fall.")
        slowdown = sum(best[2:]) / sum(best[:2])
        print(
            f"import {order}, batch {batch:2}: pyconv {best[0]:.2f} ms alone and {best[2]:.2f} in "
            f"turn, PyTorch {best[1]:.2f} and {best[3]:.2f}; both {slowdown:.2f}× as long"
        )
        met &= slowdown <= MAX_SLOWDOWN
    return met


def main() -> int:
    """Return 1 if a library fails to learn, or taking turns is more than twice as slow."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.2, help="of a round; 0 judges no times")
    parser.add_argument("--order", choices=ORDERS, help="only this one")
    options = parser.parse_args()
    if options.order:
        return int(not measure(options.order, options.seconds) and options.seconds > 0)
    command = [sys.executable, __file__, f"--seconds={options.seconds}", "--order"]
    codes = [subprocess.run([*command, order], check=False).returncode for order in ORDERS]
    return int(any(codes))


if __name__ == "__main__":
    sys.exit(main())
