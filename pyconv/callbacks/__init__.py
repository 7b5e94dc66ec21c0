"""Hooks into `fit`."""

from .base import Callback, Logs, Monitor
from .early_stopping import EarlyStopping, ReduceLROnPlateau
from .recording import CSVLogger, ModelCheckpoint

__all__ = [
    "CSVLogger",
    "Callback",
    "EarlyStopping",
    "Logs",
    "ModelCheckpoint",
    "Monitor",
    "ReduceLROnPlateau",
]
