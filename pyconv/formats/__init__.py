"""Models in files: pyconv's own, and ONNX."""

import os
from pathlib import Path

from ..models.model import Model
from ..support.atomic import written_atomically
from . import native
from .native import describe

__all__ = ["describe", "export_onnx", "load_model", "save", "written_atomically"]


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Writes a `.pyconv` file. Whatever happens, `path` holds the old file or the new one."""
    if _is_onnx(path := Path(path)):
        raise ValueError(f"{path} is the name of an ONNX file. Use export, or end it in .pyconv.")
    native.write(model, path)


def export_onnx(model: Model, path: str | os.PathLike[str]) -> None:
    """Writes an ONNX file that takes and gives the same arrays as `predict`."""
    if not _is_onnx(path := Path(path)):
        raise ValueError(f"export writes ONNX, but {path} does not end in .onnx. Rename it.")
    from .onnx import write

    write(model, path)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Opens a `.pyconv` or `.onnx` file. Nothing in it is run as code.

    Raises ValueError, with the cause, if the file holds no model that pyconv can use.
    """
    if _is_onnx(path := Path(path)):
        from .onnx import read

        return read(path)
    return native.read(path)
