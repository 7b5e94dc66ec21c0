"""Look inside a model: its maps, the sum behind any pixel, and what each pixel sees."""

from .activations import activations
from .attribution import grad_cam, gradients, saliency
from .feature_visualization import Patch, maximize, top_patches
from .receptive_field import ReceptiveFields, Region, receptive_field
from .review import Review, review
from .window import Scan, Window, window

__all__ = [
    "Patch",
    "ReceptiveFields",
    "Region",
    "Review",
    "Scan",
    "Window",
    "activations",
    "grad_cam",
    "gradients",
    "maximize",
    "receptive_field",
    "review",
    "saliency",
    "top_patches",
    "window",
]
