"""From a listing of image files to a Dataset."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.parallel import Report
from .dataset import Dataset
from .decode_all import gather
from .options import ReadOptions
from .readers.listing import Entry, Listing, Skipped, splits_to_read
from .recipe import Recipe


def load_listing(
    listing: Listing, split: str, recipe: Recipe, options: ReadOptions, report: Report
) -> tuple[Dataset, list[str]]:
    """Decode a split, and give the remarks on it. A validation part shares its scale."""
    splits = splits_to_read(listing.parts, split, listing.root)
    names = listing.class_names(split)
    entries = [entry for part in splits for entry in listing.parts[part]]
    recipe = replace(recipe, mask_values=(recipe.mask_values or ()) if listing.masks else None)
    images, masks, keys, failures, recipe, sources, mask_names, void, remarks = gather(
        str(listing.root.absolute()), split, entries, recipe, options, report
    )
    reasons = dict(failures)
    kept = [entries[number] for number in sources]
    labels: NDArray[Any]
    if listing.task in ("tags", "numbers"):
        kind = np.uint8 if listing.task == "tags" else np.float32
        labels = np.array([listing.targets[entry.name] for entry in kept], kind)
    elif masks is None:
        _check_classes(listing.root, entries[: len(listing.parts[split])], reasons)
        numbers = {name: number for number, name in enumerate(names)}
        labels = np.array([numbers[entry.label] for entry in kept], np.int32)
    else:
        labels, names = masks, mask_names

    # A file that no group is known for is a group of its own.
    groups = [listing.groups.get(e.name, f"\n{e.name}") for e in kept] if listing.groups else []

    def part(rows: slice) -> Dataset:
        return Dataset(
            images[rows],
            labels[rows],
            class_names=names,
            recipe=recipe,
            names=[entry.name for entry in kept[rows]],
            keys=np.array(keys[rows], np.uint64),
            ignore_class=void,
            task=listing.task,
            groups=groups[rows] if groups else None,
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
    return data, remarks


def _check_classes(root: Path, entries: list[Entry], reasons: dict[int, str]) -> None:
    """Refuse a class that has lost all of its files."""
    if not reasons:
        return
    read = {entry.label for number, entry in enumerate(entries) if number not in reasons}
    for number, (name, label) in enumerate(entries):
        if read and label not in read:
            raise ValueError(
                f"No file of the class {label!r} can be read. The first is "
                f"{str(root / name)!r}: {reasons[number]}. Repair them, or remove the class."
            )
