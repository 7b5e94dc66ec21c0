"""The account of how data was read, for a person to check before training."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.validation import format_count
from .dataset import Dataset
from .images.mask_values import MaskValue
from .options import ReadOptions
from .readers.listing import Listing, is_image
from .readers.table import TABLE_SUFFIXES
from .readers.tree import Tree, folder_of, parts_of

_SHOWN_CLASSES, _SHOWN_UNUSED = 20, 8
_TASKS = {
    "classes": "classes (one for each image)",
    "tags": "tags (any number for each image)",
    "numbers": "numbers (regression)",
    "masks": "masks (a class for each pixel)",
    None: "not known from the labels",
}


@dataclass(eq=False)
class Reading:
    """How a data set is read. `str(reading)` is fit to print.

    Attributes:
        source: The path or name that was given.
        task: "classes", "tags", "numbers" or "masks"; None for arrays of other targets.
        parts: The number of samples in each part. A part that was not loaded counts its files.
        columns: The table's columns that the labels come from.
        groups: The number of groups that splits keep whole, if there are any.
        grouped_by: Where the groups come from.
        ignored: The mask values that are void.
        unused: Each file or folder that is neither a sample nor a mask, with the reason.
        remarks: Why the data is read in this way, and what was decided about its pixels.
        options: The keywords of `load` that read it in this way again. A model keeps them.
    """

    source: str
    task: str | None
    parts: dict[str, int]
    columns: list[str]
    groups: int | None
    grouped_by: str | None
    ignored: list[MaskValue]
    unused: list[tuple[str, str]]
    remarks: list[str]
    options: dict[str, Any]
    _names: list[str] | None = field(repr=False)
    _labels: NDArray[Any] = field(repr=False)

    @cached_property
    def classes(self) -> dict[str, int]:
        """Each class, tag or quantity by name, with how many loaded samples have it."""
        labels, names = self._labels, self._names
        if self.task in ("tags", "numbers"):
            counts = (
                (labels != 0).sum(axis=0)
                if self.task == "tags"
                else [len(labels)] * labels.shape[1]
            )
            return dict(zip(names or (), map(int, counts), strict=True))
        if self.task is None:
            return {}
        found = labels.tolist() if labels.ndim == 1 else (v for m in labels for v in _values(m))
        tally = Counter(map(int, found))
        if names is None:
            return {str(label): tally[label] for label in sorted(tally)}
        return {name: tally[number] for number, name in enumerate(names)}

    def __str__(self) -> str:
        from ..support.terminal import printable

        return "\n".join(f"{title:<9}{printable(text)}" for title, text in self.lines())

    def lines(self) -> list[tuple[str, str]]:
        """Each line's title and text. One that goes on under the last title has none."""
        counted = self.task != "numbers"
        classes = [f"{name} ({n:,})" if counted else name for name, n in self.classes.items()]
        rows = {
            "Data": self.source,
            "Task": _TASKS[self.task],
            "Parts": ", ".join(f"{part} {count:,}" for part, count in self.parts.items()),
            {"tags": "Tags", "numbers": "Numbers"}.get(self.task or "", "Classes"): _some(classes),
            "Column": _some(self.columns),
            "Groups": f"{self.groups:,}, by {self.grouped_by}" if self.groups else "",
            "Ignored": _some(map(str, self.ignored)),
        }
        lines = [(title, text) for title, text in rows.items() if text]
        by_reason = defaultdict(list)
        for name, reason in self.unused:
            by_reason[reason].append(name)
        unused = [f"{_some(names, 3)}: {reason}" for reason, names in by_reason.items()]
        if len(unused) > _SHOWN_UNUSED:
            unused[_SHOWN_UNUSED:] = [
                f"and for {format_count(len(unused) - _SHOWN_UNUSED, 'other reason')}"
            ]
        for title, texts in (("Unused", unused), ("Notes", self.remarks)):
            lines += [("" if number else title, text) for number, text in enumerate(texts)]
        return lines


def reading_of(
    source: str,
    split: str,
    data: Dataset,
    listing: Listing,
    tree: Tree | None,
    remarks: list[str],
    options: ReadOptions,
) -> Reading:
    """The account of a loaded split. Arrays have no `tree`."""
    parts = {part: len(entries) for part, entries in listing.parts.items()} | {split: len(data)}
    if data.validation:
        parts["validation"] = len(data.validation)
    reasons = dict(chain[tuple[str, str]](*listing.skipped.values(), data.skipped))
    return Reading(
        source,
        data.task,
        {part: parts[part] for part in ("train", "validation", "test") if part in parts},
        listing.columns,
        None if data.groups is None else len(np.unique(data.groups)),
        listing.grouped_by,
        _ignored(data),
        _unused(listing, tree, listing.unused | reasons),
        listing.evidence + remarks,
        options.lasting() | (tree.patterns if tree else {}),
        data.class_names,
        data.labels,
    )


def _ignored(data: Dataset) -> list[MaskValue]:
    return list(data.recipe.mask_void) if data.recipe else []


def _unused(listing: Listing, tree: Tree | None, reasons: dict[str, str]) -> list[tuple[str, str]]:
    """Every file that has no use. A folder stands for its files if they all have one reason."""
    if tree is None or not tree.is_listed:
        return list(reasons.items())
    used = {entry.name for entries in listing.parts.values() for entry in entries} - reasons.keys()
    if listing.masks:
        used |= {e.label for entries in listing.parts.values() for e in entries}
    used.update(listing.tables, listing.side_tables)
    whole = tree.set_aside | {name: why for name, why in reasons.items() if name.endswith("/")}
    unnamed = "no row names it" if listing.columns else "it is not among the chosen images"
    found: dict[str, str] = {}
    within: dict[str, set[str | None]] = defaultdict(set)
    for folder, names in tree.files.items():
        covering = next((why for top, why in whole.items() if folder.startswith(top)), None)
        spare = [path for name in names if (path := folder + name) not in used]
        for path in spare:
            is_table = path.lower().endswith(TABLE_SUFFIXES)
            other = "no label is taken from this table" if is_table else "it is not an image"
            default = unnamed if is_image(path) else other
            found[path] = reasons.get(path) or covering or default
        own = {found[path] for path in spare} | ({None} if len(spare) < len(names) else set())
        for top in _tops(folder):
            within[top] |= own
    listed = {}
    for path, reason in found.items():
        top = next((top for top in _tops(folder_of(path)) if len(within[top]) == 1), path)
        listed[top] = reason
    return [
        *listed.items(),
        *(
            (n, why)
            for n, why in reasons.items()
            if n not in found and n not in listed and not within.get(n)
        ),
    ]


def _tops(folder: str) -> list[str]:
    """The folders on the way to one, and itself."""
    names = parts_of(folder)
    return ["/".join(names[: end + 1]) + "/" for end in range(len(names))]


def _values(mask: NDArray[Any]) -> NDArray[Any]:
    return np.flatnonzero(np.bincount(mask.ravel())) if mask.dtype == np.uint8 else np.unique(mask)


def _some(items: Iterable[str], most: int = _SHOWN_CLASSES) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (
        f" and {len(items) - most:,} more" if len(items) > most else ""
    )
