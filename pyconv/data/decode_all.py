"""Decodes a list of files once, into arrays of images and masks."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..engine.threads import thread_count
from ..support.parallel import Report, map_in_order
from ..support.validation import Pair, format_count, format_shape
from ..version import __version__
from . import cache, tiles
from .image_stack import ImageStack, MixedSizesError, scale_remarks
from .images.decoding import decode, read_bytes, upright_size
from .images.depth import brightness_of
from .images.mask_values import VOID
from .images.masks import Mask, decode_mask
from .images.picture import UnreadableError
from .images.pixels import Pixels
from .mask_meaning import MaskSet, check_strokes
from .options import ReadOptions
from .readers.listing import Entry
from .recipe import Recipe

__all__ = ["Gathered", "MixedSizesError", "gather"]

Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads take turns at Python, and a smaller file is decoded faster than the turn is handed over.
_MIN_THREADED_BYTES = 4096
_REPORTS = 1000
_SURVEYED = 64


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
    bands: int  # how many, if they are not grey or RGB
    brightness: int | None  # of a 16-bit file
    mask: Mask | None


class _MixedBandsError(Exception):
    """Files differ in their bands, which widening cannot mend."""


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

    said = repr((options.ignore, options.binary, options.classes))
    slot = cache.Slot([root, split, asdict(recipe), said], state)
    if kept := slot.read():
        # Memory, a missing extra or a permission may have been the cause, and not the file.
        retry = _Gatherer(root, entries, Recipe(**kept[0]["tried"]), slot)
        if all(isinstance(retry.read(entries[number]), str) for number, _ in kept[0]["failures"]):
            report(len(entries), len(entries))
        else:
            kept = None
            slot.forget()
    try:
        notes, (images, *masks) = kept or _Gatherer(root, entries, recipe, slot).run(
            options, report
        )
    finally:
        slot.discard_draft()
    recipe = Recipe(**notes["recipe"])
    return Gathered(
        images,
        masks[0] if masks else None,
        notes["keys"],
        notes["failures"],
        recipe,
        notes["sources"],
        recipe.class_names,
        notes["void"],
        notes["remarks"],
    )


def _stamp(root: str, name: str) -> tuple[int, int, int]:
    with suppress(OSError):
        status = os.stat(os.path.join(root, name))  # noqa: PTH116, PTH118
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return 0, 0, 0


class _Gatherer:
    """Takes the files to be alike. If they turn out not to be, it surveys them and starts again."""

    def __init__(self, root: str, entries: list[Entry], recipe: Recipe, slot: cache.Slot) -> None:
        self.root, self.entries, self.slot = root, entries, slot
        self._use(recipe)
        self.tile: Pair | None = None
        self.capacity = len(entries)
        self.remarks: list[str] = []
        some = entries[:: 1 + len(entries) // 16]
        typical = np.median([_stamp(root, entry.name)[0] for entry in some])
        large = typical >= _MIN_THREADED_BYTES or np.prod(recipe.size or 0) > 100**2
        self.threads = thread_count() if large else 1

    def _use(self, recipe: Recipe) -> None:
        # Until the whole set has shown which value is white, each file keeps its own depth.
        self.recipe = recipe
        self.reader = replace(recipe, depth=None) if recipe.finds_white else recipe

    def run(self, options: ReadOptions, report: Report) -> cache.Kept:
        while True:
            try:
                return self._attempt(options, report)
            except _MixedBandsError:
                self._choose_bands()
            except MixedSizesError:
                if self.recipe.mask_values is None:
                    raise
                self._choose_tile()
            self.slot.discard_draft()

    def read(self, entry: Entry) -> _Sample | str:
        """A sample, or the reason why there is none."""
        try:
            content = self._content(entry.name)
            picture = self.reader.open(content)
            pixels = self.reader.fitted(picture)
        except UnreadableError as error:
            return str(error)
        key = int.from_bytes(hashlib.sha256(content).digest()[:8])
        bands = pixels.shape[2] if picture.bands and pixels.shape[2] not in (1, 3) else 0
        deep = isinstance(picture.pixels, np.ndarray) and picture.pixels.dtype == np.uint16
        brightness = brightness_of(picture.without_alpha()) if deep else None
        if self.recipe.mask_values is None:
            return _Sample(pixels, key, bands, brightness, None)
        try:
            mask = decode_mask(self._content(entry.label))
        except UnreadableError as error:
            return f"its mask {entry.label!r} cannot be used: {error}"
        if mask.shape != picture.size:
            return f"it is {format_shape(picture.size)}, but its mask is {format_shape(mask.shape)}"
        return _Sample(pixels, key, bands, brightness, mask)

    def _content(self, name: str) -> bytes:
        try:
            return read_bytes(os.path.join(self.root, name))  # noqa: PTH118
        except OSError as error:
            raise UnreadableError(error.strerror) from error

    def _each(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> closing[Generator[Result, None, None]]:
        return closing(map_in_order(function, items, self.threads))

    def _attempt(self, options: ReadOptions, report: Report) -> cache.Kept:
        total, images = len(self.entries), ImageStack(self.capacity, self.slot)
        keys, sources, failures, brightness = [], [], [], []
        paired: list[str] = []
        masks = MaskSet(lambda number: decode_mask(self._content(paired[number])))
        bands, tiled = None, 0
        report(0, total)
        with self._each(self.read, self.entries) as results:
            for number, (entry, sample) in enumerate(zip(self.entries, results, strict=True)):
                if isinstance(sample, str):
                    failures.append((number, sample))
                else:
                    if bands not in (None, sample.bands) and self.recipe.channels is None:
                        raise _MixedBandsError
                    bands = sample.bands
                    self._check_kind(entry.name, pixels := sample.pixels)
                    for part in tiles.image_tiles(pixels, self.tile) if self.tile else (pixels,):
                        images.add(entry.name, part)
                        keys.append(sample.key)
                        sources.append(number)
                    tiled += self.tile not in (None, pixels.shape[:2])
                    if sample.brightness is not None:
                        brightness.append(sample.brightness)
                    if sample.mask:
                        masks.add(entry.label, sample.mask)
                        paired.append(entry.label)
                if (total - number - 1) % (1 + total // _REPORTS) == 0:
                    report(number + 1, total)
        if not keys:
            raise ValueError(
                f"None of the {total:,} images in {self.root!r} can be read. The first is "
                f"{self.entries[0].name!r}: {failures[0][1]}."
            )
        recipe = images.settle(self.recipe, brightness)
        assert images.stack
        stacks, remarks = [images.stack], list(self.remarks)
        if brightness and self.recipe.finds_white:
            remarks += scale_remarks(recipe.white, recipe.depth)
        if bands:
            recipe = replace(recipe, bands=True)
            remarks.append(f"The images have {bands} bands, and each is a channel.")
        if paired:
            recipe = masks.decide(recipe, options)
            stacks.append(self._labels(masks, len(paired), images))
            check_strokes(stacks[0].array(), stacks[1].array(), self.recipe, recipe, options)
        else:
            recipe = replace(recipe, size=(images.stack.shape[0], images.stack.shape[1]))
        if tiled and self.tile:
            if len(recipe.class_names) > VOID:
                raise ValueError(f"Masks of mixed sizes may have {VOID} classes. Give image_size.")
            remarks.append(
                f"To keep their scale, images of other sizes than {format_shape(self.tile)} are "
                f"cut into tiles or padded with void ({format_count(tiled, 'file')})."
            )
        notes = {
            "keys": keys,
            "sources": sources,
            "failures": failures,
            "recipe": asdict(recipe),
            "tried": asdict(self.recipe),
            "void": VOID if tiled or masks.has_void else None,
            "remarks": remarks + masks.remarks,
        }
        if images.place:
            return self.slot.keep(notes, stacks)
        return notes, [stack.array() for stack in stacks]

    def _check_kind(self, name: str, pixels: Pixels) -> None:
        if self.recipe.depth not in (None, "float32") and pixels.dtype.kind == "f":
            raise ValueError(
                f"{name!r} holds signed or floating-point values, which have no place on "
                f"the {self.recipe.depth} scale that was asked for. Save it with 8 or 16 bits."
            )

    def _labels(self, masks: MaskSet, count: int, images: ImageStack) -> cache.Stack:
        assert images.stack
        stack = cache.Stack(
            np.empty(images.stack.shape[:2], np.uint8), images.stack.count, images.place
        )
        with self._each(
            lambda n: self.recipe.prepare_mask(masks.labels(n)), range(count)
        ) as results:
            for labels in results:
                for part in tiles.mask_tiles(labels, self.tile) if self.tile else (labels,):
                    stack.append(part)
        return stack

    def _choose_tile(self) -> None:
        def size_of(entry: Entry) -> Pair | None:
            with suppress(UnreadableError, OSError):
                return upright_size(os.path.join(self.root, entry.name))  # noqa: PTH118
            return None

        with self._each(size_of, self.entries) as results:
            sizes = list(filter(None, results))
        self.tile = tile = tiles.tile_size(sizes)
        self.capacity = sum(tiles.tile_count(size, tile) for size in sizes)

    def _choose_bands(self) -> None:
        """Follow most of the files. Alpha counts as a band if other files show that it is one."""
        counts, banded = Counter[int](), set()
        for entry in self.entries[:: 1 + len(self.entries) // _SURVEYED]:
            with suppress(UnreadableError):
                picture = decode(self._content(entry.name))
                counts[count := np.atleast_3d(np.asarray(picture.pixels)).shape[2]] += 1
                banded |= {count} if picture.bands else set()
        usual = counts.most_common(1)[0][0] if counts else 3
        if usual in banded:
            self._use(replace(self.recipe, channels=usual, bands=True))
        else:
            self._use(replace(self.recipe, channels=3 if counts.keys() - banded - {1, 2} else 1))
            self.remarks.append("Few images have bands beyond grey or RGB, so those are not used.")
