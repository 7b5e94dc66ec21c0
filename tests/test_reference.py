"""The twin's gradients against finite differences of its own losses."""

import numpy as np
import pytest
from compare import behind_a_conv, randomize
from networks import graph, residual, u_shaped, unpooling
from reference import Twin, losses
from reference.layers import BY_CLASS_NAME

from pyconv import layers

REGISTRY = [
    layers.Conv2D(2, (2, 3), strides=(2, 3), padding="same", activation="tanh"),
    layers.Conv2D(2, (3, 2), dilation_rate=(2, 3), padding=((1, 0), (2, 3)), activation="relu"),
    layers.Conv2DTranspose(2, (3, 1), strides=2, activation="leaky_relu"),
    layers.Conv2DTranspose(2, (3, 4), strides=(2, 3), padding="same", use_bias=False),
    layers.MaxPooling2D(3, strides=2, padding="same"),
    layers.AveragePooling2D((2, 3), strides=(1, 2), padding=1),
    layers.GlobalAveragePooling2D(),
    layers.GlobalMaxPooling2D(),
    layers.UpSampling2D((2, 3)),
    layers.UpSampling2D((3, 2), interpolation="bilinear"),
    layers.ZeroPadding2D(((1, 0), (2, 3))),
    layers.Cropping2D(((1, 0), (2, 1))),
    layers.Flatten(),
    layers.Dense(4, activation="softmax"),
    layers.Dropout(0.25, name="dropout"),
    layers.BatchNormalization(),
    layers.BatchNormalization(trainable=False),
    layers.Activation("sigmoid"),
    layers.ReLU(),
    layers.LeakyReLU(0.1),
    layers.Rescaling(0.5, offset=2),
    layers.Normalization(mean=[1, 2, 3], variance=[4, 5, 6]),
]


def assert_slope(function, array, gradient, rng):
    """Nudge `array` in place along a random direction."""
    step = 1e-7 * rng.normal(size=array.shape)
    array += step
    above = function()
    array -= 2 * step
    below = function()
    array += step
    assert (above - below) / 2 == pytest.approx((gradient * step).sum(), rel=1e-5, abs=1e-14)


def check_network(model):
    rng = np.random.default_rng(0)
    twin = Twin(randomize(model, rng))
    x = rng.normal(size=(2, *model.input_shape[1:]))
    y = rng.normal(size=(2, *model.output_shape[1:]))
    kept = {"dropout": rng.random(y.shape) > 0.25}
    _, gradients = twin.loss_and_gradients(x, y, kept=kept)
    assert gradients["conv2d"]
    for name, parts in gradients.items():
        for weight, part in zip(twin.weights[name], parts, strict=False):
            assert_slope(lambda: twin.loss_and_gradients(x, y, kept=kept)[0], weight, part, rng)


@pytest.mark.parametrize("layer", REGISTRY, ids=lambda layer: type(layer).__name__)
def test_layer(layer):
    check_network(behind_a_conv((6, 7, 3), layer))


@pytest.mark.parametrize("connect", [residual, u_shaped, unpooling])
def test_graph(connect):
    check_network(graph((8, 4, 2), connect))


def test_every_layer_has_a_twin():
    classes = [item for item in vars(layers).values() if isinstance(item, type)]
    concrete = {
        c.__name__ for c in classes if issubclass(c, layers.Layer) and not c.__subclasses__()
    }
    assert concrete <= set(BY_CLASS_NAME)


@pytest.mark.parametrize(
    ("loss", "classes", "settings"),
    [
        (losses.mse, 3, {}),
        (losses.categorical_crossentropy, 3, {"class_weight": {0: 3.0}}),
        (losses.sparse_categorical_crossentropy, 3, {"class_weight": {0: 3.0}, "ignore_class": 1}),
        (losses.binary_crossentropy, 3, {}),
        (losses.binary_crossentropy, 1, {"class_weight": {0: 3.0}}),
        (losses.dice, 1, {}),
        (losses.dice, 3, {"ignore_class": 1}),
    ],
)
def test_loss(loss, classes, settings):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(2, 3, 4, classes))
    y = rng.integers(max(classes, 2), size=(2, 3, 4))
    if classes > 1 and "ignore_class" not in settings:
        y = np.eye(classes)[y]
    _, gradient = loss(logits, y, **settings)
    assert_slope(lambda: loss(logits, y, **settings)[0], logits, gradient, rng)
