"""Models in files: pyconv's own, and ONNX."""

import os
from pathlib import Path

from ..core.trainable import TrainableNetwork
from . import native
from .native import describe
from .records import Loaded, ModelFactory

__all__ = ["describe", "export_onnx", "load", "save"]


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def save(model: TrainableNetwork, path: str | os.PathLike[str]) -> None:
    """Writes a `.pyconv` file. Whatever happens, `path` holds the old file or the new one."""
    if _is_onnx(path := Path(path)):
        raise ValueError(f"{path} is the name of an ONNX file. Use export, or end it in .pyconv.")
    native.write(model, path)


def export_onnx(model: TrainableNetwork, path: str | os.PathLike[str]) -> None:
    """Writes an ONNX file that takes and gives the same arrays as `predict`."""
    if not _is_onnx(path := Path(path)):
        raise ValueError(f"export writes ONNX, but {path} does not end in .onnx. Rename it.")
    from .onnx import write

    write(model, path)


def load(path: str | os.PathLike[str], make: ModelFactory[Loaded]) -> Loaded:
    """What `pyconv.load_model` does, with the classes left to the caller."""
    if _is_onnx(path := Path(path)):
        from .onnx import read

        return read(path, make)
    return native.read(path, make)
