"""ONNX, both ways. docs/onnx.md lists what is supported."""

try:
    import onnx  # noqa: F401
except ImportError as error:
    raise ImportError("ONNX files need the onnx package. Run: pip install onnx") from error

from .reader import read
from .writer import write

__all__ = ["read", "write"]
