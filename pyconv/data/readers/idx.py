"""The IDX files that MNIST and its relatives come in, gzipped or not."""

import math
import re
import struct
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dataset import Dataset
from .emnist import emnist_names, is_emnist
from .listing import MissingPartError
from .split_names import SPLIT_NAMES
from .unpacking import GZIP_ERRORS, unpacked

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CHUNK_BYTES = 1 << 20
_FILE_NAME = re.compile(
    r"(?P<set>[^.].*?)??(?P<split>train|val|test|t10k)[-_](?P<role>images|labels)[-_.]idx\d.*",
    re.IGNORECASE,
)


def read_idx(path: Path) -> NDArray[Any]:
    """Return the array in one IDX file, in this machine's byte order."""
    with unpacked(path) as stream:
        try:
            return _parse(stream)
        except (ValueError, *GZIP_ERRORS) as error:
            raise ValueError(
                f"{str(path)!r} is not a whole IDX file: {error}. Download or copy it again."
            ) from error


def holds_idx(folder: Path) -> bool:
    """Say whether `folder` has files named like `train-images-idx3-ubyte`."""
    return folder.is_dir() and bool(_named_files(folder))


def load_idx(folder: Path, split: str) -> Dataset:
    """Load one part of a folder of IDX files. The training part carries any validation part."""
    named = _named_files(folder)
    sets = sorted({name["set"] or "" for name in named})
    if len(sets) > 1:
        raise ValueError(
            f"{str(folder)!r} holds several data sets, whose file names start with {sets}. "
            "Give each a folder of its own."
        )
    # Of a file and its gzipped twin, the one with the shorter name stays: it reads faster.
    files = {
        (SPLIT_NAMES[name["split"].lower()], name["role"].lower()): folder / name.string
        for name in sorted(named, key=lambda name: (-len(name.string), name.string))
    }
    for role in ("images", "labels"):
        if (split, role) not in files:
            raise (MissingPartError if role == "images" else ValueError)(
                f"{str(folder)!r} has no {role} for split={split!r}. Its IDX files are "
                f"{sorted(name.string for name in named)}; add the missing one, or choose "
                "another split."
            )
    images, labels = read_idx(files[split, "images"]), read_idx(files[split, "labels"])
    names = None
    if is_emnist(files[split, "images"]) and images.ndim == 3:
        images = np.ascontiguousarray(images.transpose(0, 2, 1))
        known = np.union1d(labels, read_idx(files.get(("train", "labels"), files[split, "labels"])))
        labels = np.searchsorted(known, labels)
        names = emnist_names(files[split, "images"], known.tolist())
    has_validation = split == "train" and ("validation", "images") in files
    return Dataset(
        images,
        labels,
        class_names=names,
        validation=load_idx(folder, "validation") if has_validation else None,
    )


def _named_files(folder: Path) -> list[re.Match[str]]:
    names = (_FILE_NAME.fullmatch(path.name) for path in folder.iterdir() if path.is_file())
    return [name for name in names if name]


def _parse(stream: BufferedIOBase) -> NDArray[Any]:
    zero, type_code, axes = struct.unpack(">HBB", _read(stream, 4))
    if zero or type_code not in _TYPES or not axes:
        raise ValueError("it does not start with an IDX header")
    shape = struct.unpack(f">{axes}I", _read(stream, 4 * axes))
    dtype = np.dtype(_TYPES[type_code])
    values = np.frombuffer(_read(stream, math.prod(shape) * dtype.itemsize), dtype)
    # Reading to the end also makes gzip test its checksum.
    if stream.read(1):
        raise ValueError(f"it holds more than the {shape} values that its header names")
    return values.reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _read(stream: BufferedIOBase, size: int) -> bytearray:
    """Read exactly `size` bytes. Memory follows what is there, not what a header claims."""
    content = bytearray()
    while len(content) < size:
        chunk = stream.read(min(size - len(content), _CHUNK_BYTES))
        if not chunk:
            raise ValueError(f"it ends {size - len(content):,} bytes early")
        content += chunk
    return content
