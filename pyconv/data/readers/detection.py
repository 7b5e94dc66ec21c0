"""Tells what kind of data a path holds."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...support.validation import Pair
from ..dataset import Dataset
from .cifar import holds_cifar, load_cifar
from .file_table import list_file_tables, names_files
from .folders import list_folders
from .idx import holds_idx, load_idx
from .listing import SPLIT_NAMES, Listing, children, split_named_by, splits_to_read
from .npz import load_npz
from .pixel_table import load_pixel_tables
from .table import TABLE_SUFFIXES, Table

Source = Listing | Callable[[], Dataset]
"""Image files to decode, or a function that reads arrays."""

_EXPECTED = (
    "a folder with a sub-folder of images for each class, images/ beside masks/, a CSV of file "
    "names or of pixels, an .npz file, a folder of IDX files, or CIFAR's batches"
)


def source_at(path: Path, split: str, size: Pair | None = None) -> Source:
    """Recognise a file or a folder. `size` is the shape of the rows of a pixel CSV, if it fits."""
    source = _in_folder(path, split, size) if path.is_dir() else _in_file(path, split, size)
    if source is None:
        raise ValueError(f"{str(path)!r} holds no data that pyconv reads. Expected {_EXPECTED}.")
    return source


def _in_file(path: Path, split: str, size: Pair | None) -> Source | None:
    name = path.name.lower()
    if name.endswith((*TABLE_SUFFIXES, ".txt")):
        return _in_tables({"train": path}, split, size)
    if name.endswith(".npz"):
        return partial(load_npz, path, split)
    if name.endswith((".tar.gz", ".tgz", ".tar")):
        return partial(load_cifar, path, split)
    return None


def _in_tables(paths: dict[str, Path], split: str, size: Pair | None) -> Source:
    tables = {part: Table(path) for part, path in paths.items()}
    if names_files(next(iter(tables.values()))):
        return list_file_tables(tables)
    return partial(load_pixel_tables, tables, split, size)


def _in_folder(folder: Path, split: str, size: Pair | None) -> Source | None:
    if holds_idx(folder):
        return partial(load_idx, folder, split)
    if holds_cifar(folder):
        return partial(load_cifar, folder, split)
    listing = list_folders(folder)
    if listing and (
        listing.masks or len({e.label for e in next(iter(listing.parts.values()))}) > 1
    ):
        return listing
    folders, files = children(folder)
    files = [name for name in files if name.lower().endswith((*TABLE_SUFFIXES, ".npz"))]
    if tables := _split_tables(folder, files):
        # A test table that is not asked for stays unread: it often has no labels.
        return _in_tables(
            {p: tables[p] for p in splits_to_read(tables, split, folder)}, split, size
        )
    if len(files) > 1:
        raise ValueError(f"{str(folder)!r} holds {files[:10]}. Give the path of the one to load.")
    if files:
        return _in_file(folder / files[0], split, size)
    # An archive often unpacks into one more folder.
    wrapped = len(folders) == 1 and folders[0].lower() not in SPLIT_NAMES
    if wrapped and not (folder / folders[0]).is_symlink():
        return _in_folder(folder / folders[0], split, size) or listing
    return listing


def _split_tables(folder: Path, files: list[str]) -> dict[str, Path]:
    """The tables with names like train.csv and mnist_test.csv, if each split has one."""
    tables = [name for name in files if name.lower().endswith(TABLE_SUFFIXES)]
    named = [(split, folder / name) for name in tables if (split := split_named_by(name))]
    return dict(named) if len(dict(named)) == len(named) else {}
