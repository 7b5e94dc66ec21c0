"""Checks of the layer and the pixel that a user asks about."""

from collections.abc import Collection
from typing import Any

from ..support.validation import MAX_SIZE, check_int


def layer_name(layer: Any, names: Collection[str]) -> str:
    """One of a model's layer names."""
    if not isinstance(layer, str):
        raise TypeError(f"layer is {layer!r}; expected a layer's name: {', '.join(names)}.")
    if layer not in names:
        raise ValueError(f"No layer is named {layer!r}. Choose from {', '.join(names)}.")
    return layer


def indices(**named: Any) -> tuple[int, ...]:
    """Whole numbers. The caller checks their range, since it can name the map's size."""
    return tuple(check_int(name, value, -MAX_SIZE) for name, value in named.items())
