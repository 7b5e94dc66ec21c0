"""The table of engines. To add one, subclass `base.Engine` in a new file and give it a row.

An adapter is imported only in its engine's process.
"""

import importlib
from collections.abc import Mapping
from typing import NamedTuple, cast

from .base import Engine


class EngineEntry(NamedTuple):
    """An adapter as `module:class`, the tasks that it races at, and its environment variables."""

    adapter: str
    tasks: tuple[str, ...]
    variables: Mapping[str, str] = {}


ENGINES = {
    "pyconv": EngineEntry("for_pyconv:Pyconv", ("train", "predict", "fit")),
    "torch": EngineEntry("for_torch:Eager", ("train", "predict")),
    "torch-compile": EngineEntry("for_torch:Compiled", ("train", "predict")),
    # It gives up precision, so only a suite that names it races it.
    "torch-bfloat16": EngineEntry("for_torch:Autocast", ()),
    "tensorflow": EngineEntry(
        "for_tensorflow:TensorFlow", ("train",), {"KERAS_BACKEND": "tensorflow"}
    ),
    "jax": EngineEntry("for_jax:Jax", ("train",), {"KERAS_BACKEND": "jax"}),
    "onnxruntime": EngineEntry("for_onnxruntime:OnnxRuntime", ("predict",)),
    "openvino": EngineEntry("for_openvino:OpenVino", ("predict",)),
}
PEERS = tuple(name for name in ENGINES if name != "pyconv")


def engine_class(name: str) -> type[Engine]:
    """Import an engine and return its adapter."""
    module, adapter = ENGINES[name].adapter.split(":")
    return cast("type[Engine]", getattr(importlib.import_module(f".{module}", __name__), adapter))
