"""Hooks into `fit`."""

from ..core.history import Logs
from .base import Callback, Monitor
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
