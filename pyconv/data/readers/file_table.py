"""Proposes a reading from tables of file names, with labels, numbers or a mask for each."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from ..options import AmbiguousDataError, ReadOptions
from .listing import Entry, Listing, composed, is_image
from .mask_search import says_mask
from .split_names import split_named_by
from .table import INDEX_TITLES, LABEL_TITLES, Table, column_titled, is_total, plain_title
from .targets import Columns, find_column, group_column, read_targets
from .tree import Tree, folder_of, parts_of

_FILE_TITLES = (
    *("filename", "file", "filepath", "path", "image", "img"),
    *("imagename", "imagepath", "imageid", "name", "id"),
)
_FILE_WORD = re.compile("(file|image|img|photo|picture|pic)(name|id|no|nr|num|number)?$")
_PLAIN_NUMBER = re.compile(r"\s*(0|[1-9][0-9]*)\s*")
_MIN_PIXEL_COLUMNS, _COMPARED_ROWS = 64, 2000


class UnclearFilesError(ValueError):
    """A table describes the images, but does not show which column names them."""


def names_files(table: Table) -> bool:
    """Whether the table refers to image files, and does not hold pixels."""
    if table.pixel_cell() is not None:
        return False
    if any(_image_columns(row.cells) for row in table.head):
        return table.width < _MIN_PIXEL_COLUMNS or not table.has_numbered_titles()
    if table.width >= _MIN_PIXEL_COLUMNS:
        return False
    return table.width < 5 or column_titled(table.titles(), _FILE_TITLES[:-2]) is not None


class Finder:
    """Finds the file that a cell names, anywhere in a tree, with or without its ending."""

    def __init__(self, tree: Tree, is_sample: Callable[[str], bool]) -> None:
        self.tree, self.is_sample, self._root = tree, is_sample, str(tree.root)

    @cached_property
    def _listed(self) -> set[str]:
        return set(self.tree.paths() if self.tree.is_listed else ())

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.tree.paths():
            name = _folded(path.rpartition("/")[2])
            paths[name].append(path)
            paths[name.rpartition(".")[0]].append(path)
        # A spreadsheet saves 0007 as 7.
        unpadded: dict[str, list[str]] = defaultdict(list)
        for stem, own in paths.items():
            if stem.isdecimal():
                unpadded[stem.lstrip("0") or "0"] += own
        return unpadded | paths

    def candidates(self, cell: str, home: str) -> list[str]:
        """The files that a cell of a table in the folder `home` may mean."""
        name = cell.strip().replace("\\", "/").removeprefix("./")
        path = posixpath.normpath(posixpath.join(home, name)) if home else name
        # Path objects would double the time.
        whole = path if path.startswith("/") or path[1:2] == ":" else f"{self._root}/{path}"
        if path in self._listed or os.path.isfile(whole):  # noqa: PTH113
            return [path]
        # A path from another machine ends with ours, and ours ends with a bare name.
        wanted = _folded(name).split("/")[::-1]
        found = [
            path
            for path in self._by_name.get(wanted[0], [])
            if all(map(str.__eq__, _folded(path).split("/")[-2::-1], wanted[1:]))
        ]
        return [path for path in found if path.startswith(home)] or found

    def narrowed(self, cell: str, home: str, split: str | None, *, mask: bool) -> list[str]:
        """The same, without those that are of another split or role."""
        found = self.candidates(cell, home)
        if not mask:
            found = list(filter(self.is_sample, found))
        # Splits often number their files alike, and a test image must not stand in for another.
        if split in ("train", "validation") and split_of_path(cell) != "test":
            found = [path for path in found if split_of_path(path) != "test"]
        if len(found) > 1:
            found = [path for path in found if split_of_path(path) == (split or "train")] or found
        if len(found) > 1:
            found = [path for path in found if says_mask(folder_of(path)) == mask] or found
        return found


class _Record(NamedTuple):
    table: Table
    home: str
    line: int
    name: str
    split: str | None
    cells: dict[str, str]


class TableProposal:
    """The rows of some tables that name a file, before it is decided what their labels are."""

    def __init__(self, finder: Finder, tables: dict[str, Table], *, named_splits: bool) -> None:
        self._finder, self._first = finder, next(iter(tables.values()))
        self._listing = Listing(finder.tree.root, tables=list(tables))
        self._records: list[_Record] = []
        self._by_name: dict[str, _Record] = {}
        self._absent: list[tuple[str, str, str]] = []
        for path, table in tables.items():
            self._add(path, table, named_splits=named_splits)
        if not self._records:
            _, name, reason = self._absent[-1] if self._absent else ("", "a header", "none follows")
            raise self._first.error(
                f"no row gives a sample. For {name!r}, {reason}. The images must be in or below "
                f"{str(finder.tree.root)!r}"
            )
        titles = dict.fromkeys(title for record in self._records for title in record.cells)
        self.names = [record.name for record in self._records]
        self.columns: Columns = {t: [r.cells.get(t, "") for r in self._records] for t in titles}

    def mask_columns(self) -> list[str]:
        """The titles of the columns that name further images."""
        return [title for title, cells in self.columns.items() if any(map(is_image, cells[:100]))]

    def add_groups(self, listing: Listing, options: ReadOptions) -> None:
        """Give a reading the groups that these tables know."""
        columns = {t: cells for t, cells in self.columns.items() if t not in listing.columns}
        if title := group_column(columns, options, self._first.error):
            named = zip(self.names, columns[title], strict=True)
            listing.groups = {name: group for name, group in named if group}
            listing.grouped_by = f"the column {title!r}"
            listing.side_tables += self._listing.tables

    def listing(self, options: ReadOptions) -> Listing:
        """The samples, or the question which column or task is meant."""
        listing = self._listing
        labels, values = self._labels(options)
        folder_splits = [split_of_path(name) for name in self.names]
        by_folder = "train" in folder_splits
        known: dict[str, tuple[object, str]] = {}
        for record, label, value, own in zip(
            self._records, labels, values, folder_splits, strict=True
        ):
            split = record.split or (own if by_folder else None) or "train"
            if not label and value is None:
                lacks = "mask" if listing.masks else "label"
                reason = f"there is no {lacks} (line {record.line} of {record.table.path.name})"
                listing.skip(split, record.name, reason)
            elif record.name not in known:
                known[record.name] = label or value, split
                listing.parts.setdefault(split, []).append(Entry(record.name, label))
                if value is not None:
                    listing.targets[record.name] = value
            elif value and listing.task == "tags" and known[record.name][1] == split:
                listing.targets[record.name] = list(map(max, listing.targets[record.name], value))
            elif known[record.name] != (label or value, split):
                before, where = known[record.name]
                may_be_tags = listing.task == "classes" and where == split
                other = ", or give task='tags' (--task tags) for several labels" * may_be_tags
                raise record.table.error(
                    f"{record.name!r} is there as {label or value!r} ({split}), and above as "
                    f"{before!r} ({where}). Keep one row for each image{other}",
                    record.line,
                )
        for absent in self._absent:
            listing.skip(*absent)
        if not known:
            raise self._first.error("no row has a label")
        listing.evidence.append(f"The images are those that {listing.tables[0]!r} names.")
        self.add_groups(listing, options)
        return listing

    def _labels(self, options: ReadOptions) -> tuple[list[str], list[list[float] | None]]:
        listing, fail, masks = self._listing, self._first.error, self.mask_columns()
        if asked := options.label_columns:
            titles = [find_column(list(self.columns), c, "label_column", fail) for c in asked]
            masks = titles if len(titles) == 1 and titles[0] in masks else []
        if len(masks) > 1:
            masks = list(filter(says_mask, masks)) or masks
        # Beside a column of labels, a second column of JPEGs is another view, as of the other eye.
        are_views = not (asked or options.task) and (
            any(plain_title(t) in LABEL_TITLES for t in self.columns if t not in masks)
            and not any(says_mask(f"{t} {self.columns[t][0]}") for t in masks)
            and all(self.columns[t][0].lower().endswith((".jpg", ".jpeg")) for t in masks)
        )
        if masks and options.task in (None, "masks") and not are_views:
            if len(masks) > 1:
                raise AmbiguousDataError(
                    f"The masks may be in any of the columns {masks}. Which is to be learned?",
                    [(f"The column {title!r}", {"label_column": title}) for title in masks],
                )
            listing.task, listing.columns = "masks", masks
            found = [
                self._one(r.table, r.line, r.cells.get(masks[0], ""), r.home, r.split, mask=True)
                for r in self._records
            ]
            return found, [None] * len(found)
        columns = {t: cells for t, cells in self.columns.items() if t not in masks}
        listing.task, listing.columns, labels, listing.outputs, values = read_targets(
            columns, options, fail
        )
        return labels or [""] * len(values), values or [None] * len(labels)

    def _one(
        self, table: Table, line: int, cell: str, home: str, split: str | None, *, mask: bool
    ) -> str:
        found = self._finder.narrowed(cell, home, split, mask=mask)
        if len(found) > 1:
            raise table.error(
                f"{cell!r} may be {found[0]!r} or {found[1]!r}. Give the whole path, or the "
                "folder of the images with images= (--images)",
                line,
            )
        return found[0] if found else ""

    def _add(self, path: str, table: Table, *, named_splits: bool) -> None:
        home, own = folder_of(path), split_of_table(path)
        files = file_column(table, self._finder, home)
        if files is None:
            raise table.error(
                f"no column names an image in {str(table.path.parent)!r}. Expected a file name "
                "and a label in each row, or a label and pixels"
            )
        first = table.head[0].cells[files].strip()
        has_header = not is_image(first) and (
            table.titles()[files] in _FILE_TITLES or not self._finder.candidates(first, home)
        )
        splits = table.split_column() if has_header else None
        titles = table.column_names(has_header=has_header)
        others = [(i, title) for i, title in enumerate(titles) if i not in (files, splits)]
        for row in table.rows(has_header=has_header):
            cell = row.cells[files].strip()
            if is_total(row) and not self._finder.candidates(cell, home):
                self._listing.unused[f"line {row.line} of {path}"] = "it holds totals"
                continue
            hint = own if splits is None else table.split_of(row, splits, "train")
            split = hint if named_splits or splits is not None else own and "train"
            if name := self._one(table, row.line, cell, home, hint, mask=False):
                cells = {title: row.cells[i].strip() for i, title in others}
                record = _Record(table, home, row.line, name, split, cells)
                earlier = self._by_name.setdefault(name, record)
                if earlier.table is not table and earlier.cells.keys().isdisjoint(cells):
                    earlier.cells.update(cells)  # further columns for the same image
                else:
                    self._records.append(record)
            else:
                reason = f"there is no such file (line {row.line} of {table.path.name})"
                self._absent.append((split or "train", cell or f"line {row.line}", reason))


def file_column(table: Table, finder: Finder, home: str) -> int | None:
    """The column that names the images, if one does."""
    titles = table.titles()
    titled = column_titled(titles, _FILE_TITLES)
    if named := max((_image_columns(row.cells) for row in table.head), key=len):
        unmasked = [column for column in named if not says_mask(table.head[0].cells[column])]
        return titled if titled in named else (unmasked or named)[0]
    sure = [] if titled is None or titles[titled] == "id" else [titled]
    for columns in (sure, range(table.width)):
        # Labels such as 0 and 1 are also the stems of files, but they repeat.
        found = {
            i: len({c for row in table.head if finder.candidates(c := row.cells[i], home)})
            for i in columns
        }
        if most := max(found.values(), default=0):
            rivals = [i for i in found if found[i] > most / 2]
            return rivals[0] if len(rivals) == 1 else _among_numbers(table, rivals, finder, home)
    return None


def _among_numbers(table: Table, columns: list[int], finder: Finder, home: str) -> int:
    """Which of these columns names the images. Row numbers and targets may do so by chance."""
    titles, rows = table.titles(), list(islice(table.rows(has_header=True), _COMPARED_ROWS))
    named = {
        i: list(
            filter(lambda c: finder.candidates(c, home), dict.fromkeys(r.cells[i] for r in rows))
        )
        for i in columns
    }
    most = max(map(len, named.values()))
    columns = [i for i in columns if len(named[i]) >= 0.9 * most]
    for likely in (
        [i for i in columns if _FILE_WORD.match(titles[i])],
        [i for i in columns if not all(map(_PLAIN_NUMBER.fullmatch, named[i]))],
        [i for i in columns if titles[i] == "id" or titles[i] not in INDEX_TITLES + LABEL_TITLES],
    ):
        columns = [i for i in columns if i in likely] or columns
    if table.width > 2 and any(named[i] != named[columns[0]] for i in columns):
        raise UnclearFilesError(
            f"In {str(table.path)!r}, each of the columns {[i + 1 for i in columns]} could name "
            "the images. Change the title of the one that does to 'file'."
        )
    return columns[0]


def split_of_path(path: str) -> str | None:
    """The split that the innermost folder of a path names."""
    return _split_of_folder(folder_of(path.replace("\\", "/")))


@lru_cache(4096)
def _split_of_folder(folder: str) -> str | None:
    return next(filter(None, map(split_named_by, reversed(parts_of(folder)))), None)


def split_of_table(path: str) -> str | None:
    """The split that a table's name, or else its folder, names."""
    return split_named_by(path.rpartition("/")[2]) or split_of_path(path)


def _folded(name: str) -> str:
    return composed(name).casefold()


def _image_columns(cells: list[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if is_image(cell.strip())]
