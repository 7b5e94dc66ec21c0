"""Corners of the arithmetic that other libraries have got wrong."""

import sys

import numpy as np
import pytest
from compare import INSTRUCTION_SETS, Case, assert_close, behind_a_conv, chain, running_on
from networks import graph
from numpy.testing import assert_allclose, assert_array_equal
from reference import Twin, windows

from pyconv import layers, ops, optimizers
from pyconv.engine import forced


@pytest.fixture(autouse=True, params=INSTRUCTION_SETS)
def each_instruction_set(request):
    with running_on(request.param, threads=2):
        yield


@pytest.mark.parametrize(
    ("size", "stride", "padding", "expected"),
    [(3, 2, "same", [6, 7]), (2, 1, "same", [3, 5, 7, 4]), (3, 2, 1, [3, 9])],
)
def test_same_padding_puts_the_odd_one_after(size, stride, padding, expected):
    result = ops.conv2d([[1, 2, 3, 4]], np.ones((size, size)), strides=stride, padding=padding)
    assert_array_equal(result, [expected])


def test_same_padding_is_never_negative():
    assert_array_equal(ops.conv2d([[1.0, 1.1, 1.2]], [[1]], strides=3, padding="same"), [[1.0]])


def test_an_average_leaves_padding_out():
    assert_allclose(ops.avg_pool2d([[10, 20]], 3, strides=2, padding="same"), [[15]], rtol=1e-6)


def test_padding_never_wins_a_max_pool():
    result = ops.max_pool2d([[-5, -3, -7]], 2, padding="same")
    assert_array_equal(result, [[-3, -7]])
    assert_array_equal(ops.max_pool2d(np.full((2, 2), -np.inf), 3, padding=1), [[-np.inf]])


@pytest.mark.parametrize("place", range(4))
def test_a_nan_wins_a_max_pool(place):
    image = np.arange(4.0)
    image[place] = np.nan
    assert np.isnan(ops.max_pool2d(image.reshape(2, 2), 2)).all()


def test_a_window_of_minus_infinity_has_a_winner_inside_the_image():
    def connect(x):
        pool = layers.MaxPooling2D(3, padding=1)
        return layers.MaxUnpooling2D(pool)(pool(layers.Rescaling(1e30)(x)))

    result = graph((2, 2, 1), connect)(np.full((1, 2, 2, 1), -1e30))
    assert_array_equal(result.ravel(), [-np.inf, 0, 0, 0])


def pool_gradient(window, size):
    """With a channel for each pixel, the kernel's gradient is the pool's input gradient."""
    model = chain((2, 2, 4), layers.Conv2D(1, size, padding="same"), layers.MaxPooling2D(2))
    kernel = np.zeros((size, size, 4, 1))
    kernel[size // 2, size // 2, :, 0] = window
    model.set_weights([kernel, np.zeros(1)])
    model.compile("sgd", "mse")
    target = np.full((1, 1, 1, 1), max(window) - 0.5)
    _, (dkernel, _) = model.loss_and_gradients(np.eye(4).reshape(1, 2, 2, 4), target)
    return dkernel[size // 2, size // 2, :, 0]


@pytest.mark.parametrize("fusion", [False, True])
def test_the_first_of_equal_values_takes_the_gradient(fusion):
    with forced(algorithm="direct", fusion=fusion):
        assert_array_equal(pool_gradient([1, 2, 2, 2], 3), [0, 1, 0, 0])


@pytest.mark.parametrize("tile", [2, 4, 6])
def test_a_tie_broken_by_rounding_has_one_winner(tile):
    with forced(algorithm=f"winograd{tile}"):
        gradient = pool_gradient([1, 2, 2, 2], 3)
    assert gradient.argmax() != 0
    assert_close(np.sort(gradient), [0, 0, 0, 1])


def test_transposed_convolution():
    result = ops.conv2d_transpose([[1, 2]], [[1, 10, 100]], strides=(1, 2), padding="same")
    assert_array_equal(result, [[1, 10, 102, 20]])


def test_ops_on_batches_match_the_twin():
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(2, 7, 8, 3)), rng.normal(size=(3, 2, 3, 3))
    options = {"strides": (2, 1), "padding": "same"}
    dilated = ops.conv2d(x, kernel, dilation_rate=(1, 2), flip=True, **options)
    assert_close(dilated, windows.conv(x, kernel[::-1, ::-1], dilation=(1, 2), **options)[0])
    transposed = ops.conv2d_transpose(x, kernel, **options)
    assert_close(transposed, windows.conv_transpose(x, kernel, **options)[0])
    assert_close(ops.max_pool2d(x, 3, **options), windows.Winners(x, (3, 3), **options).largest)
    assert_close(ops.avg_pool2d(x, 3, **options), windows.average_pool(x, (3, 3), **options)[0])


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "softmax"])
def test_activations_saturate(activation):
    x = np.array([[-1e30, -200, -88, -20, -1e-3, 0, 1e-3, 20, 88, 200], [1e30, *range(9)]])
    model = chain((10,), layers.Activation(activation))
    assert_close(model(x), Twin(model).predict(x))


def test_tanh_keeps_its_precision_near_zero():
    x = np.array([[1e-8, -1e-6, 1e-4, -1e-2]])
    assert_allclose(chain((4,), layers.Activation("tanh"))(x), np.tanh(x), rtol=1e-4)


@pytest.mark.parametrize("behind", [[], [1], [3]], ids=["alone", "after 1x1", "after 3x3"])
def test_batch_norm_far_from_zero_and_on_a_constant_channel(behind):
    x = np.full((16, 12, 12, 2), 7, np.float32)
    x[..., 0] = 10_000 + np.random.default_rng(0).normal(size=x.shape[:3])
    convs = [layers.Conv2D(2, size, use_bias=False) for size in behind]
    model = chain(x.shape[1:], *convs, norm := layers.BatchNormalization())
    for conv, size in zip(convs, behind, strict=True):
        conv.set_weights([np.pad(np.eye(2)[None, None], [(size // 2,) * 2] * 2 + [(0, 0)] * 2)])
    model.compile(optimizers.SGD(learning_rate=1e-20), "mse")
    # The targets are zero, so the loss is the mean of 1² and 0².
    loss = model.train_on_batch(x, np.zeros((16, *model.output_shape[1:])))
    assert loss == pytest.approx(0.5, rel=0.01)
    norm.set_weights([[1, 1], [0, 0.25], *norm.get_weights()[2:]])
    result = model(x)
    assert result[..., 0].std() == pytest.approx(1, rel=0.01)
    assert_allclose(result[..., 1], 0.25, atol=1e-3)


def test_denormals_work_again_after_a_step():
    case = Case(lambda: behind_a_conv((8, 8, 4), layers.Conv2D(4, 3)))
    model, (x, y, *_) = case.model(), case.batches[0]
    model.set_weights([np.full_like(weight, 1e-40) for weight in case.weights])
    assert model.train_on_batch(x, y) == pytest.approx((y**2).mean(), rel=1e-4)
    assert sys.float_info.min / 2 > 0
    assert np.float32(1e-38) / np.float32(10) > 0
