"""Finds the tables in a folder that describe its images."""

import re
from collections import defaultdict
from contextlib import suppress

from .file_table import Finder, TableProposal, file_column, split_of_table
from .table import LABEL_TITLES, TABLE_SUFFIXES, Table, column_titled
from .tree import folder_of

# These name images and have a label column, but hold a model's answers or placeholders.
_ANSWERS = re.compile("submission|prediction", re.IGNORECASE)
_ANSWER_TITLES = {"file", "label", "probability"}
_MAX_TABLES = 300  # more are the measurements of single images


def find_tables(finder: Finder, split: str, least_rows: float) -> TableProposal | None:
    """The tables that name at least `least_rows` images between them."""
    tree = finder.tree
    paths = [
        folder + name
        for folder, names in tree.files.items()
        if len(names) > len(tree.images.get(folder, ()))
        and not folder.startswith((*tree.set_aside,))
        for name in names
        if name.lower().endswith(TABLE_SUFFIXES) and not _ANSWERS.search(name)
    ]
    parts: dict[str | None, dict[str, Table]] = defaultdict(dict)
    for path in paths if len(paths) <= _MAX_TABLES and tree.images else []:
        with suppress(ValueError):
            if _describes_images(table := Table(tree.root / path), finder, folder_of(path)):
                parts[split_of_table(path)][path] = table
    if "train" in parts:
        parts.pop(None, None)
    sizes = {
        p: sum(1 for _ in t.rows(has_header=False)) for o in parts.values() for p, t in o.items()
    }
    if not sizes or sum(sizes.values()) < least_rows:
        return None
    tables: dict[str, Table] = {}
    for part in (None, "train", "validation", "test"):
        own = _without_lesser(parts.get(part, {}), sizes)
        # A test table often lacks the labels, and then gives no part.
        widest = max((table.width for table in tables.values()), default=0)
        tables |= {
            path: table
            for path, table in own.items()
            if part != "test" or table.width >= widest or (split == "test" and _is_titled(table))
        }
    return TableProposal(finder, tables, named_splits=True)


def _describes_images(table: Table, finder: Finder, home: str) -> bool:
    if table.width < 2 or set(table.titles()) >= _ANSWER_TITLES or table.pixel_cell() is not None:
        return False
    if table.has_numbered_titles() or (column := file_column(table, finder, home)) is None:
        return False
    cells = {row.cells[column] for row in table.head}
    return any(finder.candidates(cell, home) for cell in cells) and len(cells) > 1


def _is_titled(table: Table) -> bool:
    return column_titled(table.titles(), LABEL_TITLES) is not None


def _without_lesser(tables: dict[str, Table], sizes: dict[str, int]) -> dict[str, Table]:
    """Of one part's tables, those of one form. One in each folder is a table in pieces."""
    if len(set(map(folder_of, tables))) == len(tables):
        return tables
    most = max(map(sizes.__getitem__, tables))
    tables = {path: table for path, table in tables.items() if sizes[path] > most / 2}
    tables = {path: table for path, table in tables.items() if _is_titled(table)} or tables
    if len(tables) > 1:
        raise ValueError(
            f"The images are named by each of {[str(t.path) for t in tables.values()][:10]}. "
            "Give the path of the one to load."
        )
    return tables
