"""Decodes a list of files once, into one array with one size, channel count and scale."""

import hashlib
import os
from contextlib import closing, suppress
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.threads import thread_count
from ..support.parallel import Report, map_in_order
from ..support.validation import format_shape
from ..version import __version__
from . import cache
from .images.decoding import UnreadableError, read_bytes
from .images.limits import MAX_MASK_VALUES
from .images.mask_values import classes_of, value_of
from .images.masks import Mask, decode_mask
from .images.pixels import Pixels, with_channels, with_depth
from .options import ReadOptions
from .readers.listing import Entry
from .recipe import Recipe

# Threads take turns at Python, and a smaller file is decoded faster than the turn is handed over.
_MIN_THREADED_BYTES = 4096
_REPORTS = 1000


class MixedSizesError(ValueError):
    """The images differ in size, and no `image_size` was given."""


class Gathered(NamedTuple):
    """The entries that could be read. `failures` has the number of each other one, and why."""

    images: NDArray[Any]
    masks: NDArray[np.uint8] | None
    keys: list[int]
    failures: list[tuple[int, str]]
    recipe: Recipe
    sources: list[int]  # the number of the entry that each sample comes from
    class_names: list[str]  # of the masks' classes
    ignore_class: int | None  # the label of void in the masks, if they have any
    remarks: list[str]  # what was decided about pixels and mask values, for the user to read


class _Sample(NamedTuple):
    pixels: Pixels
    key: int
    mask: Mask | None


def gather(
    root: str,
    split: str,
    entries: list[Entry],
    recipe: Recipe,
    options: ReadOptions,
    report: Report,
) -> Gathered:
    """Read the entries, with their masks if the recipe's `mask_values` is not None."""
    has_masks = recipe.mask_values is not None

    def state() -> list[Any]:
        names = [name for entry in entries for name in entry[: 1 + has_masks]]
        return [__version__, [(name, _stamp(root, name)) for name in names]]

    slot = cache.Slot([root, split, asdict(recipe)], state)
    if kept := slot.read():
        report(len(entries), len(entries))
    try:
        notes, (images, *masks) = kept or _Gatherer(root, entries, recipe, slot).run(report)
    finally:
        slot.discard_draft()
    mask_array = masks[0] if masks else None
    recipe, failed = Recipe(**notes["recipe"]), dict(notes["failures"])
    sources = [number for number in range(len(entries)) if number not in failed]
    names = [str(value) for value in recipe.mask_values or ()]
    return Gathered(
        images, mask_array, notes["keys"], notes["failures"], recipe, sources, names, None, []
    )


def _stamp(root: str, name: str) -> tuple[int, int, int]:
    with suppress(OSError):
        status = os.stat(os.path.join(root, name))  # noqa: PTH116, PTH118
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return 0, 0, 0


