"""The `.pyconv` file: safetensors, with a JSON description. docs/format.md defines it."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..core.trainable import TrainableNetwork
from ..support.atomic import written_atomically
from ..support.validation import check_int
from ..version import __version__
from .architecture import Arrays, build_model, describe_graph
from .limits import MAX_DESCRIPTION_BYTES, MAX_FILE_BYTES, check_limit, checked_size
from .metadata import as_json, describe_meaning, restore_meaning
from .records import Loaded, ModelFactory, Record, expect
from .training_state import describe_training, history_in, restore_training

FORMAT_VERSION = 1

_ENTRY = "pyconv"  # of the safetensors metadata
_LENGTH_BYTES = 8  # a safetensors file starts with the length of its header
_SIGNATURE = b'{"__metadata__":{"pyconv"'  # what follows in the files that we write


def _checksum(arrays: Arrays) -> int:
    crc = 0
    for key in sorted(arrays):
        crc = zlib.crc32(arrays[key].reshape(-1).data, crc)
    return crc


def write(model: TrainableNetwork, path: Path) -> None:
    """Saves the model as it stands between two steps."""
    arrays: Arrays = {}
    with model.lock:
        description = {
            "format_version": FORMAT_VERSION,
            "written_by": f"pyconv {__version__}",
            "graph": describe_graph(model, arrays),
            **describe_meaning(model),
            "training": describe_training(model, arrays),
            "notes": dict(model.notes),
        }
        # safetensors writes an array's memory as it lies, whatever its strides.
        arrays = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        text = as_json(description | {"crc32": _checksum(arrays)})
        content = safetensors.numpy.save(arrays, {_ENTRY: text})
    check_limit("The size of the model in bytes", len(content), MAX_FILE_BYTES)
    _check_header(content[:_LENGTH_BYTES], "the model")
    with written_atomically(path) as stream:
        stream.write(content)


def _check_header(length: bytes, whose: object) -> None:
    size = int.from_bytes(length, "little")
    check_limit(f"The size in bytes of the description of {whose}", size, MAX_DESCRIPTION_BYTES)


def _foreign(path: Path) -> ValueError:
    return ValueError(
        f"{path} is not a pyconv model. Expected a .pyconv file from save, or a .onnx file; "
        "export a model from PyTorch or Keras to ONNX first."
    )


def _opened(path: Path) -> Any:
    size = checked_size(path, MAX_FILE_BYTES)
    with path.open("rb") as stream:
        length, start = stream.read(_LENGTH_BYTES), stream.read(len(_SIGNATURE))
    if start.startswith(b"{") and int.from_bytes(length, "little") <= size:
        _check_header(length, path)
    try:
        return safetensors.safe_open(path, "numpy")
    except safetensors.SafetensorError as error:
        # Before the signature there is only the length, whose upper bytes are zero.
        if not _SIGNATURE.startswith(start) or any(length[4:]):
            raise _foreign(path) from None
        raise ValueError(
            f"{path} is cut short or damaged: it has {size:,} bytes, which do not make a whole "
            f"model ({error}). Copy or download it again."
        ) from None


@contextmanager
def _as_damage(path: Path, writer: Any = None) -> Iterator[None]:
    """Whatever is wrong with the content becomes one ValueError that names the file."""
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing." if isinstance(error, KeyError) else str(error)
        other = isinstance(writer, str) and writer != f"pyconv {__version__}"
        advice = f" It was written by {writer!r:.40}, and this is {__version__}." if other else ""
        raise ValueError(f"{path} is damaged or invalid: {cause:.500}{advice}") from None


def _description(file: Any, path: Path) -> Record:
    metadata = file.metadata() or {}
    if _ENTRY not in metadata:
        raise _foreign(path)
    with _as_damage(path):
        description = expect("The description", json.loads(metadata[_ENTRY]), dict)
        version = check_int("format_version", description["format_version"])
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} comes from a newer pyconv: its format version is {version}, and pyconv "
            f"{__version__} reads up to {FORMAT_VERSION}. Upgrade pyconv to open it."
        )
    return description


def describe(path: str | os.PathLike[str]) -> Record:
    """The JSON description of a `.pyconv` file, without reading its weights."""
    with _opened(path := Path(path)) as file:
        description = _description(file, path)
    with _as_damage(path):
        training = expect("training", description["training"], dict)
        training["history"] = history_in(training)
    return description


def _array(file: Any, key: str) -> Any:
    kind = file.get_slice(key).get_dtype()
    if kind not in ("F32", "U64"):
        raise ValueError(f"{key} has the type {kind}; expected F32 or U64.")
    return file.get_tensor(key)


def read(path: Path, make: ModelFactory[Loaded]) -> Loaded:
    """The model in a file."""
    with _opened(path) as file:
        description = _description(file, path)
        with _as_damage(path, description.get("written_by")):
            keys = file.keys()
            arrays = {key: _array(file, key) for key in keys}
            crc = _checksum(arrays)
            training = expect("training", description["training"], dict)
            seed = check_int("seed", training["seed"], 0, 2**63 - 1)
            model = build_model(description["graph"], arrays, seed, make)
            restore_meaning(model, description)
            model.notes = expect("notes", description["notes"], dict)
            restore_training(model, training, arrays)
            if arrays:
                raise ValueError(f"The array {min(arrays)!r:.80} belongs to nothing in the model.")
            if crc != description["crc32"]:
                raise ValueError("Its arrays have changed since it was saved (wrong checksum).")
    return model
