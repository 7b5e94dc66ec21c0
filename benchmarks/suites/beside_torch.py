"""Do pyconv's threads and PyTorch's fight? Alternates their steps, in either import order.

Give --python an interpreter that has PyTorch and the wheel from `make wheel`, which carries an
OpenMP runtime of its own. An editable install shares PyTorch's, and would hide a fight.
"""

import importlib.util
import math
import sys
from collections.abc import Callable, Iterator

from ..harness.options import Options
from ..harness.process import Launcher
from ..harness.results import Result, Row, Target
from ..harness.timing import interleaved_ms

_ORDERS = (("pyconv", "torch"), ("torch", "pyconv"))
_BATCHES = (8, 64)
_COLUMNS = ("pyconv alone", "torch alone", "pyconv in turn", "torch in turn")
_ROUNDS = _MIN_TURNS = 5
_MAX_SLOWDOWN = 2.0

Step = Callable[[], float]


def beside_torch(options: Options) -> Iterator[Result]:
    """Both libraries must learn, and taking turns may be at most twice as slow."""
    launcher = Launcher("beside-torch", python=options.python or sys.executable)
    rows = [row for order in _ORDERS for row in launcher.run(_measure, order, options.seconds)]
    title = "Training steps beside PyTorch, ms"
    yield Result("beside-torch", title, rows, "in turn / alone", summarised=False)


def _training_steps(batch: int) -> tuple[Step, Step]:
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


def _measure(order: tuple[str, str], seconds: float) -> list[Row]:
    """Import in that order, and time each batch size."""
    for name in order:
        if not importlib.util.find_spec(name):
            sys.exit(f"{sys.executable} lacks {name}. Name one that has both with --python.")
        importlib.import_module(name)
    rows, imports = [], f"import {', '.join(order)}"
    for batch in _BATCHES:
        ours, theirs = _training_steps(batch)
        before = ours(), theirs()
        best = [math.inf] * len(_COLUMNS)
        for _ in range(_ROUNDS):
            turns = [ours], [theirs], [ours, theirs]
            times = [ms for steps in turns for ms in interleaved_ms(steps, seconds, _MIN_TURNS)]
            best = list(map(min, best, times))
        if not (ours() < before[0] and theirs() < before[1]):
            sys.exit(f"After `{imports}`, a loss did not fall.")
        slowdown = sum(best[2:]) / sum(best[:2])
        target = Target(f"at most {_MAX_SLOWDOWN}×", slowdown <= _MAX_SLOWDOWN)
        values = dict(zip(_COLUMNS, best, strict=True))
        rows.append(Row(f"{imports}; batch {batch}", values, slowdown, target=target))
    return rows
