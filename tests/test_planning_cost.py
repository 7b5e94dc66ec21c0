"""Planning takes work in proportion to the graph, and packs memory as a plain first fit does."""

import sys

import numpy as np
import pytest
from networks import graph

from pyconv import explain, layers
from pyconv.engine import memory
from pyconv.engine.storage import LINE


def conv(filters=4):
    return layers.Conv2D(filters, 3, padding="same", activation="tanh")


def plain(x, depth):
    for _ in range(depth):
        x = conv()(x)
    return x


def nested_skips(x, depth):
    """Each skip outlives a narrower tensor, which leaves a gap that few others fit."""
    skips = []
    for _ in range(depth // 3):
        x = conv()(layers.BatchNormalization()(conv(2)(x)))
        skips.append(x)
    for skip in reversed(skips):
        x = layers.Add()([conv()(x), skip])
    return x


def branches(x, depth):
    return layers.Add()([conv()(x) for _ in range(depth)])


def one_layer_reused(x, depth):
    layer = conv()
    for _ in range(depth):
        x = layer(x)
    return x


X = np.random.default_rng(0).normal(size=(8, 4, 4, 4)).astype(np.float32)
USES = {
    "train": lambda model: model.loss_and_gradients(X, np.arange(8) % 2),
    "predict": lambda model: model(X),
    "activations": lambda model: explain.activations(model, X[0]),
    "saliency": lambda model: explain.saliency(model, X[0]),
}


def lines_run(function, *arguments):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("body", [plain, nested_skips, branches, one_layer_reused])
def test_five_times_the_layers_take_five_times_the_work(body, use):
    def work(depth):
        model = graph(X.shape[1:], lambda x: layers.Dense(2)(layers.Flatten()(body(x, depth))))
        return lines_run(USES[use], model)

    work(3)  # imports, and fills caches
    assert work(150) < 5.5 * work(30)


@pytest.mark.parametrize("seed", range(20))
def test_each_block_takes_the_lowest_free_offset(seed):
    rng = np.random.default_rng(seed)
    births = np.sort(rng.integers(40, size=80)).tolist()
    blocks = [
        memory._Block(False, LINE * int(rng.integers(1, 9)), birth, birth + int(rng.integers(12)))
        for birth in births
    ]
    total = memory._pack(blocks)
    for index, block in enumerate(blocks):
        alive = [(b.offset, b.offset + b.size) for b in blocks[:index] if b.last >= block.first]
        assert block.offset == min(
            offset
            for offset in [0, *(end for _, end in alive)]
            if all(end <= offset or offset + block.size <= start for start, end in alive)
        )
    assert total == max(block.offset + block.size for block in blocks)
