"""One adapter for each engine. Each is imported only in that engine's process."""

import importlib
from typing import cast

from .base import Engine

_ADAPTERS = {
    "pyconv": ("for_pyconv", "Pyconv"),
    "torch": ("for_torch", "Eager"),
    "torch-compile": ("for_torch", "Compiled"),
    "tensorflow": ("for_tensorflow", "TensorFlow"),
    "jax": ("for_jax", "Jax"),
    "onnxruntime": ("for_onnxruntime", "OnnxRuntime"),
}
PEERS = tuple(name for name in _ADAPTERS if name != "pyconv")


def engine_class(name: str) -> type[Engine]:
    """Import an engine and return its adapter."""
    module, adapter = _ADAPTERS[name]
    return cast("type[Engine]", getattr(importlib.import_module(f".{module}", __name__), adapter))
