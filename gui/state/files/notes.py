"""What the app keeps in a saved model's notes, so that opening it goes on where it stopped."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath
from typing import Any

import pyconv
from pyconv import Model
from pyconv.data import Augment, ReadOptions
from pyconv.support.validation import check_float, check_int

from ..training.config import RunConfig

_KEY = "pyconv-gui"
_COUNTS = ("epochs", "batch_size", "limit", "steps_per_epoch")


@dataclass(frozen=True)
class Notes:
    """The data, the share that was held out, and fields of `FitSettings` and of `ReadOptions`."""

    source: str | Path | None = None
    split: float | None = None
    training: dict[str, Any] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)


def write(model: Model, config: RunConfig, file: Path) -> None:
    """The data's path is relative to the file: the two can move together, and no home is named."""
    source, settings = config.data.source, config.settings
    place: dict[str, str] = {"name": source} if isinstance(source, str) else {}
    if isinstance(source, Path):
        with suppress(ValueError):  # on another drive
            place = {"path": PurePath(os.path.relpath(source, file.parent)).as_posix()}
    model.notes[_KEY] = {
        **place,
        **({"reading": config.data.options} if config.data.options else {}),
        "split": config.data.split,
        "balanced": settings.class_weight == "balanced",
        "augment": settings.augment and asdict(settings.augment),
        **{name: getattr(settings, name) for name in _COUNTS},
    }


def read(model: Model, file: Path) -> Notes:
    """Notes that are missing or unsound are none. They never start a download."""
    try:
        kept = model.notes[_KEY]
        training: dict[str, Any] = {
            name: check_int(name, kept[name]) for name in _COUNTS if kept[name] is not None
        }
        training["class_weight"] = "balanced" if kept["balanced"] else None
        training["augment"] = Augment(**kept["augment"]) if kept["augment"] else None
        source: str | Path | None = None
        if "path" in kept and not PurePath(kept["path"]).anchor:
            source = Path(os.path.normpath(file.parent / kept["path"]))
        elif kept.get("name") in pyconv.data.BUILT_IN:
            source = kept["name"]
        split = kept["split"] and check_float("split", kept["split"], 0, 1)
        reading = dict(kept.get("reading", {}))
        if isinstance(reading.get("classes"), str):  # which would name a file to read
            return Notes()
        ReadOptions(**reading)
        return Notes(source, split, training, reading)
    except (KeyError, TypeError, ValueError):
        return Notes()
