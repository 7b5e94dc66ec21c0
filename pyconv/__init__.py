"""Train convolutional networks fast on a CPU, and see inside them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .runtime import info, set_num_threads
from .version import __version__

if TYPE_CHECKING:
    from . import (
        callbacks,
        data,
        explain,
        files,
        formats,
        layers,
        losses,
        metrics,
        models,
        ops,
        optimizers,
        proposal,
    )
    from .core.graph import Input, Tensor
    from .engine.shapes import Geometry
    from .formats import load_model
    from .inference.predict import Classification
    from .models.model import Model
    from .models.sequential import Sequential
    from .training.loop import History, Progress
    from .training.trainer import DivergenceError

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

# Everything loads on first use. A public name that is not listed here is a module.
_HOMES = {
    "Classification": ".inference.predict",
    "DivergenceError": ".training.trainer",
    "Geometry": ".engine.shapes",
    "History": ".training.loop",
    "Input": ".core.graph",
    "Model": ".models.model",
    "Progress": ".training.loop",
    "Sequential": ".models.sequential",
    "Tensor": ".core.graph",
    "load_model": ".formats",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(_HOMES.get(name, f".{name}"), __name__)
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
