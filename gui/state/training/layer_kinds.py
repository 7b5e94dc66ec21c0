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
    kind.default_name(): (kind.preset.title, partial(kind, **kind.preset.settings))
    for kind in layers.REGISTRY.values()
    if kind.preset
}
CHOICES = {
    "activation": (*layers.ACTIVATIONS[1:], "linear"),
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
