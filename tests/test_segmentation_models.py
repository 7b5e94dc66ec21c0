"""U-Net and SegNet."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from compare import Case
from networks import graph
from numpy.testing import assert_array_equal

from pyconv import data, explain, layers, models, optimizers

both = pytest.mark.parametrize("make", [models.unet, models.segnet])


@both
@pytest.mark.parametrize("size", [(1, 1), (2, 7), (16, 16), (17, 31), (30, 9)])
def test_the_output_has_the_size_of_the_image(make, size):
    fixed, free = (make((*sides, 1), 3, width=2, seed=0) for sides in (size, (None, None)))
    assert fixed.output_shape == (None, *size, 3)
    x = np.random.default_rng(0).random((2, *size, 1))
    assert_array_equal(fixed.predict(x), free.predict(x), strict=True)


@both
def test_two_classes_share_one_sigmoid(make):
    model = make((8, 8, 1), 2, width=2)
    assert (model.output_shape[-1], model.layers[-1].activation) == (1, "sigmoid")


@pytest.mark.parametrize(
    ("make", "filters"),
    [
        (models.unet, [5, 5, 10, 10, 20, 20, 10, 10, 5, 5, 3]),
        (models.segnet, [5, 5, 10, 10, 10, 5, 5, 5, 3]),
    ],
)
def test_width_and_depth_set_the_filters(make, filters):
    model = make((8, 8, 1), 3, width=5, depth=2)
    assert [x.filters for x in model.layers if isinstance(x, layers.Conv2D)] == filters


@both
def test_uneven_sizes_match_the_twin(make):
    Case(lambda: make((None, None, 2), 3, width=3, depth=2), shape=(9, 7, 2)).check_everywhere()


def crossed(x):
    wide, tall = layers.Conv2D(2, (3, 1))(x), layers.Conv2D(3, (1, 2))(x)
    return layers.Concatenate(crop=True)([wide, tall, x])


def test_a_cropping_concatenate_keeps_the_top_left_corner():
    model, x = graph((6, 5, 1), crossed), np.arange(30.0).reshape(1, 6, 5, 1)
    assert_array_equal(model.predict(x)[..., -1:], x[:, :4, :4])
    assert explain.window(model, x[0], "concatenate", 3, 2, 5).result == x[0, 3, 2, 0]
    Case(lambda: graph((6, 5, 1), crossed)).check_everywhere()


@both
def test_it_learns_at_one_size_and_predicts_at_another(make):
    def objects(count, size, seed):
        images, masks = data.shapes(count, size=size, masks=True, seed=seed).arrays()
        return images, masks > 0

    model = make((None, None, 3), 2, width=8, depth=2, seed=0)
    model.compile(optimizers.Adam(0.01))
    model.fit(*objects(160, 24, 0), epochs=3, batch_size=8, verbose=0)
    assert model.evaluate(*objects(20, (37, 29), 1)).mean_iou > 0.85


@both
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_shape": (8, 8)}, "Grey images have 1 channel"),
        ({"classes": 1}, "classes is 1"),
        ({"depth": 0}, "depth is 0"),
        ({"width": 1.5}, "width is 1.5"),
        ({"width": 64, "depth": 8}, "Lower either"),
    ],
)
def test_a_bad_argument_is_named(make, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(**{"input_shape": (8, 8, 1), "classes": 3} | settings)


@pytest.mark.parametrize("name", ["unet", "segnet"])
def test_the_examples_reach_their_score(name):
    names = runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}_shapes.py"))
    assert names["model"].evaluate(names["held_out"]).mean_iou > 0.85
