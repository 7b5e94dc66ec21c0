"""Classifiers that train from scratch in seconds."""

from collections.abc import Sequence

from .. import layers
from ..core.layer import Input
from ..support.validation import format_shape
from .head import head_for
from .sequential import Sequential

_LAST_SIDE = 8  # convnet adds stages until its maps are smaller than this
_FIRST_FILTERS, _MAX_FILTERS = 32, 128


def lenet5(input_shape: Sequence[int], classes: int, *, seed: int | None = None) -> Sequential:
    """LeCun's LeNet-5, with ReLU and max pooling. It needs images of at least 12×12."""
    return Sequential(
        [
            Input(input_shape),
            layers.Normalization(),
            layers.Conv2D(6, 5, padding="same", activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(16, 5, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(120, "relu"),
            layers.Dense(84, "relu"),
            layers.Dense(*head_for(classes)),
        ],
        seed=seed,
    )


def convnet(input_shape: Sequence[int], classes: int, *, seed: int | None = None) -> Sequential:
    """Stages of 3×3 convolution and pooling, more for larger images, then two dense layers."""
    model = Sequential([Input(input_shape), layers.Normalization()], seed=seed)
    if len(model.input.dims) != 3 or None in model.input.dims:
        raise ValueError(
            f"input_shape is {format_shape(model.input.dims)}; expected height×width×channels."
        )
    filters = _FIRST_FILTERS
    while True:
        height, width, _ = (side or 0 for side in model.output.dims)
        if max(height, width) < _LAST_SIDE and len(model.layers) > 1:
            break
        # A side that is already short is padded, and no longer pooled.
        short = min(height, width) < 4
        model.add(
            layers.Conv2D(filters, 3, padding="same" if short else "valid", activation="relu")
        )
        model.add(layers.MaxPooling2D((min(2, height), min(2, width))))
        filters = min(2 * filters, _MAX_FILTERS)
    for layer in (layers.Flatten(), layers.Dense(256, "relu"), layers.Dense(*head_for(classes))):
        model.add(layer)
    return model
