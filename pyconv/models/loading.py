"""Opens a model file."""

import os

from ..core.layer import Tensor
from .model import Model
from .sequential import Sequential


def _model_between(start: Tensor, end: Tensor, seed: int | None, sequential: bool) -> Model:
    if not sequential:
        return Model(start, end, seed=seed)
    model = Sequential(seed=seed)
    model.connect(start, end)
    return model


def load_model(path: str | os.PathLike[str]) -> Model:
    """Opens a `.pyconv` or `.onnx` file. Nothing in it is run as code.

    Raises ValueError, with the cause, if the file holds no model that pyconv can use.
    """
    from ..formats import load

    return load(path, _model_between)
