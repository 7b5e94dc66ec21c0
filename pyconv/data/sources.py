"""Tells what kind of data a path holds."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from .dataset import Dataset
from .folders import list_folders
from .idx import holds_idx, load_idx
from .listing import Listing

Source = Listing | Callable[[str], Dataset]
"""Image files to decode, or a function that reads the arrays of a split."""

_EXPECTED = (
    "a folder with a sub-folder of images for each class, images/ beside masks/, a CSV of file "
    "names or of pixels, an .npz file, a folder of IDX files, or CIFAR's batches"
)


def source_at(path: Path) -> Source:
    """Recognise a file or a folder."""
    source = _in_folder(path)
    if source is None:
        raise ValueError(f"{str(path)!r} holds no data that pyconv reads. Expected {_EXPECTED}.")
    return source


def _in_folder(folder: Path) -> Source | None:
    if holds_idx(folder):
        return partial(load_idx, folder)
    return list_folders(folder)
