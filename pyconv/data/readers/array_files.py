"""Recognises the files that hold a whole data set as arrays."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ...support.validation import Pair
from ..dataset import Dataset
from ..options import ReadOptions
from .archives import ARCHIVE_SUFFIXES
from .cifar import holds_cifar, load_cifar
from .file_table import names_files
from .idx import holds_idx, load_idx
from .listing import Listing, splits_to_read
from .npz import load_npz
from .pixel_table import load_pixel_tables
from .split_names import split_named_by
from .table import TABLE_SUFFIXES, Table
from .tree import Tree

Arrays = tuple[Dataset, Listing]
"""A data set, and what was decided about it. The listing has no entries."""

Reader = Callable[[], Arrays]


def in_named_files(folder: Path, split: str, options: ReadOptions) -> Reader | None:
    """IDX files or CIFAR's batches, whose names leave no doubt."""
    for holds, load in ((holds_idx, load_idx), (holds_cifar, load_cifar)):
        if holds(folder):
            return partial(from_arrays, partial(load, folder, split), folder, options)
    return None


def arrays_in_file(
    path: Path, split: str, options: ReadOptions, size: Pair | None
) -> Reader | None:
    """A table of pixels, an .npz file or CIFAR's archive."""
    name = path.name.lower()
    if name.endswith((*TABLE_SUFFIXES, ".txt")):
        return partial(load_pixel_tables, {"train": Table(path)}, split, size, options)
    for suffixes, load in ((".npz", load_npz), (ARCHIVE_SUFFIXES, load_cifar)):
        if name.endswith(suffixes):
            return partial(from_arrays, partial(load, path, split), path, options)
    return None


def arrays_in_folder(
    tree: Tree, split: str, options: ReadOptions, size: Pair | None
) -> Reader | None:
    """The same in a folder, or in the only one below it that has any."""
    suffixes = (*TABLE_SUFFIXES, ".npz")
    folder = ""
    while True:
        here = tree.root / folder
        if reader := in_named_files(here, split, options):
            return reader
        if files := [name for name in tree.files[folder] if name.lower().endswith(suffixes)]:
            break
        inside = [
            f for f in tree.files if f.startswith(folder) and f.count("/") == folder.count("/") + 1
        ]
        if len(inside) != 1:
            return None
        folder = inside[0]
    named = [
        (part, here / n) for n in files if not n.endswith(".npz") and (part := split_named_by(n))
    ]
    if named and len(paths := dict(named)) == len(named):
        if names_files(Table(paths.get("train", named[0][1]))):
            return None
        # A test table that is not asked for stays unread: it often has no labels.
        tables = {part: Table(paths[part]) for part in splits_to_read(paths, split, here)}
        return partial(load_pixel_tables, tables, split, size, options)
    if len(files) > 1:
        raise ValueError(f"{str(here)!r} holds {files[:10]}. Give the path of the one to load.")
    if not files[0].lower().endswith(".npz") and names_files(Table(here / files[0])):
        return None
    return arrays_in_file(here / files[0], split, options, size)


def from_arrays(load: Callable[[], Dataset], source: Path, options: ReadOptions) -> Arrays:
    """Load a set that has neither files nor columns, and tell its task from its labels."""
    names = ["images", "masks", "label_column", "group_column", "group"]
    options.refuse(names, f"{str(source)!r} holds arrays")
    data = load()
    task = _task_of(data, options.task)
    if options.task not in (None, task):
        options.refuse(["task"], f"the labels have the shape {data.labels.shape}")
    if data.labels.ndim < 3:
        options.refuse(["ignore", "binary", "classes"], "the data has no masks")
    for part in filter(None, (data, data.validation)):
        part.task = task
        if task == "numbers":
            part.labels = part.labels.astype(np.float32).reshape(len(part.labels), -1)
        if task in ("tags", "numbers") and len(part.class_names or ()) != part.labels.shape[1]:
            part.class_names = list(map(str, range(part.labels.shape[1])))
    return data, Listing(source)


def _task_of(data: Dataset, wanted: str | None) -> str | None:
    labels = data.labels
    if wanted == "numbers" and labels.ndim <= 2:
        return wanted
    if labels.dtype.kind == "f" and (labels % 1).any():
        return "numbers" if labels.ndim == 2 else None
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all():
        return "tags" if wanted == "tags" or (labels.sum(axis=1) != 1).any() else None
    if labels.ndim == 3 and labels.shape[1:] == data.image_shape[:2]:
        return "masks"
    return "classes" if labels.ndim == 1 else None
