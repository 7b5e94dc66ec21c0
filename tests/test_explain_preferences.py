"""Top patches and maximised inputs."""

import numpy as np
import pytest
from compare import chain
from networks import classifier, stripes
from numpy.testing import assert_allclose, assert_array_equal
from reference import Twin

from pyconv import data, explain, layers, models


def edge_finder(shape=(12, 12, 1)):
    """Filter 0 likes dark above bright. Filter 1 is the same, but its bias keeps it off."""
    model = chain(shape, layers.Rescaling(1 / 255), layers.Conv2D(2, 2, activation="relu"))
    edge = np.array([[-1.0, -1], [1, 1]])[..., None, None]
    model.set_weights([edge.repeat(2, axis=3), [0, -10]])
    return model


def test_top_patches_are_the_best_of_each_image_in_order():
    images = np.random.default_rng(0).integers(256, size=(300, 12, 12, 1), dtype=np.uint8)
    model, calls = edge_finder(), []
    patches = explain.top_patches(
        model, images, "conv2d", count=5, progress=lambda *call: calls.append(call)
    )
    maps = Twin(model).predict(images)[..., 0]
    assert_allclose([p.value for p in patches], np.sort(maps.max(axis=(1, 2)))[:-6:-1], rtol=1e-5)
    assert len({patch.sample for patch in patches}) == 5
    for sample, row, column, value, region, pixels in patches:
        assert value == pytest.approx(maps[sample, row, column])
        assert region == (row, column, 2, 2)
        assert_array_equal(pixels, images[sample, row : row + 2, column : column + 2], strict=True)
    assert calls == [(256, 300), (300, 300)]


def test_top_patches_count_samples_within_a_split():
    _, held_out = data.Dataset(*stripes()).split(0.25)
    model, (images, _) = classifier(), held_out.arrays()
    patches = explain.top_patches(model, held_out, target=2, count=100)
    assert [p.sample for p in patches] == np.argsort(-Twin(model).run(images).logits[:, 2]).tolist()
    assert_array_equal(patches[0].pixels, images[patches[0].sample])


def test_one_sigmoid_has_two_classes_to_excite():
    model, (images, _) = classifier(classes=1, activation="sigmoid"), stripes()
    scores = model.predict(images)[:, 0]
    assert explain.top_patches(model, images, target=0)[0].sample == scores.argmin()
    assert explain.top_patches(model, images, target=1)[0].sample == scores.argmax()
    low, high = model.predict([explain.maximize(model, target=target) for target in (0, 1)])
    assert low < scores.min() < scores.max() < high


@pytest.mark.parametrize("channel", [0, 1])
def test_an_edge_filter_is_maximised_by_stripes_within_the_range_even_if_it_is_dead(channel):
    model = edge_finder((None, None, 1))
    image = explain.maximize(model, "conv2d", channel, input_dims=(10, 14, 1))
    assert image.shape == (10, 14, 1)
    assert (image.min(), image.max()) == (0, 255)
    assert abs(np.diff(image, axis=0)).mean() > 3 * abs(np.diff(image, axis=1)).mean()
    assert model.predict(image[None])[..., 0].max() == pytest.approx(2)


def test_maximize_beats_the_data_on_a_graph_and_repeats():
    masks = data.shapes(16, size=18, masks=True)
    model = models.unet(masks.image_shape, 4, width=4, depth=2, seed=0)
    model.fit(masks, verbose=0)
    image = explain.maximize(model, "conv2d_4", 1)
    assert model.input_range[0] <= image.min() < image.max() <= model.input_range[1]
    means = [
        np.maximum(explain.activations(model, x)["conv2d_4"][..., 1], 0).mean()
        for x in (image, *masks.images)
    ]
    assert np.argmax(means) == 0
    assert_array_equal(explain.maximize(model, "conv2d_4", 1), image)


def test_without_a_gradient_the_image_stays_finite():
    model = chain((4, 4, 1), layers.Conv2D(1, 3, kernel_initializer="zeros"))
    assert_allclose(explain.maximize(model, "conv2d"), 0.5, atol=0.15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either a layer"),
        ({"layer": "conv2d", "target": 0}, "either a layer"),
        ({"layer": "conv2d", "channel": 4}, "channel is 4.*0 to 3"),
        ({"layer": "conv"}, "No layer is named"),
    ],
)
def test_a_bad_choice_of_unit_is_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        explain.maximize(classifier(), **settings)
    with pytest.raises((ValueError, TypeError), match=message):
        explain.top_patches(classifier(), stripes()[0], **settings)
