"""Train convolutional networks fast on a CPU, and see inside them."""

# ruff: noqa: E402 - Ctrl-C is handled before anything loads

import os
import sys


def _is_command() -> bool:
    """Whether this process is one of pyconv's commands. Other programs keep their own Ctrl-C."""
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # Python is still looking for the module to run
        return any(word in ("pyconv", "-mpyconv") for word in sys.orig_argv[-len(sys.argv) :][:1])
    return os.path.basename(program).removesuffix(".exe") in ("pyconv", "pyconv-gui")  # noqa: PTH119


# Python runs this file before any line of a command's own.
if _is_command():
    try:
        from .support import interrupts as _interrupts

        _interrupts.exit_at_once()
    except KeyboardInterrupt:
        sys.exit(130)

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Loads the extension, and reads OpenMP's thread count before another library can change it.
from .engine import threads as _threads  # noqa: F401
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
        transfer,
    )
    from .core.history import History
    from .core.layer import Input, Tensor
    from .engine.shapes import Geometry
    from .inference.predict import Classification
    from .models.loading import load_model
    from .models.model import Model
    from .models.sequential import Sequential
    from .runtime import info, set_num_threads
    from .training.loop import Progress
    from .training.step import DivergenceError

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
    "transfer",
]

# Everything else loads on first use. A public name that is not listed here is a module.
_HOMES = {
    "Classification": ".inference.predict",
    "DivergenceError": ".training.step",
    "Geometry": ".engine.shapes",
    "History": ".core.history",
    "Input": ".core.layer",
    "Model": ".models.model",
    "Progress": ".training.loop",
    "Sequential": ".models.sequential",
    "Tensor": ".core.layer",
    "info": ".runtime",
    "load_model": ".models.loading",
    "set_num_threads": ".runtime",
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
