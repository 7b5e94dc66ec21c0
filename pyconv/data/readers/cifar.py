"""CIFAR-10 and CIFAR-100, as a folder or as the .tar.gz that it comes in.

The Python version is pickles. They are never unpickled: their values are picked from the list of
their instructions, and none of those is carried out.
"""

import pickletools
import re
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dataset import Dataset
from .listing import splits_to_read
from .tree import children
from .unpacking import GZIP_ERRORS

_FILES = {
    "train": re.compile(r"data_batch_\d(\.bin)?|train"),
    "test": re.compile(r"test_batch(\.bin)?|test"),
    "meta": re.compile(r"batches\.meta(\.txt)?|meta"),
}
_META_KEYS = ("num_vis", "num_cases_per_batch", "coarse_label_names")
_PUSHES_A_VALUE = re.compile(".*(INT|STRING|BYTE|UNICODE|LONG[14]|TRUE|FALSE).*")
_IMAGE_BYTES = 3 * 32 * 32
_MAX_BATCH_BYTES = 2**29  # the largest real one has 155 MB


def holds_cifar(folder: Path) -> bool:
    """Say whether `folder` has CIFAR's files."""
    files = set(children(folder)[1])
    batches = any(_part_of(name) in ("train", "test") and "batch" in name for name in files)
    return batches or {"train", "meta"} <= files


def is_packed_cifar(path: Path) -> bool:
    """Say whether `path` is a tar file that starts with CIFAR's files, which need no unpacking."""
    with suppress(tarfile.TarError, *GZIP_ERRORS), tarfile.open(path) as archive:
        for member in islice(archive, 8):
            if member.size > _MAX_BATCH_BYTES:
                break
            if member.isfile() and _part_of(member.name.rpartition("/")[2]):
                return True
    return False


def load_cifar(path: Path, split: str) -> Dataset:
    """Load the training or the test part."""
    batches, names, parts = {}, None, set()
    try:
        for name, part, content in _files(path, split):
            parts.add(part)
            if part == "meta":
                names = content.decode().split() if name.endswith(".txt") else _names(content)
            elif part == split:
                batches[name] = _binary(content) if name.endswith(".bin") else _pickled(content)
    except (ValueError, tarfile.TarError, *GZIP_ERRORS) as error:
        raise ValueError(
            f"{str(path)!r} is not a whole copy of CIFAR: {error}. Download or copy it again."
        ) from error
    if not parts - {"meta"}:
        raise ValueError(f"{str(path)!r} has none of CIFAR's batches.")
    splits_to_read(sorted(parts - {"meta"}), split, path)
    rows, labels = zip(*(batches[name] for name in sorted(batches)), strict=True)
    images = np.empty((sum(map(len, rows)), 32, 32, 3), np.uint8)
    np.concatenate([row.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1) for row in rows], out=images)
    return Dataset(images, np.concatenate(labels), class_names=names or None)


def _part_of(name: str) -> str | None:
    return next((part for part, pattern in _FILES.items() if pattern.fullmatch(name)), None)


def _files(path: Path, split: str) -> Iterator[tuple[str, str, bytes]]:
    """The name, part and content of each file. Other splits' files are left unread."""

    def wanted(part: str, size: int) -> bool:
        if size > _MAX_BATCH_BYTES:
            raise ValueError(f"a file has {size:,} bytes, past the limit of {_MAX_BATCH_BYTES:,}")
        return part in (split, "meta")

    if path.is_dir():
        for name in children(path)[1]:
            if part := _part_of(name):
                file = path / name
                yield name, part, file.read_bytes() if wanted(part, file.stat().st_size) else b""
        return
    with tarfile.open(path) as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if member.isfile() and (part := _part_of(name)):
                stream = wanted(part, member.size) and archive.extractfile(member)
                yield name, part, stream.read() if stream else b""


def _binary(content: bytes) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    records = np.frombuffer(content, np.uint8).reshape(-1, 1 + _IMAGE_BYTES)
    return records[:, 1:], records[:, 0]


def _values(content: bytes) -> list[Any]:
    """The numbers and strings in a pickle, in order. Bytes come as Latin-1 text."""
    values = []
    for opcode, value, _ in pickletools.genops(content):
        if _PUSHES_A_VALUE.fullmatch(opcode.name) and value != "latin1":
            value = opcode.name == "NEWTRUE" if value is None else value
            values.append(
                value.decode("latin-1") if isinstance(value, bytes | bytearray) else value
            )
    return values


def _after(values: list[Any], keys: tuple[str, ...]) -> list[Any]:
    return next((values[values.index(key) + 1 :] for key in keys if key in values), [])


def _names(content: bytes) -> list[str]:
    following = _after(_values(content), ("label_names", "fine_label_names"))
    return list(takewhile(lambda name: isinstance(name, str) and name not in _META_KEYS, following))


def _pickled(content: bytes) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    values = _values(content)
    following = _after(values, ("labels", "fine_labels"))
    labels = list(takewhile(lambda value: type(value) is int, following))
    size = len(labels) * _IMAGE_BYTES
    places = [i for i, value in enumerate(values) if isinstance(value, str) and len(value) == size]
    if not labels or not places or "u1" not in values:
        raise ValueError("a batch lacks its list of labels, or 3,072 bytes for each")
    # NumPy marks column-major data with a flag before it or, from protocol 5, a letter after it.
    by_column = values[places[0] - 1] is True or "F" in values[places[0] :]
    pixels = np.frombuffer(values[places[0]].encode("latin-1"), np.uint8)
    rows = pixels.reshape((len(labels), _IMAGE_BYTES), order="F" if by_column else "C")
    return rows, np.frombuffer(bytes(labels), np.uint8)
