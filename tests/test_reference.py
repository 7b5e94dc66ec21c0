"""The twin's gradients against finite differences of its own losses."""

import numpy as np
import pytest
from compare import randomize
from layer_examples import each_example, network_around
from networks import graph, residual, u_shaped, unpooling
from reference import Twin, losses
from reference.registry import EXAMPLES

from pyconv import layers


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
    _, gradients = twin.loss_and_gradients(x, y)
    assert gradients["conv2d"]
    for name, parts in gradients.items():
        for weight, part in zip(twin.weights[name], parts, strict=False):
            assert_slope(lambda: twin.loss_and_gradients(x, y)[0], weight, part, rng)


@each_example
def test_layer(name, example):
    check_network(network_around(name, example))


@pytest.mark.parametrize("connect", [residual, u_shaped, unpooling])
def test_graph(connect):
    check_network(graph((8, 4, 2), connect))


@pytest.mark.parametrize("name", layers.REGISTRY)
def test_every_layer_has_a_twin_with_an_example(name):
    assert EXAMPLES.get(name), f"Give {name} a @twin with an Example in reference/layers.py."
    for example in EXAMPLES[name]:
        assert layers.REGISTRY[name] in map(type, network_around(name, example).layers)


def test_every_layer_is_registered():
    classes = [item for item in vars(layers).values() if isinstance(item, type)]
    concrete = {
        c.__name__ for c in classes if issubclass(c, layers.Layer) and not c.__subclasses__()
    }
    assert concrete <= set(layers.REGISTRY)


@pytest.mark.parametrize(
    ("loss", "classes", "settings"),
    [
        (losses.mse, 3, {}),
        (losses.mae, 3, {"sample_weight": [0.5, 2]}),
        (losses.huber, 3, {"delta": 0.7}),
        (losses.categorical_crossentropy, 3, {"label_smoothing": 0.2, "sample_weight": [0.5, 2]}),
        (losses.binary_crossentropy, 3, {"label_smoothing": 0.2}),
        (losses.dice, 3, {"ignore_class": 1, "sample_weight": [0.5, 2]}),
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
