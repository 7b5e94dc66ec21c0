"""The rows of a CSV file, however a spreadsheet or a person laid it out."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from .listing import SPLIT_NAMES, composed, in_natural_order, is_image
from .unpacking import GZIP_ERRORS, unpacked

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
LABEL_TITLES = (
    *("label", "labels", "class", "classname", "classid", "target", "y"),
    *("category", "digit", "diagnosis", "species", "breed"),
)
SPLIT_TITLES = ("split", "set", "subset", "usage")
INDEX_TITLES = ("", "id", "index", "unnamed0")
MAX_LINE_CHARACTERS = 2**25

_DELIMITERS = "\t;|, "  # Of two that fit, the earlier is less likely to be part of a cell.
_SAMPLED_LINES = 30
_WHOLE = re.compile(r"[-+]?\d+([.,]\d+)?([eE][+-]\d+)?")
_MISSING = re.compile(r"nan|#?n/a|#[A-Z/0]+[!?]", re.IGNORECASE)
_GAPS = ("NA", "NULL", "null", "None", "-", "?")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\0\u200b\ufeff]")
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+(e[+-][0-9]+)?")


class Row(NamedTuple):
    """A row that is not blank, and the line on which it ends."""

    line: int
    cells: list[str]


class Table:
    """A CSV file. Its rows start at the header, or at the first sample if it has none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        sample = list(islice(filter(str.strip, self._lines()), _SAMPLED_LINES))
        self._delimiter = max(_DELIMITERS, key=partial(_fit, sample))
        rows = list(islice(self._filled_rows(), _SAMPLED_LINES))
        if not rows:
            raise self.error("it has no rows")
        filled = [sum(map(bool, map(str.strip, row.cells))) for row in rows]
        # A title or a note above the table fills few of its columns.
        least = max(2, sorted(filled)[len(rows) // 2] // 2 + 1)
        starts = (
            index
            for index, row in enumerate(rows)
            if (filled[index] >= least and not _is_comment(row, rows[-1])) or _holds_data(row)
        )
        self.head = rows[next(starts, 0) :]
        if len(self.head) == 1 and not _holds_data(self.head[0]):
            raise self.error("it has a header and no samples")
        used = [i for row in self.head for i, cell in enumerate(row.cells) if cell.strip()]
        self._margin, self.width = min(used), max(used) + 1 - min(used)
        self.head = [self._trimmed(row) for row in self.head]

    def rows(self, *, has_header: bool) -> Iterator[Row]:
        """The samples. Short rows are filled with empty cells."""
        first = self.head[0]
        for row in self._filled_rows():
            if row.line < first.line:
                continue
            spare = row.cells[: self._margin] + row.cells[self._margin + self.width :]
            if any(map(str.strip, spare)):
                raise self.error(f"it has more than the {self.width} columns above it", row.line)
            row = self._trimmed(row)
            # Files that were joined repeat their header.
            if not (has_header and row.cells == first.cells):
                yield row

    def titles(self) -> list[str]:
        """The first row's cells, in lower case and without spaces or marks."""
        return [re.sub(r"[\W_]", "", cell.casefold()) for cell in self.head[0].cells]

    def error(self, reason: str, line: int | None = None) -> ValueError:
        """An error that names the file, and the line."""
        place = "" if line is None else f"Line {line} of "
        return ValueError(f"{place}{str(self.path)!r} cannot be read: {reason}.")

    def split_of(self, row: Row, column: int | None, default: str) -> str:
        """The split that a row names."""
        if column is None:
            return default
        if (split := SPLIT_NAMES.get(row.cells[column].strip().lower())) is None:
            reason = f"its split is {row.cells[column]!r}; expected train, val or test"
            raise self.error(reason, row.line)
        return split

    def check_classes(self, labels: Iterable[str]) -> None:
        """Refuse labels that are measurements, a slip among numbers, or spellings of one class."""
        counts = Counter(labels)
        texts = [label for label in counts if number_in(label) in (None, math.inf, -math.inf)]
        if len(texts) == 1 and len(counts) > 2 and (counts[texts[0]] == 1 or texts[0] in _GAPS):
            raise self.error(f"the labels are numbers, except {texts[0]!r}. Correct or remove it")
        spellings: dict[str, str] = {}
        for label in in_natural_order(counts):
            if _FRACTION.fullmatch(label):
                raise self.error(f"the label {label!r} is a fraction; expected names of classes")
            if (other := spellings.setdefault(label.casefold(), label)) != label:
                raise self.error(f"it has the labels {other!r} and {label!r}. Use one spelling")

    def _trimmed(self, row: Row) -> Row:
        cells = row.cells[self._margin : self._margin + self.width]
        return Row(row.line, cells + [""] * (self.width - len(cells)))

    def _lines(self) -> Iterator[str]:
        try:
            with unpacked(self.path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
                for line in iter(partial(text.readline, MAX_LINE_CHARACTERS), ""):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise self.error(f"a line reaches the limit of {len(line):,} characters")
                    yield line
        except UnicodeDecodeError as error:
            raise self.error("it is not UTF-8 text. Save it as CSV UTF-8") from error
        except GZIP_ERRORS as error:
            raise self.error(f"it is damaged ({error}). Download or copy it again") from error

    def _filled_rows(self) -> Iterator[Row]:
        reader = _reader(self._lines(), self._delimiter)
        last = 0
        try:
            for cells in reader:
                # Two stray quotes would silently make one cell of all the rows between them.
                if reader.line_num > last + 1 and any(
                    _swallowed(c, self._delimiter) for c in cells
                ):
                    raise self.error("a quote opens there and takes in the next rows", last + 1)
                last = reader.line_num
                if any(map(str.strip, cells)):
                    yield Row(last, cells)
        except csv.Error as error:
            raise self.error(f"{error}. Check its quotes", last + 1) from error


def label_of(cell: str) -> str:
    """A class's name; empty if it is missing. An integer is the same however it is printed."""
    label = composed(" ".join(_INVISIBLE.sub("", cell).split()))
    if _MISSING.fullmatch(label):
        return ""
    if _WHOLE.fullmatch(label) and (value := float(label.replace(",", "."))).is_integer():
        return label if label.isascii() and label.isdecimal() else str(int(value))
    return label


def number_in(cell: str) -> float | None:
    """A cell's value, written with a decimal point or comma. None if it is text."""
    with suppress(ValueError):
        return float(cell.replace(",", "."))
    return None


def column_titled(titles: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The column with the first of the wanted titles that is present."""
    return next((titles.index(title) for title in wanted if title in titles), None)


def _reader(lines: Iterable[str], delimiter: str) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _fit(lines: list[str], delimiter: str) -> float:
    """How many of the lines the delimiter cuts into one number of columns."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(len(cells) for cells in _reader(lines, delimiter) if len(cells) > 1)
    # Names hold spaces, so a space counts only where nothing else appears.
    return max(widths.values(), default=0) / (len(lines) + 1 if delimiter == " " else 1)


def _holds_data(row: Row) -> bool:
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    return any(map(is_image, cells)) or (len(cells) > 1 and None not in map(number_in, cells))


def _is_comment(row: Row, sample: Row) -> bool:
    return row.cells[0].startswith("#") and len(row.cells) != len(sample.cells)


def _swallowed(cell: str, delimiter: str) -> bool:
    later = cell.splitlines()[1:]
    return any(map(is_image, chain.from_iterable(line.split(delimiter) for line in later)))
