"""Hooks into `fit`."""

from .base import Callback, Logs, Monitor
from .recording import CSVLogger, ModelCheckpoint
from .steering import EarlyStopping, ReduceLROnPlateau

__all__ = [
    "CSVLogger",
    "Callback",
    "EarlyStopping",
    "Logs",
    "ModelCheckpoint",
    "Monitor",
    "ReduceLROnPlateau",
]
