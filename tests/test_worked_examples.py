"""The examples that a first lecture on convolution works by hand."""

import numpy as np
import pytest
from compare import assert_close, chain
from networks import stripes
from numpy.testing import assert_array_equal

from pyconv import layers, models, ops
from pyconv.explain.receptive_field import ReceptiveFields


def test_a_cross_slides_over_a_five_by_five_image():
    image = [[1, 2, 1, 0, 2], [2, 0, 0, 1, 0], [1, 0, 2, 1, 0], [0, 1, 0, 2, 1], [0, 2, 1, 0, 2]]
    cross = [[1, 0, 1], [0, 1, 0], [1, 0, 1]]
    assert_array_equal(ops.conv2d(image, cross), [[5, 3, 6], [2, 6, 2], [5, 3, 7]])


@pytest.mark.parametrize(
    ("side", "size", "stride", "padding", "expected"),
    [(6, 3, 1, 0, 4), (4, 2, 1, 0, 3), (4, 2, 2, 0, 2), (7, 3, 1, 0, 5), (8, 3, 2, 1, 4)],
)
def test_output_size(side, size, stride, padding, expected):
    model = chain((side, side, 3), layers.Conv2D(11, size, strides=stride, padding=padding))
    assert model.output_shape == (None, expected, expected, 11)
    assert model(np.ones((1, side, side, 3))).shape == (1, expected, expected, 11)
    assert model.get_weights()[0].shape == (size, size, 3, 11)


@pytest.mark.parametrize(("size", "border"), [(3, 1), (5, 2)])
def test_same_padding_is_half_the_kernel(size, border):
    image, kernel = np.arange(42).reshape(6, 7), np.arange(size * size).reshape(size, size)
    padded = ops.conv2d(np.pad(image, border), kernel)
    assert_close(ops.conv2d(image, kernel, padding="same"), padded)


def test_pooling():
    image = [[40, 3, 1, 12], [21, 9, 14, 0], [9, 71, 20, 5], [3, 2, 10, 9]]
    assert_array_equal(ops.max_pool2d(image, 2), [[40, 14], [71, 20]])
    assert_array_equal(ops.avg_pool2d(image, 2), [[18.25, 6.75], [21.25, 11]])


@pytest.mark.parametrize("shift", [(0, 0), (2, 3)])
def test_a_nose_filter_finds_the_nose(shift):
    drawing = [
        "...........",
        "..#.....#..",
        "...........",
        ".....#.....",
        "....#.#....",
        ".....#.....",
        ".#.......#.",
        "..#######..",
    ]
    face = np.array([[mark == "#" for mark in row] for row in drawing])
    image = np.roll(np.pad(face, (0, 3)), shift, axis=(0, 1))
    response = ops.conv2d(image, face[3:6, 4:7], padding="same")
    nose, eye = (4 + shift[0], 5 + shift[1]), (1 + shift[0], 2 + shift[1])
    assert (response[nose], response[eye]) == (4, 0)
    assert np.argwhere(response == response.max()).tolist() == [list(nose)]


def test_a_box_convolved_with_itself_is_a_triangle():
    box = np.ones((1, 50))
    result = ops.conv2d(box, box / 50, padding=((0, 0), (50, 50)), flip=True)
    assert_close(result[0], 1 - abs(np.linspace(-1, 1, 101)))


def test_only_flip_reverses_the_kernel():
    signal, kernel = np.array([1, 4, 2, 8, 5]), np.array([1, 10, 100])
    flipped = ops.conv2d([signal], [kernel], flip=True)
    assert_array_equal(flipped[0], np.convolve(signal, kernel, "valid"))
    model = chain((1, 5, 1), layers.Conv2D(1, (1, 3), use_bias=False))
    model.set_weights([kernel.reshape(1, 3, 1, 1)])
    assert_array_equal(model(signal.reshape(1, 1, 5, 1)).ravel(), np.correlate(signal, kernel))


def test_three_small_kernels_see_as_far_as_one_large():
    deep = chain((9, 9, 8), *(layers.Conv2D(8, 3, use_bias=False) for _ in range(3)))
    wide = chain((9, 9, 8), layers.Conv2D(8, 7, use_bias=False))
    assert (deep.count_params(), wide.count_params()) == (27 * 8**2, 49 * 8**2)
    for model in deep, wide:
        assert ReceptiveFields(model).size(model.layers[-1].name) == (7, 7)


def test_the_network_for_sixty_pixel_colour_images():
    model = models.convnet((60, 60, 3), 2)
    assert isinstance(model.layers[0], layers.Normalization)
    sliding = [tensor for tensor in model.nodes if isinstance(tensor.layer, layers.Sliding)]
    assert [tensor.dims[0] for tensor in sliding] == [58, 29, 27, 13, 11, 5]
    fields = ReceptiveFields(model)
    assert [fields.size(tensor.name)[0] for tensor in sliding] == [3, 4, 8, 10, 18, 22]
    assert model.dims_for((60, 60, 3))["flatten"] == (3200,)
    assert sum(layer.count_params() for layer in model.layers[1:]) == 912_961


def test_dense_on_the_image_then_convolutions():
    model = chain(
        (8, 8, 1),
        layers.Dense(8, activation="relu"),
        layers.Conv2D(8, 3, activation="relu"),
        layers.Conv2D(8, 5, padding="same", activation="relu"),
        layers.MaxPooling2D(3, strides=2, padding="same"),
        layers.Flatten(),
        layers.Dense(3, activation="softmax"),
    )
    history = model.fit(*stripes(), epochs=20, batch_size=8, verbose=0).history
    assert history["accuracy"][-1] == 1


def test_vgg16_has_its_published_size():
    stack = []
    for filters, repeats in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        stack += [layers.Conv2D(filters, 3, padding="same") for _ in range(repeats)]
        stack.append(layers.MaxPooling2D(2))
    stack += [layers.Flatten(), layers.Dense(4096), layers.Dense(4096), layers.Dense(1000)]
    assert chain((224, 224, 3), *stack).count_params() == 138_357_544
