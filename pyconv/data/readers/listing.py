"""The list of samples that a folder or a table describes."""

import re
import unicodedata
from collections.abc import Iterable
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
_DIGITS = re.compile("([0-9]+)")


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
    """One reading of a set of files: the samples of each split, before any is decoded.

    `skipped` has what should have been a sample and is not, and `unused` what the reading has no
    need of. `evidence` says in a sentence each why the files are read in this way.
    """

    root: Path
    parts: dict[str, list[Entry]] = field(default_factory=dict)
    skipped: dict[str, list[Skipped]] = field(default_factory=dict)
    task: str = "classes"
    evidence: list[str] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    tables: list[str] = field(default_factory=list)  # that list the samples
    side_tables: list[str] = field(default_factory=list)  # that add groups or a part's labels
    columns: list[str] = field(default_factory=list)  # that the labels come from
    outputs: list[str] = field(default_factory=list)  # the names of the tags or the numbers
    targets: dict[str, list[float]] = field(default_factory=dict)  # their values, by file
    groups: dict[str, str] = field(default_factory=dict)  # by file
    grouped_by: str | None = None

    @property
    def masks(self) -> bool:
        """Whether each entry's label is a mask."""
        return self.task == "masks"

    def skip(self, split: str, name: str, reason: str) -> None:
        """Note what a split leaves out."""
        self.skipped.setdefault(split, []).append(Skipped(name, reason))

    def class_names(self, split: str) -> list[str]:
        """The training part's classes, which number those of every part."""
        if self.task != "classes":
            return self.outputs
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


def natural_keys(names: list[str]) -> list[str]:
    """Keys that sort as people do: 2 before 10, whatever the case."""
    # One pass over all the names is several times as fast as one for each.
    pieces = _DIGITS.split("\0".join([name.replace("\0", "") for name in names]).casefold())
    pieces[1::2] = [digits.zfill(20) for digits in pieces[1::2]]
    return "".join(pieces).split("\0") if names else []


def in_natural_order(names: Iterable[str]) -> list[str]:
    """The names, sorted by their `natural_keys`."""
    names = sorted(names)
    keys = natural_keys(names)
    return [names[index] for index in sorted(range(len(names)), key=keys.__getitem__)]


def composed(name: str) -> str:
    """One spelling for accents, which macOS and other systems store differently."""
    return unicodedata.normalize("NFC", name)


def is_image(name: str) -> bool:
    """Whether a file's name ends as an image's does."""
    return name.lower().endswith(IMAGE_SUFFIXES)
