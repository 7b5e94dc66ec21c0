"""From a listing of image files to a Dataset."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.parallel import Report
from .dataset import Dataset
from .decode_all import gather
from .options import ReadOptions
from .readers.listing import Listing, Skipped, splits_to_read
from .recipe import Recipe


def load_listing(
    listing: Listing, split: str, recipe: Recipe, options: ReadOptions, report: Report
) -> Dataset:
    """Decode a split. A validation part is decoded with it, so that both share one scale."""
    splits = splits_to_read(listing.parts, split, listing.root)
    names = [] if listing.masks else listing.class_names(split)
    entries = [entry for part in splits for entry in listing.parts[part]]
    recipe = replace(recipe, mask_values=(recipe.mask_values or ()) if listing.masks else None)
    images, masks, keys, failures, recipe, sources, mask_names, void, _ = gather(
        str(listing.root.absolute()), split, entries, recipe, options, report
    )
    reasons = dict(failures)
    kept = [entries[number] for number in sources]
    labels: NDArray[Any]
    if masks is None:
        numbers = {name: number for number, name in enumerate(names)}
        labels = np.array([numbers[entry.label] for entry in kept], np.int32)
    else:
        labels, names = masks, mask_names

    def part(rows: slice) -> Dataset:
        return Dataset(
            images[rows],
            labels[rows],
            class_names=names,
            recipe=recipe,
            names=[entry.name for entry in kept[rows]],
            keys=np.array(keys[rows], np.uint64),
            ignore_class=void,
        )

    count = sum(number < len(listing.parts[split]) for number in sources)
    if not count:
        raise ValueError(
            f"No image of the {split} part can be read. The first is {entries[0].name!r}: "
            f"{reasons[0]}."
        )
    data = part(slice(count))
    data.validation = part(slice(count, None)) if len(kept) > count else None
    # A validation folder without one usable sample is no part, but its files are still named.
    for name in ("train", "validation") if split == "train" else (split,):
        data.skipped += listing.skipped.get(name, [])
    data.skipped += [Skipped(entries[number].name, reason) for number, reason in failures]
    return data
