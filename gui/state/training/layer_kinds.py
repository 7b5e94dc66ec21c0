"""The layers that can be added to a network, and their settings as text."""

import ast
import dataclasses
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from pyconv import layers

# Each is called with a name. The key is the stem of that name.
KINDS: dict[str, tuple[str, Callable[..., layers.Layer]]] = {
    "conv2d": ("Convolution", partial(layers.Conv2D, 32, 3, activation="relu")),
    "max_pooling2d": ("Max pooling", partial(layers.MaxPooling2D, 2)),
    "average_pooling2d": ("Average pooling", partial(layers.AveragePooling2D, 2)),
    "dense": ("Dense", partial(layers.Dense, 64, activation="relu")),
    "dropout": ("Dropout", partial(layers.Dropout, 0.5)),
    "batch_normalization": ("Batch normalization", layers.BatchNormalization),
    "activation": ("Activation", partial(layers.Activation, "relu")),
    "flatten": ("Flatten", layers.Flatten),
    "global_average_pooling2d": ("Global average pooling", layers.GlobalAveragePooling2D),
    "global_max_pooling2d": ("Global max pooling", layers.GlobalMaxPooling2D),
    "conv2d_transpose": (
        "Transposed convolution",
        partial(layers.Conv2DTranspose, 16, 2, strides=2, activation="relu"),
    ),
    "up_sampling2d": ("Upsampling", partial(layers.UpSampling2D, 2)),
    "zero_padding2d": ("Zero padding", partial(layers.ZeroPadding2D, 1)),
    "cropping2d": ("Cropping", partial(layers.Cropping2D, 1)),
}
CHOICES = {
    "activation": ("relu", "leaky_relu", "sigmoid", "tanh", "softmax", "linear"),
    "interpolation": ("nearest", "bilinear"),
    "padding": ("valid", "same", "1", "2"),
}


def setting_text(value: object) -> str:
    """A setting as the user would type it: (3, 3) is 3×3."""
    if isinstance(value, tuple) and len(value) == 2 and all(type(part) is int for part in value):
        return f"{value[0]}×{value[1]}"
    return "" if value is None else str(value)


def with_settings(layer: layers.Layer, typed: dict[str, str]) -> layers.Layer:
    """A copy of the layer with settings that the user typed; a ValueError says what is wrong."""
    try:
        return dataclasses.replace(layer, **{key: _value(text) for key, text in typed.items()})
    except TypeError as error:
        raise ValueError(str(error)) from error


def _value(text: str) -> Any:
    text = text.strip()
    try:
        return ast.literal_eval(re.sub(r"(?<=\d)\s*[x×X ]\s*(?=\d)", ",", text)) if text else None
    except (ValueError, SyntaxError):
        return text  # a word, such as "same"; the layer says so if it wants a number
