"""`axis` may name the channels in any way that Keras allows, and nothing else."""

from functools import partial

import numpy as np
import pytest
from networks import graph
from numpy.testing import assert_array_equal

import pyconv
from pyconv import layers

KINDS = [
    layers.BatchNormalization,
    layers.LayerNormalization,
    partial(layers.GroupNormalization, 2),
    layers.Normalization,
    layers.Softmax,
    layers.Concatenate,
]


def model_of(layer, shape):
    return graph(shape, lambda x: layer([x, x] if layer.merges else x))


@pytest.mark.parametrize("shape", [(4,), (4, 4), (4, 4, 4)])
@pytest.mark.parametrize("kind", KINDS)
def test_the_last_axis_may_be_given_by_its_number(kind, shape, tmp_path):
    x = np.random.default_rng(0).random((2, *shape))
    model_of(kind(axis=len(shape)), shape).save(tmp_path / "model.pyconv")
    loaded = pyconv.load_model(tmp_path / "model.pyconv")
    assert_array_equal(loaded.predict(x), model_of(kind(axis=-1), shape).predict(x))
    assert loaded.layers[0].axis == -1


@pytest.mark.parametrize(
    ("shape", "axis"), [((4, 4, 4), 1), ((4, 4, 4), -2), ((4, 4), 3), ((4,), 3), ((4,), 0)]
)
@pytest.mark.parametrize("kind", KINDS)
def test_another_axis_is_refused(kind, shape, axis):
    with pytest.raises(ValueError, match=f"axis is {axis}.*channels only"):
        model_of(kind(axis=axis), shape)


def test_several_axes_are_refused():
    assert layers.LayerNormalization(axis=[3]).axis == -1
    with pytest.raises(ValueError, match="channels only"):
        layers.LayerNormalization(axis=[1, 2, 3])
