"""Decides how a path is read, from what each reader proposes."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...support.parallel import Report
from ...support.validation import Pair
from ..options import AmbiguousDataError, Choice, InapplicableOptionError, ReadOptions
from .archives import ARCHIVE_SUFFIXES, unpack
from .array_files import Arrays, arrays_in_file, arrays_in_folder, in_named_files
from .cifar import is_packed_cifar
from .class_folders import UNREAD_PICTURES, list_classes
from .copies import leave_out_copies
from .file_table import Finder, TableProposal, names_files
from .listing import IMAGE_SUFFIXES, Listing
from .looks import Looks
from .mask_doubts import class_like_masks
from .mask_folders import MaskProposal
from .path_groups import add_path_groups
from .split_lists import apply_split_lists
from .split_names import words_of
from .table import LABEL_TITLES, TABLE_SUFFIXES, Table, plain_title
from .table_search import WITH_TEXT, find_tables
from .targets import are_twins, label_candidates, may_be_learned
from .tree import Tree, folder_of, matcher

Source = tuple[Listing, Tree] | Callable[[], Arrays]
"""Image files to decode, with all the files around them, or a function that reads arrays."""

_EXPECTED = (
    "a folder with a sub-folder of images for each class, images with masks, a CSV of file "
    "names or of pixels, an .npz file, a folder of IDX files, CIFAR's batches, or a zip or tar "
    "file of one of these"
)
_BY_FOLDER = "folder"
_MAX_CLASSES_WITH_MASKS = 20


def source_at(
    path: Path, split: str, options: ReadOptions, report: Report, size: Pair | None = None
) -> Source:
    """Recognise a file or a folder. `size` is the shape of the rows of a pixel CSV, if it fits."""
    name, given = path.name.lower(), path
    if path.is_file() and name.endswith(ARCHIVE_SUFFIXES) and not is_packed_cifar(path):
        path = unpack(path, report)
    tree = Tree(path if path.is_dir() else path.parent)
    if path.is_dir():
        if arrays := in_named_files(path, split, options):
            return arrays
        listing = _Decision(tree, split, options).listing()
        if not (listing and _is_learnable(listing)) and (
            arrays := arrays_in_folder(tree, split, options, size)
        ):
            return arrays
        if listing:
            return _grouped(listing, options), tree
        # An archive inside an archive could hold itself.
        if lone := _lone_file(tree, [ARCHIVE_SUFFIXES] if path == given else []):
            return source_at(lone, split, options, report, size)
    elif name.endswith(WITH_TEXT) and names_files(table := Table(path)):
        options.refuse(["masks"], "a table names its masks in a column")
        chosen = tree.pattern_for("images", options.images)
        finder = Finder(tree, matcher(chosen) if chosen else bool)
        proposal = TableProposal(finder, {path.name: table}, named_splits=False)
        return _grouped(proposal.listing(options), options), tree
    elif arrays := arrays_in_file(path, split, options, size):
        return arrays
    found = _contents(tree) if path.is_dir() else _format_of([name])
    raise ValueError(
        f"{str(given)!r} holds no data that pyconv reads.{found} Expected {_EXPECTED}."
    )


class _Decision:
    """Weighs masks, tables and class folders against each other."""

    def __init__(self, tree: Tree, split: str, options: ReadOptions) -> None:
        self.tree, self.split, self.options, self.looks = tree, split, options, Looks(tree.root)
        images = tree.pattern_for("images", options.images)
        masks = tree.pattern_for("masks", options.masks)
        if not images:
            leave_out_copies(tree, self.looks)
        self.masks = MaskProposal(tree, self.looks, images, masks)
        self.wants_masks = options.task == "masks" or any(
            value is not None
            for value in (options.masks, options.ignore, options.binary, options.classes)
        )
        self.no_masks = options.task not in (None, "masks")
        # Asking for classes settles that doubtful masks are pictures.
        hidden = set() if self.no_masks and self._doubts_masks() else self.masks.files
        chosen = matcher(images) if images else bool
        self.is_sample: Callable[[str], bool] = lambda path: path not in hidden and chosen(path)
        self.samples = tree.images
        if hidden or images:
            kept = {f: [n for n in own if self.is_sample(f + n)] for f, own in tree.images.items()}
            self.samples = {folder: names for folder, names in kept.items() if names}

    def listing(self) -> Listing | None:
        """The one good reading. Two raise the question, and none gives None."""
        options, table = self.options, self._table()
        by_folder = options.label_columns == [_BY_FOLDER] and not (
            table and _BY_FOLDER in table.columns
        )
        if table and not by_folder and self._table_decides(table):
            listing: Listing | None = self._from_table(table)
        elif self.masks and not self.no_masks and not by_folder:
            listing = self._with_masks(table)
        else:
            listing = self._classes()
            if listing and not (options.task or by_folder):
                self._ask_about_masks(listing)
        if not listing:
            return None
        if not listing.tables:
            apply_split_lists(self.tree, listing)
            options.refuse([] if by_folder else ["label_column"], "no table names the images")
            if table:
                table.add_groups(listing, options)
            else:
                options.refuse(["group_column"], "no table names the images")
        if not listing.masks:
            listing.unused |= dict.fromkeys(self.masks.files, "it is a mask")
        return listing

    def _doubts_masks(self) -> bool:
        return bool(self.masks) and self.masks.is_doubtful and not self.options.images

    def _table(self) -> TableProposal | None:
        tree, asked = self.tree, self.options.label_column or self.options.group_column
        splits = {folder: tree.places[folder].split for folder in self.samples}
        count = sum(len(self.samples[f]) for f, split in splits.items() if split != "test")
        # Text files beside other labels are mostly lists of splits, boxes or identifiers.
        is_flat = not self.masks and len(set(splits.values())) == len(splits)
        suffixes = WITH_TEXT if is_flat else TABLE_SUFFIXES
        # Beside other labels, a table of a few of the images is a note.
        has_rival = bool(self.masks) or len(self.samples) > 1
        least = count / 2 if has_rival and not asked else 0
        try:
            return find_tables(Finder(tree, self.is_sample), self.split, least, suffixes)
        except ValueError:
            if (self.masks and not self.no_masks) or self.options.label_columns == [_BY_FOLDER]:
                return None
            raise

    def _table_decides(self, table: TableProposal) -> bool:
        options = self.options
        if options.label_column or (table.mask_columns() and not options.masks):
            return True
        if self.masks and not self.no_masks:
            return False
        candidates = (table.columns[title] for title in label_candidates(table.columns, options))
        return any(map(may_be_learned, candidates)) or not self._learnable_classes()

    def _from_table(self, table: TableProposal) -> Listing | None:
        try:
            return table.listing(self.options)
        except AmbiguousDataError as error:
            if self.options.label_column or not (classes := self._learnable_classes()):
                raise
            labels = dict(entry for part in classes.parts.values() for entry in part)
            rows = [row for row, name in enumerate(table.names) if name in labels]
            folders = [labels[table.names[row]] for row in rows]
            if self.options.task in (None, "classes") and any(
                are_twins([cells[row] for row in rows], folders) for cells in table.columns.values()
            ):
                return classes  # A column says what the folders say.
            raise AmbiguousDataError(
                error.question,
                [*error.choices, (_described(classes), {"label_column": _BY_FOLDER})],
            ) from None

    def _classes(self) -> Listing | None:
        return list_classes(self.tree, self.looks, self.samples, self.options)

    def _learnable_classes(self) -> Listing | None:
        with suppress(ValueError):
            if (classes := self._classes()) and _is_learnable(classes):
                return classes
        return None

    def _ask_about_masks(self, classes: Listing) -> None:
        if name := class_like_masks(self.tree, self.looks, classes):
            raise AmbiguousDataError(
                f"In {str(self.tree.root)!r}, {name!r} may be masks or a class. Which is it?",
                [
                    ("Segment the images", {"task": "masks", "masks": name}),
                    (_described(classes), {"task": "classes"}),
                ],
            )

    def _with_masks(self, table: TableProposal | None) -> Listing:
        pattern = self.masks.best[0].suspect.pattern
        as_masks: Choice = ("Segment the images", {"task": "masks", "masks": pattern})
        as_classes: Choice = ("Classify the images", {"task": "classes"})
        ask = partial(AmbiguousDataError, choices=[as_masks, as_classes])
        root = repr(str(self.tree.root))
        if not self.wants_masks and self._doubts_masks():
            raise ask(f"In {root}, {pattern!r} may be masks or a class. What is to be learned?")
        listing = self.masks.listing()
        if self.split == "train" and "train" not in listing.parts and listing.parts:
            top = self.tree.places[folder_of(next(iter(listing.parts.values()))[0].name)]
            within = {"images": top.split_folder[:-1]}
            raise AmbiguousDataError(
                f"In {root}, only the images of {top.split_folder!r} have masks. Train on those?",
                [(text, within | choice) for text, choice in (as_masks, as_classes)],
            )
        if self.wants_masks:
            return listing
        if table and any(plain_title(title) in LABEL_TITLES for title in table.columns):
            raise ask(
                f"The images in {root} have masks, and labels in a table. What is to be learned?"
            )
        classes = self._learnable_classes() if len(self.samples) > 1 else None
        if classes and _has_masks_within(classes, listing):
            as_classes = (_described(classes), as_classes[1])
            raise AmbiguousDataError(
                f"The images in {root} have both masks and class folders. What is to be learned?",
                [as_masks, as_classes],
            )
        return listing


def _is_learnable(listing: Listing) -> bool:
    if listing.task != "classes" or listing.tables:
        return True
    entries = listing.parts.get("train") or next(iter(listing.parts.values()))
    return any(entry.label != entries[0].label for entry in entries)


def _described(classes: Listing) -> str:
    names = dict.fromkeys(entry.label for part in classes.parts.values() for entry in part)
    return f"The {len(names)} classes {list(names)[:5]}"


def _has_masks_within(classes: Listing, masks: Listing) -> bool:
    """Whether the masks lie inside class folders, and not in those of patients or samples."""
    labels = dict(entry for part in classes.parts.values() for entry in part)
    counts: Counter[str] = Counter()
    for image, mask in (entry for part in masks.parts.values() for entry in part):
        top, found, _ = f"/{image}".partition(f"/{labels.get(image)}/")
        if not (found and f"/{mask}".startswith(top + found)):
            return False
        counts[labels[image]] += 1
    is_series = all(any(word.isdecimal() for word in words_of(name)) for name in counts)
    is_few = 1 < len(counts) <= min(_MAX_CLASSES_WITH_MASKS, counts.total() / 2)
    return is_few and not (is_series and len(counts) > 2)


def _grouped(listing: Listing, options: ReadOptions) -> Listing:
    """Check the options against the reading, and find the groups in the paths."""
    if options.task not in (None, listing.task):
        options.refuse(["task"], f"the data gives {listing.task} and no {options.task}")
    if not listing.masks:
        options.refuse(["masks", "ignore", "binary", "classes"], "the data has no masks")
    if not options.group:
        if not listing.grouped_by:
            add_path_groups(listing)
        return listing
    search, groups = re.compile(options.group).search, {}
    for name, _ in (entry for part in listing.parts.values() for entry in part):
        if not (found := search(name)):
            raise InapplicableOptionError(
                f"group is {options.group!r}, which finds nothing in {name!r}. Expected a regular "
                "expression that matches in every path, such as 'patient[0-9]+'.",
                "group",
            )
        groups[name] = repr(found.groups() or found[0])
    return replace(listing, groups=groups, grouped_by=f"the pattern {options.group!r}")


def _lone_file(tree: Tree, archives: list[tuple[str, ...]]) -> Path | None:
    """A folder's only archive or table. A table's own error says best why it names no image."""
    paths = [folder + name for folder, names in tree.files.items() for name in names]
    for suffixes in (*archives, TABLE_SUFFIXES):
        if len(found := [path for path in paths if path.lower().endswith(suffixes)]) == 1:
            return tree.root / found[0]
    return None


def _contents(tree: Tree) -> str:
    """A sentence on why the files give no samples."""
    names = [name.lower() for own in tree.files.values() for name in own]
    if not tree.images:
        return _format_of(names) if names else ""
    if books := [name for name in names if name.endswith((".xlsx", ".xls", ".ods", ".mat"))]:
        return f" If {books[0]!r} has the labels of its images, save it as CSV."
    notes = [name for name in names if name.endswith((".txt", ".xml", ".json"))]
    return (
        " Its images have no labels: no class folders, masks, table or classes in their names."
        + (
            f" Files such as {notes[0]!r} may hold boxes or outlines: export those as masks."
            if notes
            else ""
        )
    )


def _format_of(names: list[str]) -> str:
    """A sentence on the commonest kind of file."""
    kind = Counter(Path(name.removesuffix(".gz")).suffix for name in names).most_common(1)[0][0]
    if kind in ARCHIVE_SUFFIXES:
        return f" It holds {kind} files: unpack them, or give the path of one."
    if not kind or kind in (*WITH_TEXT, *IMAGE_SUFFIXES):
        return ""
    advice = ": convert them to PNG or TIFF" if kind in UNREAD_PICTURES else ""
    return f" It does not read {kind} files{advice}."
