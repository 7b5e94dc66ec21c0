"""Look inside a model: its maps, the sum behind any pixel, and what each pixel sees."""

from .activations import activations
from .receptive_field import ReceptiveFields, Region, receptive_field
from .window import Scan, Window, window

__all__ = [
    "ReceptiveFields",
    "Region",
    "Scan",
    "Window",
    "activations",
    "receptive_field",
    "window",
]
