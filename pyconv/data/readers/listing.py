"""Finding files, and the list of samples that a folder or a table describes."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

IMAGE_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in (
        *("png", "jpg", "jpeg", "jpe", "jfif", "tif", "tiff", "webp", "bmp", "gif"),
        *("pgm", "ppm", "pbm", "pnm", "avif", "heic", "heif", "jp2"),
    )
)
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}
_JUNK = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"}
_DIGITS = re.compile("[0-9]+")


class MissingPartError(ValueError):
    """The data has no part for the split that was asked for."""


class Skipped(NamedTuple):
    """A file or folder that gave no sample."""

    name: str
    reason: str


class Entry(NamedTuple):
    """One sample. `name` is its path from the listing's root, as is a mask's `label`."""

    name: str
    label: str


@dataclass
class Listing:
    """The samples of each split, before any is decoded."""

    root: Path
    parts: dict[str, list[Entry]] = field(default_factory=dict)
    skipped: dict[str, list[Skipped]] = field(default_factory=dict)
    masks: bool = False

    def skip(self, split: str, name: str, reason: str) -> None:
        """Note what a split leaves out."""
        self.skipped.setdefault(split, []).append(Skipped(name, reason))

    def class_names(self, split: str) -> list[str]:
        """The training part's classes, which number those of every part."""
        known = {entry.label for entry in self.parts.get("train") or self.parts[split]}
        names = in_natural_order(known)
        for part in splits_to_read(self.parts, split, self.root):
            for entry in self.parts[part]:
                if entry.label not in known:
                    raise ValueError(
                        f"{entry.name!r} has the class {entry.label!r}, but the training part has "
                        f"only {names[:20]}. Rename or remove that class."
                    )
        return names


def splits_to_read(present: Iterable[str], split: str, source: Path) -> list[str]:
    """The split that was asked for and, after a training part, any validation part."""
    parts = list(present)
    if split not in parts:
        raise MissingPartError(
            f"{str(source)!r} has no {split} part, only {' and '.join(map(repr, parts))}. "
            "Choose that with split=, or hold samples out with Dataset.split(0.2)."
        )
    return [split, "validation"] if split == "train" and "validation" in parts else [split]


def split_named_by(file_name: str) -> str | None:
    """The split in a name like train.csv or mnist_test.csv."""
    words = re.split("[^a-z0-9]", file_name.lower())
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


def natural_key(name: str) -> tuple[str, str]:
    """Sorts as people do: 2 before 10, whatever the case."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name.casefold()), name


def in_natural_order(names: Iterable[str]) -> list[str]:
    """The names, sorted by `natural_key`."""
    return sorted(names, key=natural_key)


def composed(name: str) -> str:
    """One spelling for accents, which macOS and other systems store differently."""
    return unicodedata.normalize("NFC", name)


def is_image(name: str) -> bool:
    """Whether a file's name ends as an image's does."""
    return name.lower().endswith(IMAGE_SUFFIXES)


def children(folder: Path) -> tuple[list[str], list[str]]:
    """The names of a folder's sub-folders and files, without hidden and system ones."""
    folders: list[str] = []
    files: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name[0] == "." or entry.name.lower() in _JUNK:
                continue
            if entry.is_dir():
                folders.append(entry.name)
            elif entry.is_file() or entry.is_symlink():  # a broken link is reported when read
                files.append(entry.name)
    return in_natural_order(folders), in_natural_order(files)


def files_under(folder: Path, seen: set[Path] | None = None) -> Iterator[str]:
    """The path from `folder` of each file below it. Links are followed, to each folder once."""
    real = folder.resolve()
    seen = set(real.parents) if seen is None else seen
    if real in seen:
        return
    seen.add(real)
    folders, files = children(folder)
    yield from files
    for name in folders:
        yield from (f"{name}/{file}" for file in files_under(folder / name, seen))


def image_files(folder: str | os.PathLike[str]) -> list[Path]:
    """Return the image files below a folder, in natural order, without hidden and system files."""
    root = Path(folder)
    return [root / name for name in files_under(root) if is_image(name)]
