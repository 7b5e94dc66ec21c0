"""Train convolutional networks fast on a CPU, and see inside them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import callbacks, layers, losses, metrics, optimizers
from .answers import Classification
from .engine.shapes import Geometry
from .graph import Input, Tensor
from .model import Model
from .runtime import info, set_num_threads
from .sequential import Sequential
from .training.loop import History, Progress
from .training.trainer import DivergenceError
from .version import __version__

if TYPE_CHECKING:
    from . import data, explain, files, formats, models, ops, proposal
    from .formats import load_model

__all__ = [
    "Classification",
    "DivergenceError",
    "Geometry",
    "History",
    "Input",
    "Model",
    "Progress",
    "Sequential",
    "Tensor",
    "__version__",
    "callbacks",
    "data",
    "explain",
    "files",
    "formats",
    "info",
    "layers",
    "load_model",
    "losses",
    "metrics",
    "models",
    "ops",
    "optimizers",
    "proposal",
    "set_num_threads",
]

_ON_USE = {"load_model": ".formats"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("data", "explain", "files", "formats", "models", "ops", "proposal"):
            return import_module(f".{name}", __name__)
        if name in _ON_USE:
            return getattr(import_module(_ON_USE[name], __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
