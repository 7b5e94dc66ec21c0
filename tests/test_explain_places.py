"""Grad-CAM's heat stays in place where a layer also sees the whole image."""

import numpy as np
import pytest
from networks import graph
from numpy.testing import assert_allclose, assert_array_equal

from pyconv import explain, layers, models


def gated(x):
    mean = layers.GlobalAveragePooling2D()(x)
    return layers.Multiply()([x, layers.Activation("sigmoid")(mean)])


def with_context(x):
    mean = layers.GlobalAveragePooling2D(keepdims=True)(x)
    return layers.Add()([x, layers.UpSampling2D(x.dims[:2])(mean)])


def spot_finder(middle, shape=(16, 24, 1)):
    def body(x):
        x = middle(layers.AveragePooling2D(name="pool")(x))
        x = layers.ReLU(name="last")(layers.Conv2D(1, 1, use_bias=False)(x))
        return layers.Dense(1, use_bias=False)(layers.GlobalAveragePooling2D()(x))

    model = graph(shape, body)
    model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
    return model


@pytest.mark.parametrize(
    "middle",
    [
        gated,
        with_context,
        lambda x: layers.Multiply()([layers.AveragePooling2D((1, 12))(x), x]),
        layers.GroupNormalization(1, center=False),
        layers.Reshape((8, 12, 1)),
    ],
)
def test_the_heat_lies_on_the_evidence(middle):
    image = np.zeros((16, 24, 1), np.float32)
    image[4:6, 16:18] = 1
    heat = explain.grad_cam(spot_finder(middle), image, 1, layer="last")
    assert_array_equal(heat > 0.9, image[..., 0] > 0)


@pytest.mark.parametrize("make", [models.mobilenet_v3, models.efficientnet_b0])
def test_gates_do_not_move_the_last_maps(make):
    model = make((96, 128, 3), 2)
    last = next(node.name for node in reversed(model.nodes) if node.dims[:2] == (3, 4))
    rows, columns = explain.ReceptiveFields(model).centres(last)
    assert_allclose(rows, [0, 32, 64])
    assert_allclose(columns, [0, 32, 64, 96])


def test_maps_after_a_reshape_that_moves_pixels_are_passed_over():
    model = spot_finder(lambda x: layers.Reshape((12, 8, 1))(layers.ReLU(name="before")(x)))
    image = np.random.default_rng(0).random((16, 24, 1))
    expected = explain.grad_cam(model, image, 1, layer="before")
    assert expected.any()
    assert_array_equal(explain.grad_cam(model, image, 1), expected)
    with pytest.raises(ValueError, match=r"no places in the input.*such as before"):
        explain.grad_cam(model, image, 1, layer="last")


def test_an_image_that_is_reshaped_from_rows_gets_no_heat_for_a_signal():
    def body(x):
        x = layers.Conv2D(2, 3)(layers.Reshape((6, 6, 1))(x))
        return layers.Dense(2)(layers.Flatten()(x))

    with pytest.raises(ValueError, match="leave the Reshape out"):
        explain.grad_cam(graph((6, 6), body), np.ones((6, 6)))


@pytest.mark.parametrize("middle", [gated, layers.GroupNormalization(1)])
def test_a_field_that_grows_with_the_image_has_no_size(middle):
    fields = explain.ReceptiveFields(spot_finder(middle, (None, None, 1)))
    assert (fields.size("pool"), fields.size("last")) == ((2, 2), None)
