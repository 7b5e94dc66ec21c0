"""A plain float64 NumPy twin of the engine, with Keras 3's arithmetic.

It reads a model's graph, settings and weights, and shares no code with the library.
"""

from .network import Twin

__all__ = ["Twin"]
