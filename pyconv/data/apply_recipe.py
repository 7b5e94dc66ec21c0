"""Brings a data set that came as arrays to a recipe, as files are brought to one when decoded."""

import hashlib
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.fingerprint import content_keys
from ..support.parallel import Report
from . import cache
from .dataset import Dataset
from .images.limits import MAX_MASK_VALUES
from .images.mask_values import MaskValue, classes_of
from .options import ReadOptions
from .recipe import Recipe

_SCALED = ("uint8", "uint16")


def conformed(
    data: Dataset, recipe: Recipe, options: ReadOptions, source: str, report: Report
) -> Dataset:
    """Return the set with its recipe. Images that already fit are not copied."""
    if data.images.ndim != 4:
        if recipe.size or recipe.channels:
            raise ValueError(f"{source!r} holds rows of numbers, which have no size or channels.")
        return data
    height, width, channels = data.image_shape
    stored = data.images.dtype.name if data.images.dtype.name in _SCALED else "float32"
    has_masks = data.labels.shape[1:3] == (height, width)
    recipe = replace(
        recipe,
        size=recipe.size or (None if has_masks else (height, width)),
        channels=recipe.channels or channels,
        depth=recipe.depth or stored,
        mask_values=_mask_values(data, recipe, source) if has_masks else None,
    )
    images, labels, names = data.images, data.labels, data.class_names
    if recipe.mask_values and names is None:
        labels = np.empty(labels.shape, np.uint8)
        for mask, classes in zip(data.labels, labels, strict=True):
            codes, indices = np.unique(mask, return_inverse=True)
            classes[...] = classes_of(codes.astype(int).tolist(), recipe.mask_values, source)[
                indices
            ]
        names = [str(value) for value in recipe.mask_values]
    moves = recipe.size not in (None, (height, width)) or recipe.crop_fraction < 1
    rescales = {stored, recipe.depth} == set(_SCALED)
    if len(images) and (moves or rescales or recipe.channels != channels):
        images = _prepared(images, recipe, source, report)
        if has_masks:
            labels = np.stack([recipe.prepare_mask(mask) for mask in labels])
    validation = data.validation and conformed(
        data.validation, recipe, options, f"{source} (validation)", report
    )
    return Dataset(
        images,
        labels,
        class_names=names,
        validation=validation,
        recipe=recipe,
        task=data.task,
        groups=data.groups,
        ignore_class=data.ignore_class,
    )


def _mask_values(data: Dataset, recipe: Recipe, source: str) -> tuple[MaskValue, ...]:
    """The values of the classes; none if the masks are targets of another kind."""
    if data.labels.ndim != 3 or (data.labels.dtype.kind == "f" and (data.labels % 1).any()):
        return ()
    if data.class_names:
        return tuple(range(len(data.class_names)))
    if recipe.mask_values:
        return recipe.mask_values
    values: set[int] = set()
    for part in filter(None, (data, data.validation)):
        for mask in part.labels:
            values.update(map(int, np.unique(mask)))
            if len(values) > MAX_MASK_VALUES:
                raise ValueError(f"The masks of {source!r} hold over {MAX_MASK_VALUES} values.")
    return tuple(sorted(values))


def _prepared(images: NDArray[Any], recipe: Recipe, source: str, report: Report) -> NDArray[Any]:
    def state() -> list[Any]:
        return [
            images.shape,
            images.dtype.str,
            hashlib.sha256(content_keys(images).data).hexdigest(),
        ]

    first, slot = recipe.prepare(images[0]), cache.Slot([source, asdict(recipe)], state)
    on_disk = len(images) * first.nbytes > cache.MAX_BYTES_IN_MEMORY
    if on_disk and (kept := slot.read()):
        return kept[1][0]
    try:
        stack = cache.Stack(first, len(images), slot if on_disk else None)
        for image in images:
            stack.append(recipe.prepare(image))
            if (len(images) - stack.count) % 100 == 0:
                report(stack.count, len(images))
        return slot.keep({}, [stack])[1][0] if on_disk else stack.array()
    finally:
        slot.discard_draft()
