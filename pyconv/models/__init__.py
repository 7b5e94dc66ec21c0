"""Ready-made networks. Each starts with a Normalization, so raw pixel values train as they are."""

from .small import convnet, lenet5

__all__ = ["convnet", "lenet5"]
