"""Lists the samples in a CSV of file names, with a label or a mask for each."""

import os
from collections import defaultdict
from functools import cached_property

from .listing import SPLIT_NAMES, Entry, Listing, composed, files_under, is_image, split_named_by
from .table import INDEX_TITLES, LABEL_TITLES, SPLIT_TITLES, Row, Table, column_titled, label_of

_FILE_TITLES = (
    *("filename", "file", "filepath", "path", "image", "img"),
    *("imagename", "imagepath", "imageid", "name", "id"),
)
_MIN_PIXEL_COLUMNS = 64


def names_files(table: Table) -> bool:
    """Whether the table refers to image files, and does not hold pixels."""
    if table.width >= _MIN_PIXEL_COLUMNS:
        return False
    titles = table.titles()
    return (
        table.width < 5
        or any(_image_columns(row) for row in table.head)
        or column_titled(titles, _FILE_TITLES[:-2]) is not None
    )


class _Finder:
    """Finds a file from the table's folder, or anywhere below it, with or without its ending."""

    def __init__(self, table: Table) -> None:
        self._table, self._root = table, table.path.parent

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in filter(is_image, files_under(self._root)):
            name = _folded(path.rpartition("/")[2])
            paths[name].append(path)
            paths[name.rpartition(".")[0]].append(path)
        return paths

    def candidates(self, cell: str) -> list[str]:
        """The files that a cell may mean."""
        name = cell.strip().replace("\\", "/").removeprefix("./")
        if os.path.isfile(os.path.join(self._root, name)):  # noqa: PTH113, PTH118
            return [name]
        # A path from another machine ends with ours, and ours ends with a bare name.
        wanted = _folded(name).split("/")[::-1]
        return [
            path
            for path in self._by_name.get(wanted[0], [])
            if all(map(str.__eq__, _folded(path).split("/")[-2::-1], wanted[1:]))
        ]

    def find(self, row: Row, column: int, hint: str | None) -> str | None:
        """The one file that a cell means. Of several, that in a folder named like `hint`."""
        found = self.candidates(row.cells[column])
        # Splits often number their files alike, and a test image must not stand in for another.
        if hint in ("train", "validation") and "test" not in _folders(row.cells[column]):
            found = [path for path in found if "test" not in _folders(path)]
        if len(found) > 1:
            found = [path for path in found if hint in _folders(path)] or found
        if len(found) > 1:
            raise self._table.error(
                f"{row.cells[column]!r} may be {found[0]!r} or {found[1]!r}. Give the whole path",
                row.line,
            )
        return found[0] if found else None


def list_file_tables(tables: dict[str, Table]) -> Listing:
    """List the samples of tables in one folder, given the split that each stands for."""
    listing = Listing(next(iter(tables.values())).path.parent)
    for split, table in tables.items():
        _add(listing, table, split)
    return listing


def _folded(name: str) -> str:
    return composed(name).casefold()


def _folders(path: str) -> list[str]:
    names = _folded(path).replace("\\", "/").split("/")[:-1]
    return [SPLIT_NAMES.get(name, name) for name in names]


def _image_columns(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row.cells) if is_image(cell.strip())]


def _file_column(table: Table, finder: _Finder) -> int:
    titled = column_titled(table.titles(), _FILE_TITLES)
    if named := max(map(_image_columns, table.head), key=len):
        return titled if titled in named else named[0]
    columns = range(table.width) if titled is None else [titled]
    found = [sum(bool(finder.candidates(row.cells[i])) for row in table.head) for i in columns]
    if not any(found):
        raise table.error(
            f"no column names an image in {str(table.path.parent)!r}. Expected a file name and "
            "a label in each row, or a label and pixels"
        )
    return columns[found.index(max(found))]


def _label_column(table: Table, titles: list[str], taken: list[int | None]) -> int:
    free = [
        index
        for index in range(table.width)
        if index not in taken
        and any(row.cells[index].strip() for row in table.head[bool(titles) :])
    ]
    masks = [i for i in free if any(i in _image_columns(row) for row in table.head)]
    if titles:
        titled = column_titled(titles, LABEL_TITLES)
        free = [titled] if titled in free else [i for i in free if titles[i] not in INDEX_TITLES]
    if len(masks) == 1 or len(free) == 1:
        return masks[0] if len(masks) == 1 else free[0]
    if not free:
        raise table.error("it has no column of labels. Add one, with the title label")
    raise table.error(
        f"the labels may be in any of the columns {[table.head[0].cells[i] for i in free[:8]]}. "
        "Give that column the title label"
    )


def _add(listing: Listing, table: Table, default_split: str) -> None:
    finder = _Finder(table)
    files = _file_column(table, finder)
    first = table.head[0].cells[files].strip()
    has_header = not is_image(first) and (
        table.titles()[files] in _FILE_TITLES or not finder.candidates(first)
    )
    titles = table.titles() if has_header else []
    splits = column_titled(titles, SPLIT_TITLES)
    labels = _label_column(table, titles, [files, splits])
    listing.masks = any(labels in _image_columns(row) for row in table.head)
    known: dict[str, tuple[str, str]] = {}
    split = default_split
    for row in table.rows(has_header=has_header):
        split = table.split_of(row, splits, default_split)
        hint = split_named_by(table.path.name) if splits is None else split
        name = finder.find(row, files, "images" if listing.masks else hint)
        label = finder.find(row, labels, "masks") if listing.masks else label_of(row.cells[labels])
        if not name or not label:
            lacks = "such file" if not name else "mask" if listing.masks else "label"
            reason = f"there is no {lacks} (line {row.line} of {table.path.name})"
            listing.skip(split, row.cells[files].strip(), reason)
        elif name not in known:
            known[name] = label, split
            listing.parts.setdefault(split, []).append(Entry(name, label))
        elif known[name] != (label, split):
            raise table.error(
                f"{name!r} is there as {label!r} ({split}), and above as {known[name][0]!r} "
                f"({known[name][1]}). Keep one row for each image",
                row.line,
            )
    if not known:
        name, reason = listing.skipped.get(split, [("a header", "none follows")])[-1]
        raise table.error(
            f"no row gives a sample. For {name!r}, {reason}. The images must be in or below "
            f"{str(listing.root)!r}"
        )
    if not listing.masks:
        table.check_classes(label for label, _ in known.values())
