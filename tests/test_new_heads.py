"""A new head on networks that end in depthwise, separable or grouped convolutions."""

import numpy as np
import pytest
from compare import chain
from numpy.testing import assert_allclose

from pyconv import layers, models

ENDS = {
    "separable": lambda: [layers.SeparableConv2D(3, 3), layers.GlobalAveragePooling2D()],
    "depthwise": lambda: [layers.DepthwiseConv2D(3), layers.GlobalAveragePooling2D()],
    "grouped": lambda: [layers.Conv2D(6, 3, groups=2), layers.GlobalAveragePooling2D()],
    "reshaped": lambda: [
        layers.GlobalAveragePooling2D(keepdims=True),
        layers.Conv2D(3, 1),
        layers.Reshape((3,)),
    ],
}


@pytest.mark.parametrize("end", ENDS)
def test_it_starts_at_zero_on_the_old_features_and_learns(end):
    old = chain((6, 6, 2), layers.Conv2D(4, 1), *ENDS[end](), layers.Softmax())
    new = models.with_new_head(old, 5)
    x, y = np.random.default_rng(0).random((4, 6, 6, 2)), np.full(4, 3)
    assert new.layers[0].weights == old.layers[0].weights
    assert_allclose(new.predict(x), np.full((4, 5), 0.2), rtol=1e-6)
    new.fit(x, y, epochs=2, verbose=0)
    assert (new.predict(x).argmax(axis=1) == y).all()
