"""From a name or a path to a Dataset."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from ..support.parallel import Report
from ..support.validation import Pair, check_choice, format_count
from .apply_recipe import conformed
from .builtin.bundled import load_bundled
from .builtin.downloads import DOWNLOADS, load_download
from .builtin.synthetic import shapes
from .dataset import Dataset
from .images.mask_values import MaskValue
from .options import ReadOptions
from .pixel_scale import scaled
from .readers.array_files import from_arrays
from .readers.detection import Source, source_at
from .readers.listing import Listing, MissingPartError, splits_to_read
from .reading import Reading, reading_of
from .recipe import Recipe, image_size

_MAKERS: dict[str, Callable[[], Dataset]] = {
    "digits": partial(load_bundled, "digits"),
    "fashion": partial(load_bundled, "fashion"),
    "shapes": shapes,
    "shapes-masks": partial(shapes, 500, size=64, masks=True),
}
_SECONDS_WITHOUT_A_BAR = 0.3
_NAMED_IN_A_WARNING = 10
_SURVEYED = 64
_CHECKED_SIDE = 32

BUILT_IN = tuple(_MAKERS)
"""The names that `load` knows without any file or download."""


class Survey(NamedTuple):
    """What a set of image files holds. The sizes are those of an even sample of the files."""

    count: int  # type: ignore[assignment]  # of training files
    classes: list[str]  # empty with masks
    size: Pair  # the median height and width
    uniform: bool
    masks: bool


def load(
    path_or_name: str | os.PathLike[str],
    *,
    image_size: int | Pair | None = None,
    channels: int | None = None,
    resize: str | None = None,
    split: str = "train",
    recipe: Recipe | None = None,
    progress: Report | None = None,
    images: str | os.PathLike[str] | None = None,
    masks: str | os.PathLike[str] | None = None,
    task: str | None = None,
    label_column: str | Sequence[str] | None = None,
    group_column: str | None = None,
    group: str | None = None,
    ignore: MaskValue | Sequence[MaskValue] | None = None,
    binary: bool | None = None,
    classes: Sequence[str] | str | os.PathLike[str] | None = None,
    pixels: str | None = None,
) -> Dataset:
    """Load a folder, a file or a named data set.

    A path may hold class folders, images with masks, a CSV of file names or of pixels, an .npz,
    IDX files or CIFAR's batches, or be a zip or tar file of these. The result's `reading` says how
    it was read, and data with two good readings raises `AmbiguousDataError`.

    The names "digits", "fashion", "shapes" and "shapes-masks" are built in; "mnist",
    "fashion-mnist" and "cifar10" are downloaded once.

    Args:
        path_or_name: A path, or one of the names. Write `./digits` for a folder of that name.
        image_size: `(height, width)`, or one side for both. Images of mixed sizes need it.
        channels: 1 or 3, or 4 to keep alpha. By default, 1 if every image is grey and else 3.
        resize: "stretch" (the default), "crop" or "pad".
        split: "train", which carries any validation part along, "validation" or "test".
        recipe: Prepare the images as another set's or a model's were. The above override it.
        progress: Called with `(done, total)`; it may raise to cancel. It replaces the progress
            bar and the warning about skipped files, which are in the result's `skipped`.
        images: The folder of the images, or a pattern for their names such as "*_sat.jpg".
        masks: The same for their masks.
        task: "classes", "tags", "numbers" or "masks".
        label_column: A table's target, or several. "folder" takes the class folders instead.
        group_column: A table's column whose equal values stay on one side of every split.
        group: A regular expression that finds the same in each file's path.
        ignore: Mask values, as the files store them, that are void. "none" keeps all.
        binary: Whether every mask value but the background is one class.
        classes: Names for the mask values, in their rising order, or a file of them.
        pixels: Put the images on a scale: "0-255", "0-1", "-1-1", "imagenet" or "MEAN:STD".
    """
    check_choice("split", split, ("train", "validation", "test"))
    if not isinstance(recipe, Recipe | None):
        raise TypeError(f"recipe is {recipe!r}; expected a Recipe, such as model.recipe.")
    given: dict[str, Any] = {"size": image_size, "channels": channels, "resize": resize}
    if resize not in (None, "crop"):
        given["crop_fraction"] = 1.0
    recipe = replace(recipe or Recipe(), **{k: v for k, v in given.items() if v is not None})
    options = ReadOptions(
        images=images,
        masks=masks,
        task=task,
        label_column=label_column,
        group_column=group_column,
        group=group,
        ignore=ignore,
        binary=binary,
        classes=classes,  # type: ignore[arg-type]
        pixels=pixels,
    )
    with _progress_bar() if progress is None else nullcontext(progress) as report:
        data = _load(path_or_name, split, recipe, options, report)
    if data.skipped and progress is None:
        lines = [f"  {name!r}: {reason}" for name, reason in data.skipped[:_NAMED_IN_A_WARNING]]
        title = f"Skipped {format_count(len(data.skipped), 'file')} (see Dataset.skipped):"
        warnings.warn("\n".join([title, *lines]), stacklevel=2)
    return data


def check(
    path_or_name: str | os.PathLike[str],
    *,
    split: str = "train",
    image_size: int | Pair | None = None,
    progress: Report | None = None,
    **options: Any,
) -> Reading:
    """Say how `load` would read the data, or raise what it would. `options` are `ReadOptions`.

    Every file of the split is decoded, so that those that cannot be read are named too.
    """
    check_choice("split", split, ("train", "validation", "test"))
    recipe, given = Recipe(size=image_size), ReadOptions(**options)  # type: ignore[arg-type]
    with _progress_bar() if progress is None else nullcontext(progress) as report:
        reading: Reading = _load(path_or_name, split, recipe, given, report, small=True).reading
    return reading


def survey(
    path_or_name: str | os.PathLike[str], *, progress: Report | None = None, **options: Any
) -> Survey | None:
    """Look at a set of image files without loading it, so as to choose a size.

    `options` are `ReadOptions`. Named sets and array files give None: their images have one
    size already.
    """
    given = ReadOptions(**options)
    if path_or_name in BUILT_IN + DOWNLOADS:
        return None
    with _progress_bar() if progress is None else nullcontext(progress) as report:
        source = source_at(_path(path_or_name), "train", given, report)
    return None if callable(source) else _survey(source[0], "train")


def _survey(listing: Listing, split: str) -> Survey:
    parts = splits_to_read(listing.parts, split, listing.root)
    entries = [entry for part in parts for entry in listing.parts[part]]
    sizes = []
    for entry in entries[:: 1 + len(entries) // _SURVEYED]:
        with suppress(ValueError, OSError):
            sizes.append(image_size(listing.root / entry.name))
    height, width = np.median(sizes or [image_size(listing.root / entries[0].name)], axis=0)
    return Survey(
        len(listing.parts[split]),
        listing.class_names(split),
        (int(height), int(width)),
        len(set(sizes)) == 1,
        listing.masks,
    )


def _load(
    name: str | os.PathLike[str],
    split: str,
    recipe: Recipe,
    options: ReadOptions,
    report: Report,
    *,
    small: bool = False,
) -> Dataset:
    """With `small`, only the reading is wanted, so images of any sizes will do."""
    source: Source
    if isinstance(name, str) and name in _MAKERS:
        if split != "train":
            raise MissingPartError(
                f"The built-in {name!r} has no {split} part. "
                f"Hold one out with load({name!r}).split(0.2)."
            )
        source, title = partial(from_arrays, _MAKERS[name], Path(name), options), name
    elif isinstance(name, str) and name in DOWNLOADS:
        download = partial(load_download, name, split, report)
        source, title = partial(from_arrays, download, Path(name), options), f"{name} ({split})"
    else:
        source = source_at(path := _path(name), split, options, report, recipe.size)
        title = f"{path.absolute()} ({split})"
    if callable(source):
        data, listing = source()
        tree, remarks = None, list[str]()
        data = conformed(data, recipe, options, title, report, remarks)
    else:
        if recipe.channels not in (None, 1, 3, 4) and not recipe.bands:
            raise ValueError(f"channels is {recipe.channels}; image files give 1, 3 or 4.")
        from .decode_all import MixedSizesError
        from .files import load_listing

        listing, tree = source
        if small and not recipe.size and not listing.masks:
            recipe = replace(recipe, size=(_CHECKED_SIDE, _CHECKED_SIDE))
        try:
            data, remarks = load_listing(listing, split, recipe, options, report)
        except MixedSizesError:
            if not small:
                raise
            recipe = replace(recipe, size=_survey(listing, split).size)
            data, remarks = load_listing(listing, split, recipe, options, report)
    data.reading = reading_of(os.fspath(name), split, data, listing, tree, remarks, options)
    if options.pixels:
        if data.images.ndim != 4 or data.images.dtype.kind != "u":
            options.refuse(["pixels"], "the data holds no 8-bit or 16-bit images")
        data = scaled(data, options.pixels)
        data.validation = data.validation and scaled(data.validation, options.pixels)
    return data


def _path(name: str | os.PathLike[str]) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise TypeError(
            f"The data is a {type(name).__name__}; expected a path or a name. "
            "For arrays, use Dataset(images, labels)."
        )
    path = Path(name).expanduser()
    if name == "" or not path.exists():
        raise FileNotFoundError(
            f"There is no file or folder {os.fspath(name)!r}, and the named data sets are "
            f"{', '.join(BUILT_IN + DOWNLOADS)}."
        )
    return path


@contextmanager
def _progress_bar() -> Iterator[Report]:
    """A bar that appears only if loading takes a while."""
    with ExitStack() as stack:
        start, bar = monotonic(), None

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and monotonic() > start + _SECONDS_WITHOUT_A_BAR:
                from ..support.terminal import progress_bar

                bar = stack.enter_context(progress_bar())
                bar.add_task("Loading", note="")
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done, total=total)

        yield report
