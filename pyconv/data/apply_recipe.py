"""Brings a data set that came as arrays to a recipe, as files are brought to one when decoded."""

import copy
import hashlib
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.fingerprint import content_keys
from ..support.parallel import Report
from . import cache
from .dataset import Dataset
from .image_stack import scale_remarks
from .images.depth import brightness_in
from .images.mask_values import VOID
from .images.masks import Mask, mask_of
from .images.picture import UnreadableError
from .mask_meaning import MaskSet, check_strokes
from .options import ReadOptions
from .recipe import Recipe

_SCALED = ("uint8", "uint16")


def conformed(
    data: Dataset,
    recipe: Recipe,
    options: ReadOptions,
    source: str,
    report: Report,
    remarks: list[str] | None = None,
) -> Dataset:
    """Return the set with its recipe. Images that already fit are not copied.

    What is decided about pixels and mask values is added to `remarks`.
    """
    if data.images.ndim != 4:
        if recipe.size or recipe.channels:
            raise ValueError(f"{source!r} holds rows of numbers, which have no size or channels.")
        return data
    remarks = [] if remarks is None else remarks
    size, parts = data.image_shape[:2], list(filter(None, (data, data.validation))) or [data]
    has_masks = data.labels.shape[1:3] == size
    if _depth(data) == "uint16" and data:
        given, recipe = recipe, recipe.measured(brightness_in(data.images))
        remarks += scale_remarks(recipe.white, recipe.depth) if given.finds_white else []
    recipe = replace(
        recipe,
        size=recipe.size or (None if has_masks else (size[0], size[1])),
        channels=recipe.channels or data.image_shape[2],
        depth=recipe.depth or _depth(data),
        mask_values=(recipe.mask_values or ()) if has_masks else None,
    )
    if has_masks:
        recipe, parts = _with_classes(parts, recipe, options, source, remarks)
    result = None
    for part, title in reversed(list(zip(parts, (source, f"{source} (validation)"), strict=False))):
        images, labels = part.images, part.labels
        moves = recipe.size not in (None, part.image_shape[:2]) or recipe.crop_fraction < 1
        rescales = {_depth(part), recipe.depth} == set(_SCALED)
        if len(images) and (moves or rescales or recipe.channels != part.image_shape[2]):
            images = _prepared(images, recipe, title, report)
            if has_masks:
                labels = np.stack([recipe.prepare_mask(mask) for mask in labels])
        result = Dataset(
            images,
            labels,
            class_names=part.class_names,
            validation=result,
            recipe=recipe,
            task=part.task,
            groups=part.group_labels,
            ignore_class=part.ignore_class,
        )
    assert result is not None
    return result


def _depth(data: Dataset) -> str:
    return data.images.dtype.name if data.images.dtype.name in _SCALED else "float32"


def _with_classes(
    parts: list[Dataset], given: Recipe, options: ReadOptions, source: str, remarks: list[str]
) -> tuple[Recipe, list[Dataset]]:
    """The parts with class numbers for their mask values. Other targets stay as they are."""
    planes = [plane for part in parts for plane in part.labels]
    if not planes or any(p.ndim != 2 or (p.dtype.kind == "f" and (p % 1).any()) for p in planes):
        options.refuse(("ignore", "binary", "classes"), "the masks are not whole numbers")
        return replace(given, mask_values=()), parts
    names = parts[0].class_names
    unchanged = options.ignore is None and not options.binary and options.classes is None
    if (
        names
        and unchanged
        and not (given.mask_void or given.mask_binary)
        and all(0 <= part.labels.min() <= part.labels.max() < len(names) for part in parts)
    ):
        return replace(
            given, mask_values=tuple(range(len(names))), mask_names=None, mask_palette=None
        ), parts

    def mask_at(number: int) -> Mask:
        try:
            return mask_of(planes[number])
        except UnreadableError as error:
            raise ValueError(f"Mask {number} of {source!r} cannot be used: {error}.") from error

    masks = MaskSet(mask_at)
    for number in range(len(planes)):
        masks.add(f"number {number} of {source}", mask_at(number))
    if names and not options.binary and options.classes is None and not given.mask_names:
        recipe = masks.decide(given, replace(options, binary=False))
        recipe = replace(recipe, mask_names=_own_names(names, recipe, source))
    else:
        recipe = masks.decide(given, options)
    remarks += masks.remarks
    numbers, classified = iter(range(len(planes))), []
    for part in map(copy.copy, parts):
        part.labels = np.empty(part.labels.shape, np.uint8)
        for labels in part.labels:
            labels[...] = masks.labels(next(numbers))
        part.class_names, part.ignore_class = recipe.class_names, VOID if masks.has_void else None
        classified.append(part)
    if not names:
        check_strokes(classified[0].images, classified[0].labels, given, recipe, options)
    return recipe, classified


def _own_names(names: list[str], recipe: Recipe, source: str) -> tuple[str, ...]:
    """An archive's names are those of the numbers from 0, or else of its values in rising order."""
    values = recipe.mask_values or ()
    if set(values) <= set(range(len(names))):
        return tuple(names[int(value)] for value in values)
    if len(values) != len(names):
        raise ValueError(
            f"{source!r} has {len(names)} class_names, but its masks hold {list(values)}. "
            "Give a name for each value."
        )
    return tuple(names)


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
