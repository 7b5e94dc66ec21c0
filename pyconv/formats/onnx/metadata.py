"""Class names and preprocessing, as JSON in an ONNX file's metadata."""

import json

import numpy as np
import onnx

from ...core.graph import TARGET_SCALE
from ...core.head import task_of
from ...core.trainable import TrainableNetwork
from ...layers import Rescaling
from ...metrics import COLUMN_TASKS
from ..limits import MAX_DESCRIPTION_BYTES, check_limit
from ..metadata import as_json, describe_meaning, restore_meaning

_KEYS = {
    "class_names": "class_names",
    "recipe": "pyconv.recipe",
    "input_range": "pyconv.input_range",
    "pixels": "pyconv.pixels",
    "task": "pyconv.task",
    "imported": "pyconv.imported",
    "read_options": "pyconv.read_options",
}


def write_metadata(model: TrainableNetwork, proto: onnx.ModelProto) -> None:
    """Stores what the model's input and output stand for."""
    meaning = describe_meaning(model)
    if model.loss is not None and (task := task_of(model)) in COLUMN_TASKS:
        meaning["task"] = task  # since the file does not hold the loss
    texts = {_KEYS[key]: as_json(value) for key, value in meaning.items()}
    onnx.helper.set_model_props(proto, texts)


def is_ours(proto: onnx.ModelProto) -> bool:
    """Whether pyconv exported it. Others may put anything under the same plain key."""
    return any(entry.key == _KEYS["recipe"] for entry in proto.metadata_props)


def read_metadata(model: TrainableNetwork, proto: onnx.ModelProto) -> None:
    """Gives the model what `write_metadata` stored, if it did."""
    model.imported = not is_ours(proto)
    if is_ours(proto):
        found = {entry.key: entry.value for entry in proto.metadata_props}
        texts = {key: found.get(_KEYS[key], "null") for key in _KEYS}
        size = sum(map(len, texts.values()))
        check_limit("The size of its metadata", size, MAX_DESCRIPTION_BYTES)
        restore_meaning(model, {key: json.loads(text) for key, text in texts.items()})
        last = model.nodes[-1].layer
        if model.task == "numbers" and isinstance(last, Rescaling) and np.all(last.scale):
            last.name = TARGET_SCALE  # which the graph does not keep
