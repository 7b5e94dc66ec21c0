"""Finds the tables in a folder that describe its images."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from .file_table import Finder, TableProposal, UnclearFilesError, file_column, split_of_table
from .table import LABEL_TITLES, TABLE_SUFFIXES, Table, column_titled
from .tree import Tree, folder_of

WITH_TEXT = (*TABLE_SUFFIXES, ".txt")

# These name images and have a label column, but hold a model's answers or placeholders.
_ANSWERS = re.compile("submission|prediction", re.IGNORECASE)
_ANSWER_TITLES = {"file", "label", "probability"}
_MAX_TABLES = 300  # more are the measurements of single images


def find_tables(
    finder: Finder, split: str, least_rows: float, suffixes: tuple[str, ...]
) -> TableProposal | None:
    """The tables that name at least `least_rows` images between them."""
    parts: dict[str | None, dict[str, Table]] = defaultdict(dict)
    for path, table in _describing(finder, _paths(finder.tree, suffixes)):
        parts[split_of_table(path)][path] = table
    if "train" in parts:
        parts.pop(None, None)
    sizes = {path: table.count_lines() for own in parts.values() for path, table in own.items()}
    if not sizes or sum(sizes.values()) < least_rows:
        return None
    tables: dict[str, Table] = {}
    for part in (None, "train", "validation", "test"):
        own = _without_lesser(finder, parts.get(part, {}), sizes)
        # A test table often lacks the labels, and then gives no part.
        widest = max((table.width for table in tables.values()), default=0)
        tables |= {
            path: table
            for path, table in own.items()
            if part != "test" or table.width >= widest or (split == "test" and _is_titled(table))
        }
    return TableProposal(finder, tables, named_splits=True)


def classes_in_table(finder: Finder, split: str, classes: set[str]) -> tuple[str, dict[str, str]]:
    """A table of one part that has a column of the known classes, and each image's class."""
    paths = [p for p in _paths(finder.tree, WITH_TEXT) if split_of_table(p) == split]
    for path, table in _describing(finder, paths):
        with suppress(ValueError):
            rows = TableProposal(finder, {path: table}, named_splits=True)
            found = [cells for cells in rows.columns.values() if set(cells) <= classes]
            # A column of sizes may hold one number that is a class too.
            found = [cells for cells in found if len(set(cells)) > max(1, len(classes) / 2)]
            if len(found) == 1:
                return path, dict(zip(rows.names, found[0], strict=True))
    return "", {}


def _paths(tree: Tree, suffixes: tuple[str, ...]) -> list[str]:
    return [
        folder + name
        for folder, names in tree.files.items()
        if len(names) > len(tree.images.get(folder, ()))
        and not folder.startswith(tuple(tree.set_aside))
        for name in names
        if name.lower().endswith(suffixes) and not _ANSWERS.search(name)
    ]


def _describing(finder: Finder, paths: list[str]) -> Iterator[tuple[str, Table]]:
    for path in paths if len(paths) <= _MAX_TABLES and finder.tree.images else []:
        try:
            if _describes_images(table := Table(finder.tree.root / path), finder, folder_of(path)):
                yield path, table
        except UnclearFilesError:
            raise
        except ValueError as error:
            # Labels in another encoding must not give way to the folders.
            if isinstance(error.__cause__, UnicodeError) and _mentions_images(finder, path):
                raise


def _mentions_images(finder: Finder, path: str) -> bool:
    with (finder.tree.root / path).open("rb") as file:
        lines = file.read(4096).replace(b"\0", b"").decode("latin-1").splitlines()
    rows = [re.split('[,;\t"]', line) for line in lines]
    named = sum(any(finder.candidates(cell, folder_of(path)) for cell in row) for row in rows)
    return named > len(rows) / 2


def _describes_images(table: Table, finder: Finder, home: str) -> bool:
    if table.width < 2 or set(table.titles()) >= _ANSWER_TITLES or table.pixel_cell() is not None:
        return False
    if table.has_numbered_titles() or (column := file_column(table, finder, home)) is None:
        return False
    cells = {row.cells[column] for row in table.head}
    return any(finder.candidates(cell, home) for cell in cells) and len(cells) > 1


def _is_titled(table: Table) -> bool:
    return column_titled(table.titles(), LABEL_TITLES) is not None


def _without_lesser(
    finder: Finder, tables: dict[str, Table], sizes: dict[str, int]
) -> dict[str, Table]:
    """Of one part's tables, those that fit together: one in each folder, or with other columns."""
    if len(set(map(folder_of, tables))) == len(tables):
        return tables
    most = max(map(sizes.__getitem__, tables))
    tables = {path: table for path, table in tables.items() if sizes[path] > most / 2}
    titles = [
        title
        for path, table in tables.items()
        for column, title in enumerate(table.titles())
        if column != file_column(table, finder, folder_of(path))
    ]
    if len(set(titles)) == len(titles):
        return tables
    tables = {path: table for path, table in tables.items() if _is_titled(table)} or tables
    if len(tables) > 1:
        raise ValueError(
            f"The images are named by each of {[str(t.path) for t in tables.values()][:10]}. "
            "Give the path of the one to load."
        )
    return tables
