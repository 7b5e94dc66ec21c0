import numpy as np
import pytest

import pyconv
from pyconv import explain, layers


def stack(shape, *parts):
    """A model whose every weight is random, biases and statistics too."""
    return randomised(pyconv.Sequential([pyconv.Input(shape), *parts], seed=0))


def randomised(model):
    rng = np.random.default_rng(1)
    model.set_weights(
        [rng.uniform(-0.5 if w.ndim > 1 else 0.1, 0.5, w.shape) for w in model.get_weights()]
    )
    return model


def noise(shape):
    return np.random.default_rng(2).normal(size=shape).astype(np.float32)


def assert_every_window_adds_up(model, image):
    maps = explain.activations(model, image)
    for layer in model.layers:
        scan = explain.Scan.of(model, image, layer.name)
        np.testing.assert_array_equal(scan.y.ravel(), maps[layer.name].ravel())
        for place in np.ndindex(scan.y.shape):
            window = scan.at(*place)
            np.testing.assert_array_equal(window.products, window.patch * window.kernel)
            total = window.channel_sums.sum() + window.bias
            assert total == pytest.approx(window.total, abs=2e-4), (layer.name, place)
            assert window.result == scan.y[place]


def test_windows_add_up_across_skips_and_unpooling():
    image = pyconv.Input((6, 8, 2))
    first = layers.Conv2D(2, 3, padding="same")(image)
    pool = layers.MaxPooling2D(2)
    unpooled = layers.MaxUnpooling2D(pool)(layers.Conv2D(2, 1)(pool(first)))
    joined = layers.Concatenate()([layers.Add()([unpooled, first]), image])
    output = layers.Dense(3, activation="softmax")(layers.Flatten()(joined))
    assert_every_window_adds_up(randomised(pyconv.Model(image, output, seed=0)), noise((6, 8, 2)))


def test_the_first_window_of_the_cross_gives_five():
    model = stack((3, 4, 1), layers.Conv2D(1, 3, use_bias=False))
    model.set_weights([np.reshape([1, 0, 1, 0, 1, 0, 1, 0, 1], (3, 3, 1, 1))])
    image = np.array([[1, 2, 1, 9], [2, 0, 0, 9], [1, 0, 2, 9]], np.float32)[..., None]
    window = explain.window(model, image, "conv2d")
    assert window.products[..., 0].tolist() == [[1, 0, 1], [0, 0, 0], [1, 0, 2]]
    assert window.result == 5


def test_a_maximum_over_negatives_never_picks_the_padding():
    model = stack((2, 2, 1), layers.MaxPooling2D(3, strides=1, padding="same"))
    image = np.array([[-4, -1], [-1, -3]], np.float32)[..., None]
    window = explain.window(model, image, "max_pooling2d")
    assert (window.winner, window.result, window.inside.sum()) == ((1, 2), -1, 4)


def test_softmax_shows_its_fraction():
    window = explain.window(stack((5,), layers.Dense(4, activation="softmax")), noise(5), "dense")
    own, everyone = window.softmax
    assert own / everyone == pytest.approx(window.result, rel=1e-5)


def test_reads_show_the_border_effect_and_unused_rows():
    model = stack((5, 6, 1), layers.Conv2D(1, 3, strides=(1, 2)))
    reads = explain.Scan.of(model, noise((5, 6, 1)), "conv2d").reads
    np.testing.assert_array_equal(reads, np.outer([1, 2, 3, 2, 1], [1, 1, 2, 1, 1, 0]))


def test_a_wrong_layer_or_pixel_is_named():
    model, image = stack((4, 4, 1), layers.Conv2D(2, 3)), noise((4, 4, 1))
    with pytest.raises(ValueError, match=r"'conv'.*conv2d"):
        explain.window(model, image, "conv")
    with pytest.raises(ValueError, match=r"\(2, 0, 0\).*2×2×2"):
        explain.window(model, image, "conv2d", row=2)
