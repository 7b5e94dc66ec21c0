import pyconv._core as core

__all__ = ["core"]
