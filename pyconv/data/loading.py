"""From a name or a path to a Dataset."""

import os
import warnings
from collections.abc import Callable, Iterator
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
from .options import ReadOptions
from .readers.detection import source_at
from .readers.listing import Listing, MissingPartError, splits_to_read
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
    **options: Any,
) -> Dataset:
    """Load a folder, a file or a named data set.

    A path may hold class folders, images/ beside masks/, a CSV of file names or of pixels, an
    .npz, IDX files or CIFAR's batches. The names "digits", "fashion", "shapes" and "shapes-masks"
    are built in; "mnist", "fashion-mnist" and "cifar10" are downloaded once.

    Args:
        path_or_name: A path, or one of the names. Write `./digits` for a folder of that name.
        image_size: `(height, width)`, or one side for both. Images of mixed sizes need it.
        channels: 1 or 3, or 4 to keep alpha. By default, 1 if every image is grey and else 3.
        resize: "stretch" (the default), "crop" or "pad".
        split: "train", which carries any validation part along, "validation" or "test".
        recipe: Prepare the images as another set's or a model's were. The above override it.
        progress: Called with `(done, total)`; it may raise to cancel. It replaces the progress
            bar and the warning about skipped files, which are in the result's `skipped`.
        **options: The fields of `ReadOptions`.
    """
    check_choice("split", split, ("train", "validation", "test"))
    if not isinstance(recipe, Recipe | None):
        raise TypeError(f"recipe is {recipe!r}; expected a Recipe, such as model.recipe.")
    given: dict[str, Any] = {"size": image_size, "channels": channels, "resize": resize}
    if resize not in (None, "crop"):
        given["crop_fraction"] = 1.0
    recipe = replace(recipe or Recipe(), **{k: v for k, v in given.items() if v is not None})
    with _progress_bar() if progress is None else nullcontext(progress) as report:
        data = _load(path_or_name, split, recipe, ReadOptions(**options), report)
    if data.skipped and progress is None:
        lines = [f"  {name!r}: {reason}" for name, reason in data.skipped[:_NAMED_IN_A_WARNING]]
        title = f"Skipped {format_count(len(data.skipped), 'file')} (see Dataset.skipped):"
        warnings.warn("\n".join([title, *lines]), stacklevel=2)
    return data


def survey(path_or_name: str | os.PathLike[str]) -> Survey | None:
    """Look at a set of image files without loading it, so as to choose a size.

    Named sets and array files give None: their images have one size already.
    """
    if path_or_name in BUILT_IN + DOWNLOADS:
        return None
    listing = source_at(_path(path_or_name), "train")
    if not isinstance(listing, Listing):
        return None
    parts = splits_to_read(listing.parts, "train", listing.root)
    entries = [entry for part in parts for entry in listing.parts[part]]
    sizes = []
    for entry in entries[:: 1 + len(entries) // _SURVEYED]:
        with suppress(ValueError, OSError):
            sizes.append(image_size(listing.root / entry.name))
    height, width = np.median(sizes or [image_size(listing.root / entries[0].name)], axis=0)
    return Survey(
        len(listing.parts["train"]),
        [] if listing.masks else listing.class_names("train"),
        (int(height), int(width)),
        len(set(sizes)) == 1,
        listing.masks,
    )


def _load(
    name: str | os.PathLike[str], split: str, recipe: Recipe, options: ReadOptions, report: Report
) -> Dataset:
    if isinstance(name, str) and name in _MAKERS:
        if split != "train":
            raise MissingPartError(
                f"The built-in {name!r} has no {split} part. "
                f"Hold one out with load({name!r}).split(0.2)."
            )
        return conformed(_MAKERS[name](), recipe, options, name, report)
    if isinstance(name, str) and name in DOWNLOADS:
        return conformed(
            load_download(name, split, report), recipe, options, f"{name} ({split})", report
        )
    source = source_at(path := _path(name), split, recipe.size)
    if not isinstance(source, Listing):
        return conformed(source(), recipe, options, f"{path.absolute()} ({split})", report)
    if recipe.channels not in (None, 1, 3, 4) and not recipe.bands:
        raise ValueError(f"channels is {recipe.channels}; image files give 1, 3 or 4.")
    from .files import load_listing

    return load_listing(source, split, recipe, options, report)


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
