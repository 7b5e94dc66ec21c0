"""Data sets: the built-in ones, and readers for a user's own files."""

from .builtin import photo
from .dataset import Dataset
from .loading import BUILT_IN, load
from .synthetic import shapes

__all__ = ["BUILT_IN", "Dataset", "load", "photo", "shapes"]
