"""The real images that ship inside the package. files/CREDITS.md has their terms."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..dataset import Dataset

_FOLDER = Path(__file__).with_name("files")


def load_bundled(name: str) -> Dataset:
    """Load `digits` or `fashion`. Their classes take turns, so any head of them is balanced."""
    with np.load(_FOLDER / f"{name}.npz") as stored:
        return Dataset(stored["images"], stored["labels"], class_names=stored["class_names"])


def photo() -> NDArray[np.uint8]:
    """Return a photo of a cat, 300×451×3."""
    from PIL import Image

    with Image.open(_FOLDER / "cat.png") as image:
        return np.array(image)
