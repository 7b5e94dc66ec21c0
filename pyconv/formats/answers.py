"""What a user has said about a model file, kept beside it so that the file itself never changes."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from ..support.atomic import written_atomically
from .limits import MAX_DESCRIPTION_BYTES, checked_size
from .records import expect


class Answers(NamedTuple):
    """The arguments of `load_model` that were given."""

    pixels: str | None = None
    classes: list[str] | None = None
    task: str | None = None

    def over(self, earlier: "Answers") -> "Answers":
        """These, and the earlier ones where these say nothing."""
        return earlier._replace(**{k: v for k, v in self._asdict().items() if v is not None})


def place_for(model_file: Path) -> Path:
    """The file of the answers."""
    return model_file.with_name(f"{model_file.name}.pyconv.json")


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def recalled(model_file: Path) -> Answers:
    """The answers for this very file. Those for an earlier one of its name do not count."""
    path = place_for(model_file)
    if not os.path.isfile(path):  # noqa: PTH113  which takes a name that is too long
        return Answers()
    checked_size(path, MAX_DESCRIPTION_BYTES)
    try:
        record = expect("Its content", json.loads(path.read_bytes()), dict)
        if record.get("sha256") != _digest(model_file):
            return Answers()
        kinds: dict[str, Any] = {"pixels": str, "classes": list, "task": str}
        return Answers(
            **{key: expect(key, record[key], kinds[key]) for key in kinds if record.get(key)}
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged ({error}). Delete it, and give --pixels and --classes again."
        ) from None


def remember(model_file: Path, given: Answers) -> bool:
    """Adds these answers to the earlier ones. Returns whether any was new."""
    earlier = recalled(model_file)
    if (answers := given.over(earlier)) == earlier:
        return False
    record = {"sha256": _digest(model_file), **answers._asdict()}
    with written_atomically(place_for(model_file)) as stream:
        stream.write(json.dumps(record, indent=2).encode())
    return True
