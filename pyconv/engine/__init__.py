"""Lowers a graph of steps to a program over preallocated buffers, and runs it."""

from .options import forced

__all__ = ["forced"]
