"""From a name or a path to the reader that fits it."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .builtin import load_bundled
from .dataset import Dataset
from .idx import holds_idx, load_idx
from .synthetic import shapes


class _Format(NamedTuple):
    description: str
    recognises: Callable[[Path], bool]
    load: Callable[[Path, str], Dataset]


_FORMATS = (_Format("a folder of IDX files, like train-images-idx3-ubyte.gz", holds_idx, load_idx),)
_MAKERS: dict[str, Callable[[], Dataset]] = {
    "digits": partial(load_bundled, "digits"),
    "fashion": partial(load_bundled, "fashion"),
    "shapes": shapes,
    "shapes-masks": partial(shapes, 500, size=64, masks=True),
}
_SPLITS = ("train", "validation", "test")

BUILT_IN = tuple(_MAKERS)
"""The names that `load` knows without any file."""


def load(path_or_name: str | os.PathLike[str], *, split: str = "train") -> Dataset:
    """Load a built-in data set by name, or a folder of IDX files.

    | Name | Images |
    |---|---|
    | `digits` | 5,000 MNIST digits, 28×28×1 |
    | `fashion` | 4,000 Fashion-MNIST garments, 28×28×1 |
    | `shapes` | 1,500 drawn shapes, 32×32×3 |
    | `shapes-masks` | 500 drawn scenes, 64×64×3, with masks |

    Args:
        path_or_name: One of these names, or a path. Write `./digits` for a folder of that name.
        split: The part to load from files that come in parts: "train", "validation" or "test".
    """
    if split not in _SPLITS:
        raise ValueError(f"split is {split!r}; expected one of {_SPLITS}.")
    if isinstance(path_or_name, str) and path_or_name in _MAKERS:
        if split != "train":
            raise ValueError(
                f"The built-in {path_or_name!r} has no {split} part. "
                f"Hold one out with load({path_or_name!r}).split(0.2)."
            )
        return _MAKERS[path_or_name]()
    path = Path(path_or_name).expanduser()
    if not path.exists():
        raise FileNotFoundError(
            f"There is no file or folder {str(path)!r}, and the built-in data sets are "
            f"{', '.join(BUILT_IN)}."
        )
    for candidate in _FORMATS:
        if candidate.recognises(path):
            return candidate.load(path, split)
    expected = "; ".join(candidate.description for candidate in _FORMATS)
    raise ValueError(f"{str(path)!r} holds no data that pyconv reads. Expected {expected}.")
