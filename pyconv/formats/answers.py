"""What a user has said about a model file, kept beside it so that the file itself never changes."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from ..support.atomic import written_atomically
from .limits import MAX_DESCRIPTION_BYTES, checked_size
from .records import expect


class Answers(NamedTuple):
    """The arguments of `load_model` that were given."""

    pixels: str | None = None
    classes: list[str] | None = None


def place_for(model_file: Path) -> Path:
    """The file of the answers."""
    return model_file.with_name(f"{model_file.name}.pyconv.json")


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def recalled(model_file: Path) -> Answers:
    """The answers for this very file. Those for an earlier one of its name do not count."""
    path = place_for(model_file)
    if not path.is_file():
        return Answers()
    checked_size(path, MAX_DESCRIPTION_BYTES)
    try:
        record = expect("Its content", json.loads(path.read_bytes()), dict)
        if record.get("sha256") != _digest(model_file):
            return Answers()
        pixels, classes = map(record.get, Answers._fields)
        return Answers(
            None if pixels is None else expect("pixels", pixels, str),
            None if classes is None else expect("classes", classes, list),
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged ({error}). Delete it, and give --pixels and --classes again."
        ) from None


def remember(model_file: Path, given: Answers) -> bool:
    """Adds these answers to the earlier ones. Returns whether any was new."""
    earlier = recalled(model_file)
    answers = Answers(given.pixels or earlier.pixels, given.classes or earlier.classes)
    if answers == earlier:
        return False
    record = {"sha256": _digest(model_file), **answers._asdict()}
    with written_atomically(place_for(model_file)) as stream:
        stream.write(json.dumps(record, indent=2).encode())
    return True