class _Gatherer:
    """Starts with the first file's channels and depth, and widens them if a later file has more."""

    def __init__(self, root: str, entries: list[Entry], recipe: Recipe, slot: cache.Slot) -> None:
        self.root, self.entries, self.recipe, self.slot = root, entries, recipe, slot
        self.stacks: list[cache.Stack] = []  # the images, and any masks
        self.on_disk = False
        self.first_name = ""
        self.codes: list[int] = []  # of mask values, as they were first met
        self.colours: dict[int, tuple[list[int], str]] = {}

    def run(self, report: Report) -> cache.Kept:
        total, keys, failures = len(self.entries), [], []
        some = self.entries[:: 1 + total // 16]
        typical = np.median([_stamp(self.root, entry.name)[0] for entry in some])
        large = typical >= _MIN_THREADED_BYTES or np.prod(self.recipe.size or 0) > 100**2
        report(0, total)
        results = map_in_order(self._read, self.entries, thread_count() if large else 1)
        with closing(results):
            for number, result in enumerate(results):
                if isinstance(result, str):
                    failures.append((number, result))
                else:
                    self._add(self.entries[number], result)
                    keys.append(result.key)
                if (total - number - 1) % (1 + total // _REPORTS) == 0:
                    report(number + 1, total)
        if not keys:
            raise ValueError(
                f"None of the {total:,} images in {self.root!r} can be read. The first is "
                f"{self.entries[0].name!r}: {failures[0][1]}."
            )
        notes = {"keys": keys, "failures": failures, "recipe": asdict(self._settle())}
        if self.on_disk:
            return self.slot.keep(notes, self.stacks)
        return notes, [stack.array() for stack in self.stacks]

    def _content(self, name: str) -> bytes:
        try:
            return read_bytes(os.path.join(self.root, name))  # noqa: PTH118
        except OSError as error:
            raise UnreadableError(error.strerror) from error

    def _read(self, entry: Entry) -> _Sample | str:
        """A sample, or the reason why there is none."""
        try:
            content = self._content(entry.name)
            pixels, size = self.recipe.decode(content)
        except UnreadableError as error:
            return str(error)
        key = int.from_bytes(hashlib.sha256(content).digest()[:8])
        if self.recipe.mask_values is None:
            return _Sample(pixels, key, None)
        try:
            mask = decode_mask(self._content(entry.label))
        except UnreadableError as error:
            return f"its mask {entry.label!r} cannot be used: {error}"
        if mask.indices.shape != size:
            return f"it is {format_shape(size)}, but its mask is {format_shape(mask.indices.shape)}"
        return _Sample(pixels, key, mask._replace(indices=self.recipe.prepare_mask(mask.indices)))

    def _place_for(self, pixels: Pixels) -> cache.Slot | None:
        self.on_disk |= len(self.entries) * pixels.nbytes > cache.MAX_BYTES_IN_MEMORY
        return self.slot if self.on_disk else None

    def _add(self, entry: Entry, sample: _Sample) -> None:
        pixels = sample.pixels
        if self.recipe.depth not in (None, "float32") and pixels.dtype.kind == "f":
            raise ValueError(
                f"{entry.name!r} holds signed or floating-point values, which have no place on "
                f"the {self.recipe.depth} scale that was asked for. Save it with 8 or 16 bits."
            )
        if not self.stacks:
            self.first_name, place = entry.name, self._place_for(pixels)
            firsts = [pixels, sample.mask.indices] if sample.mask else [pixels]
            self.stacks = [cache.Stack(first, len(self.entries), place) for first in firsts]
        elif (pixels.shape, pixels.dtype) != (self.stacks[0].shape, self.stacks[0].dtype):
            pixels = self._reconcile(entry.name, pixels)
        self.stacks[0].append(pixels)
        if sample.mask:
            self.stacks[1].append(self._numbered(entry.label, sample.mask))

    def _reconcile(self, name: str, pixels: Pixels) -> Pixels:
        images, *masks = self.stacks
        if pixels.shape[:2] != images.shape[:2]:
            raise MixedSizesError(
                f"The images differ in size: {self.first_name!r} is "
                f"{format_shape(images.shape[:2])}, and "
                f"{name!r} is {format_shape(pixels.shape[:2])}. Give image_size=(height, width)."
            )
        if pixels.dtype.kind != images.dtype.kind:
            raise ValueError(
                f"{self.first_name!r} holds {images.dtype} values and {name!r} {pixels.dtype} "
                "ones, which share no scale. Save all the images in one way."
            )
        channels = max(pixels.shape[2], images.shape[2])
        depth = np.promote_types(pixels.dtype, images.dtype).name

        def widen(sample: Pixels) -> Pixels:
            return with_depth(with_channels(sample, channels), depth)

        pixels = widen(pixels)
        if (pixels.shape, pixels.dtype) != (images.shape, images.dtype):
            place = self._place_for(pixels)
            self.stacks = [images.changed(widen, place)]
            self.stacks += [stack.changed(np.asarray, place) for stack in masks]
        return pixels

    def _numbered(self, name: str, mask: Mask) -> NDArray[np.uint8]:
        for code, colour in mask.colours.items():
            known, other = self.colours.setdefault(code, (colour, name))
            if known != colour:
                raise ValueError(
                    f"The palettes of {other!r} and {name!r} give index {code} different colours, "
                    "so it may stand for two classes. Save the masks with one palette, or as RGB."
                )
        if self.recipe.mask_values:
            return classes_of(mask.codes, self.recipe.mask_values, name)[mask.indices]
        self.codes += [code for code in mask.codes if code not in self.codes]
        if len(self.codes) > MAX_MASK_VALUES:
            raise ValueError(
                f"With {name!r}, the masks hold over {MAX_MASK_VALUES} values, which is the "
                "limit. Save one value for each class."
            )
        return np.array([self.codes.index(code) for code in mask.codes], np.uint8)[mask.indices]

    def _settle(self) -> Recipe:
        """Number the mask values in their order, and return the recipe that gives these arrays."""
        images = self.stacks[0]
        recipe = replace(self.recipe, channels=images.shape[2], depth=images.dtype.name)
        if recipe.mask_values is None:
            return replace(recipe, size=(images.shape[0], images.shape[1]))
        if self.codes != sorted(self.codes):
            ranks = np.argsort(np.argsort(self.codes)).astype(np.uint8)
            self.stacks[1] = self.stacks[1].changed(ranks.take, self.slot if self.on_disk else None)
        values = recipe.mask_values or tuple(map(value_of, sorted(self.codes)))
        return replace(recipe, mask_values=values)
