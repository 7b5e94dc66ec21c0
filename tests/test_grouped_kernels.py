"""Depthwise and grouped convolution, products and per-sample norms, around their tile edges."""

import numpy as np
import pytest
from compare import (
    INSTRUCTION_SETS,
    Case,
    assert_close,
    behind_a_conv,
    chain,
    randomize,
    running_on,
)
from networks import graph, inverted_residual
from reference import Twin

from pyconv import layers
from pyconv.engine import forced

SPLITS = [None, "rows", "channels"]


def check(shape, make, batch=2):
    Case(lambda: behind_a_conv(shape, *make()), [batch]).check_everywhere()


@pytest.mark.parametrize("strides", [1, 2, 3])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 7, 9])
def test_depthwise_window(size, strides):
    check((9, 23, 19), lambda: [layers.DepthwiseConv2D(size, strides, "same")])


@pytest.mark.parametrize("width", [1, 2, 5, 6, 7, 10, 11, 13, 21])
@pytest.mark.parametrize("strides", [1, 2])
def test_depthwise_row_lengths(width, strides):
    check((3, width * strides, 5), lambda: [layers.DepthwiseConv2D(3, strides, 1)])


@pytest.mark.parametrize("channels", [2, 4, 7, 8, 15, 16, 17, 33])
@pytest.mark.parametrize("multiplier", [1, 2, 17])
def test_depthwise_channels(channels, multiplier):
    check((4, 5, channels), lambda: [layers.DepthwiseConv2D(3, depth_multiplier=multiplier)])


@pytest.mark.parametrize("strides", [1, 2])
def test_depthwise_in_several_bands(strides):
    check((53, 47, 3), lambda: [layers.DepthwiseConv2D(5, strides, "same")], batch=1)


@pytest.mark.parametrize(
    ("inputs", "outputs"), [(2, 1), (2, 2), (4, 4), (3, 17), (16, 16), (33, 35)]
)
@pytest.mark.parametrize(("size", "strides"), [(1, 1), (3, 1), (3, 2)])
def test_groups(inputs, outputs, size, strides):
    check((5, 8, 3 * inputs), lambda: [layers.Conv2D(3 * outputs, size, strides, "same", groups=3)])


@pytest.mark.parametrize(("inputs", "outputs"), [(2, 3), (4, 4), (17, 5), (33, 35)])
@pytest.mark.parametrize(("size", "strides"), [(3, 1), (5, 1), (5, 2)])
@pytest.mark.parametrize("trainable", [True, False])
def test_groups_by_winograd(inputs, outputs, size, strides, trainable):
    def make():
        return [layers.Conv2D(4 * outputs, size, strides, "same", groups=4, trainable=trainable)]

    with forced(algorithm="winograd4"):
        check((7, 9, 4 * inputs), make)


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize(
    ("wide", "activation", "window"),
    [
        (8, "linear", {"kernel_size": 3}),
        (33, "relu6", {"kernel_size": 3, "strides": 2, "padding": "same"}),
        (49, "silu", {"kernel_size": 5, "padding": "same"}),
        (70, "hard_silu", {"kernel_size": 2, "dilation_rate": 2, "padding": 4}),
    ],
)
def test_widening_straight_onto_the_strips(split, batch, wide, activation, window):
    def build():
        widen = layers.Conv2D(wide, 1, activation=activation)
        return chain((43, 61, 3), widen, layers.DepthwiseConv2D(**window))

    model = randomize(build(), np.random.default_rng(0))
    x = np.random.default_rng(1).standard_normal((batch, 43, 61, 3), np.float32)
    expected = Twin(model).predict(x)
    for instruction_set in INSTRUCTION_SETS:
        with running_on(instruction_set, threads=2), forced(split=split):
            fresh = build()
            fresh.set_weights(model.get_weights())
            assert_close(fresh(x), expected, instruction_set)
        (plan,) = fresh.runner._plans.values()
        assert [task.kernel for task in plan.program.tasks] == ["read_source", "widening_depthwise"]


def test_images_that_pass_through_a_stage_in_bands():
    def connect(x):
        return inverted_residual(layers.Conv2D(8, 1)(x), 70, activation="silu", gate=False)

    case = Case(lambda: graph((23, 41, 3), connect), [4])
    with forced(processors=2):
        case.check_everywhere()
        model = case.model()
        model.loss_and_gradients(*case.batches[0][:2])
    (plan,) = model.runner._plans.values()
    assert sum(stage.band(4) is not None for stage in plan.program.stages) >= 3


@pytest.mark.parametrize("activation", ["relu6", "silu"])
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("algorithm", ["direct", "winograd4"])
def test_activation_and_pool(activation, groups, algorithm):
    def make():
        return layers.Conv2D(6, 3, groups=groups, activation=activation), layers.MaxPooling2D()

    with forced(algorithm=algorithm):
        check((7, 8, 4), make)


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("activation", ["relu6", "hard_silu", "silu", "gelu", "elu"])
@pytest.mark.parametrize(("strides", "narrow", "wide"), [(1, 5, 19), (2, 8, 48)])
@pytest.mark.parametrize("trainable", [True, False])
def test_inverted_residual(split, activation, strides, narrow, wide, trainable):
    def connect(x):
        x = layers.Conv2D(narrow, 1)(x)
        return inverted_residual(x, wide, strides, activation, trainable)

    case = Case(lambda: graph((6, 7, 3), connect))
    with forced(split=split):
        case.check_everywhere()
        case.check_step()


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("channels", [2, 18, 64, 70])
@pytest.mark.parametrize("make", [layers.LayerNormalization, lambda: layers.GroupNormalization(2)])
def test_sample_norms(split, channels, make):
    with forced(split=split):
        check((9, 35, channels), lambda: [make(), layers.Dense(3)])
