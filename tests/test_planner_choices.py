"""The fusions, algorithms and stages of the benchmark networks are those of files/plans.txt.

A lost fusion leaves every result right, so no other test would notice. After an intended change,
run this file as a script to rewrite the record, and read the difference.
"""

from pathlib import Path

import pytest
from networks import conv_block, graph

from pyconv import layers
from pyconv.core.lowering import lower_graph
from pyconv.engine import planner
from pyconv.engine.builder import Builder
from pyconv.engine.loss import Criterion
from pyconv.engine.options import Options
from pyconv.engine.runner import OUTPUT

RECORD = Path(__file__).parent / "files" / "plans.txt"


class SixteenLanes(Options):
    """Plans as for AVX-512 on any processor. They must not be run."""

    lanes = 16


def convs(x, *filters, size=3, padding="valid"):
    for count in filters:
        x = layers.Conv2D(count, size, padding=padding, activation="relu")(x)
    return x


def normed_pair(x, filters):
    return conv_block(conv_block(x, filters, use_bias=False), filters, use_bias=False)


def pool(x):
    return layers.MaxPooling2D(2)(x)


def head(x, *units):
    x = layers.Flatten()(x)
    for count in units[:-1]:
        x = layers.Dense(count, activation="relu")(x)
    return layers.Dense(units[-1], activation="softmax" if units[-1] > 1 else "sigmoid")(x)


def lenet5(x):
    x = pool(convs(x, 6, size=5, padding="same"))
    return head(pool(convs(x, 16, size=5)), 120, 84, 10)


def mnist_convnet(x):
    return head(pool(convs(pool(convs(x, 32)), 64)), 10)


def rgb60(x):
    for filters in (32, 64, 128):
        x = pool(convs(x, filters))
    return head(x, 256, 1)


def tiny_vgg(x):
    return head(pool(convs(pool(convs(x, 10, 10)), 10, 10)), 10)


def cifar_vgg(x):
    for filters in (32, 64, 128):
        x = pool(normed_pair(x, filters))
    return head(x, 128, 10)


def unet(x):
    skips = []
    for filters in (16, 32, 64):
        skips.append(normed_pair(x, filters))
        x = pool(skips[-1])
    x = normed_pair(x, 128)
    for filters in (64, 32, 16):
        x = layers.Concatenate()([layers.Conv2DTranspose(filters, 2, strides=2)(x), skips.pop()])
        x = normed_pair(x, filters)
    return layers.Conv2D(1, 1, activation="sigmoid")(x)


BATCH_SHAPES = {
    lenet5: (64, 28, 28, 1),
    mnist_convnet: (128, 28, 28, 1),
    rgb60: (32, 60, 60, 3),
    tiny_vgg: (32, 64, 64, 3),
    cifar_vgg: (64, 32, 32, 3),
    unet: (4, 128, 128, 1),
}


def program_for(connect, training):
    batch, *dims = BATCH_SHAPES[connect]
    model, options = graph(tuple(dims), connect), SixteenLanes("portable", processors=2)
    output = lower_graph(model.graph, tuple(dims), training, options)[OUTPUT]
    if not training:
        return planner.plan_values(Builder(batch, options, {}), {OUTPUT: output}).program
    sparse, state = model.output_shape[-1] > 1, model.training_state()
    criterion = Criterion("softmax_crossentropy" if sparse else "binary_crossentropy", sparse)
    builder = Builder(batch, options, {}, state)
    return planner.plan_training(builder, output, criterion, state).program


def described(connect, training):
    """A heading, and a line for each fused step: the algorithms of its products, in order."""
    program, methods = program_for(connect, training), {}
    for task in program.tasks:
        methods.setdefault(task.step, []).extend(filter(None, [task.method]))
    purpose = "training" if training else "prediction"
    counts = f"stages {len(program.stages)}, tasks {len(program.tasks)}"
    lines = [f"  {step}: {', '.join(each)}".rstrip(": ") for step, each in methods.items()]
    return [f"{connect.__name__}, {purpose}", f"  {counts}", *lines]


@pytest.mark.parametrize("training", [True, False], ids=["training", "prediction"])
@pytest.mark.parametrize("connect", BATCH_SHAPES)
def test_the_plan_is_the_recorded_one(connect, training):
    sections = [part.splitlines() for part in RECORD.read_text("utf-8").split("\n\n")]
    lines = described(connect, training)
    assert lines == next(section for section in sections if section[0] == lines[0])


if __name__ == "__main__":
    plans = (described(connect, training) for connect in BATCH_SHAPES for training in (True, False))
    RECORD.write_text("\n\n".join(map("\n".join, plans)) + "\n", "utf-8")
