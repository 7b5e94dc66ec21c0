"""The examples of every registered layer, which stand beside its twin, as small networks."""

import pytest
from networks import graph
from reference.registry import EXAMPLES

from pyconv import layers

each_example = pytest.mark.parametrize(
    ("name", "example"),
    [
        pytest.param(name, example, id=f"{name}-{index}")
        for name in layers.REGISTRY
        for index, example in enumerate(EXAMPLES.get(name, ()))
    ],
)


def network_around(name, example, shape=(6, 7, 3), *after):
    """A 1×1 convolution, whose gradient shows the layer's input gradient; the layer; `after`."""
    *sides, channels = shape

    def resolved(value):
        return value(channels) if callable(value) else value

    def make(*first):
        settings = {key: resolved(value) for key, value in example.settings.items()}
        return layers.REGISTRY[name](*first, *map(resolved, example.arguments), **settings)

    def connect(x):
        x = example.connect(make, layers, layers.Conv2D(channels, 1)(x))
        for layer in after:
            x = layer(x)
        return x

    return graph((*sides, 3), connect)
