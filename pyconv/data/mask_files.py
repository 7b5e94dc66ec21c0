"""Writes predicted masks as the training masks were saved."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..support.atomic import written_atomically
from .recipe import Recipe


def mask_paths(
    files: Sequence[Path], folder: Path, recipe: Recipe, *, overwrite: bool
) -> dict[Path, Path]:
    """Where each image's mask goes, if that replaces no image and nothing unasked.

    The files' folders are mirrored. a.jpg gives a.png, or a.jpg.png if there is also an a.tif.
    """
    suffix = ".tif" if recipe.restore_mask([[0]]).dtype == np.int32 else ".png"
    places = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100
    root = os.path.commonpath([place.parent for place in places] or [Path()])
    names = [place.relative_to(root) for place in places]
    uses = Counter(str(name.with_suffix("")).casefold() for name in names)
    targets = {
        file: folder / f"{stem if uses[stem.casefold()] == 1 else name}{suffix}"
        for file, name in zip(files, names, strict=True)
        for stem in [str(name.with_suffix(""))]
    }
    images = {file.resolve() for file in files}
    for target in targets.values():
        if target.resolve() in images:
            raise FileExistsError(f"A mask would replace the image {target}. Use another folder.")
        if target.exists() and not overwrite:
            raise FileExistsError(f"{target} exists. Use another folder, or ask to overwrite.")
    return targets


def write_mask(path: Path, mask: NDArray[Any], recipe: Recipe) -> None:
    """Save a result of `restore_mask`, with the recipe's palette if it has one."""
    image = Image.fromarray(mask)
    if recipe.mask_palette and image.mode == "L":
        colours = dict(zip(recipe.mask_values or (), recipe.mask_palette, strict=True))
        image.putpalette(bytes.fromhex("".join(colours.get(n, "#000000")[1:] for n in range(256))))
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_atomically(path) as stream:
        image.save(stream, "TIFF" if mask.dtype == np.int32 else "PNG")
