"""The one listing of a folder's files, which every reader works from."""

import fnmatch
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..options import InapplicableOptionError
from .listing import composed, in_natural_order, is_image
from .split_names import parsed, splits_among

_JUNK = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"}


class Place(NamedTuple):
    """Where a folder is: its split, and the other folders on its path, above and below that."""

    split: str | None
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()
    split_folder: str = ""


class Tree:
    """The files below `root`. A folder is its path from there with a final slash, or ""."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.set_aside: dict[str, str] = {}  # the folders that no reader sees, and why
        self.patterns: dict[str, str] = {}  # each option's, which hold from any working folder

    @cached_property
    def files(self) -> dict[str, list[str]]:
        """The names in each folder, in natural order. The disk is read at the first use."""
        return dict(walk(self.root))

    @cached_property
    def images(self) -> dict[str, list[str]]:
        """The same for the image files, without the folders that have none."""
        found = {folder: list(filter(is_image, names)) for folder, names in self.files.items()}
        return {folder: names for folder, names in found.items() if names}

    @cached_property
    def places(self) -> dict[str, Place]:
        """The place of each folder that has images in or below it."""
        inside: dict[str, Counter[str]] = defaultdict(Counter)
        for folder in self.images:
            above = ""
            for name in parts_of(folder):
                inside[above][name] += 1
                above += f"{name}/"
        places, alone = {"": Place(None)}, set()
        for above, names in inside.items():
            outer = places[above]
            # A folder without siblings may only wrap the splits, whatever its name.
            is_open = outer.split is None or (outer.split_folder in alone and len(names) > 1)
            if above and above in self.images and len(names) == 1:
                is_open = False
            flat = {n: count == 1 or f"{above}{n}/" in self.images for n, count in names.items()}
            splits = splits_among(flat) if is_open else {}
            for name in names:
                folder = f"{above}{name}/"
                if name in splits:
                    places[folder] = Place(splits[name], outer.above + outer.below, (), folder)
                    alone.update([folder] if len(names) == 1 else [])
                elif outer.split:
                    places[folder] = outer._replace(below=(*outer.below, name))
                else:
                    places[folder] = Place(None, (*outer.above, name))
        return places

    @property
    def is_listed(self) -> bool:
        """Whether the disk has been read. A table of whole paths has no need of that."""
        return "files" in self.__dict__

    def paths(self) -> list[str]:
        """The path of every image."""
        return [folder + name for folder, names in self.images.items() for name in names]

    def leave_out(self, top: str, reason: str) -> None:
        """Hide a folder, and all below it, from the readers."""
        self.set_aside[top] = reason
        self.images = {f: names for f, names in self.images.items() if not f.startswith(top)}
        self.__dict__.pop("places", None)

    def pattern_for(self, option: str, given: str | os.PathLike[str] | None) -> str | None:
        """Check a user's folder or pattern. A folder outside the root joins the listing."""
        if given is None:
            return None
        pattern = os.fspath(given).replace("\\", "/")
        for path in (self.root / pattern, Path(pattern).expanduser()):
            if path.is_dir():
                inner = Path(os.path.relpath(path, self.root)).as_posix()
                if inner == ".":
                    pattern = "*"
                elif not inner.startswith(".."):
                    pattern = inner
                elif not any(map(matcher(pattern), self.paths())):
                    self.files |= {f"{inner}/{f}": names for f, names in walk(path)}
                    self.__dict__.pop("images", None)
                    self.__dict__.pop("places", None)
                    pattern = inner
                break
        if not any(map(matcher(pattern), self.paths())):
            raise InapplicableOptionError(
                f"{option} is {given!r}, which matches no image in {str(self.root)!r}. Expected "
                f"a folder, such as one of {[f for f in self.images if f][:8]}, or a pattern "
                "like '*_mask.png'.",
                option,
            )
        self.patterns[option] = pattern
        return pattern


def matcher(pattern: str) -> Callable[[str], bool]:
    """A test of paths. A folder's name also matches its twins in the other splits."""
    if pattern.startswith("!"):
        excluded = matcher(pattern[1:])
        return lambda path: not excluded(path)
    if "*" in pattern:
        match = re.compile(fnmatch.translate(composed(pattern)), re.IGNORECASE).match
        if "/" in pattern:
            return lambda path: bool(match(composed(path)))
        return lambda path: bool(match(composed(path.rpartition("/")[2])))

    def key(folder: str) -> str:
        names = [composed(name) for name in folder.split("/") if name]
        return "/" + "".join(
            f"{name.casefold() if literal else parsed(name).rest}/" for name in names
        )

    # Every split is the twin of `test`, so that name can only mean itself.
    last = parsed(pattern.rstrip("/").rpartition("/")[2])
    literal = not last.rest and last.split != "train"
    wanted, known = key(pattern), dict[str, bool]()

    def matches(path: str) -> bool:
        if (folder := folder_of(path)) not in known:
            known[folder] = wanted in key(folder)
        return known[folder]

    return matches


def folder_of(path: str) -> str:
    """The folder of a file, in a Tree's spelling."""
    return path[: path.rfind("/") + 1]


def stem_of(path: str) -> str:
    """A file's name without its ending."""
    return path.rpartition("/")[2].rpartition(".")[0]


def parts_of(folder: str) -> list[str]:
    """The names on a folder's path."""
    return folder.split("/")[:-1]


def children(folder: str | Path) -> tuple[list[str], list[str]]:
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


def walk(root: Path) -> Iterator[tuple[str, list[str]]]:
    """Each folder with its files. Links are followed, unless they lead to what is listed anyway."""
    pending: list[tuple[str, tuple[Path, ...]]] = [("", (root.resolve(),))]
    while pending:
        folder, trail = pending.pop()
        try:
            folders, files = children(trail[-1])
        except PermissionError:
            if folder.endswith("lost+found/"):
                continue
            raise
        yield folder, files
        for name in reversed(folders):
            if (real := trail[-1] / name).is_symlink():
                real = real.resolve()
                circles = any(above.is_relative_to(real) for above in trail)
                if circles or (folder and real.is_relative_to(trail[-1])):
                    continue
            pending.append((f"{folder}{name}/", (*trail, real)))


def image_files(folder: str | os.PathLike[str]) -> list[Path]:
    """Return the image files below a folder, in natural order, without hidden and system files."""
    root = Path(folder)
    return [root / path for path in Tree(root).paths()]
