"""The rows of a CSV file, however a spreadsheet or a person laid it out."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from .listing import composed, is_image
from .split_names import SPLIT_NAMES, split_named_by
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
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\0\u200b\ufeff]")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average|count)\b[\W\d]*", re.IGNORECASE)
_MIN_PIXELS_IN_A_CELL = 16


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
            if self._margin or len(row.cells) != self.width:
                spare = row.cells[: self._margin] + row.cells[self._margin + self.width :]
                if any(map(str.strip, spare)):
                    reason = f"it has more than the {self.width} columns above it"
                    raise self.error(reason, row.line)
                row = self._trimmed(row)
            # Files that were joined repeat their header.
            if not (has_header and row.cells == first.cells):
                yield row

    def count_lines(self) -> int:
        """About the number of rows, without parsing them."""
        return sum(1 for line in self._lines() if not line.isspace())

    def titles(self) -> list[str]:
        """The first row's cells, in lower case and without spaces or marks."""
        return list(map(plain_title, self.head[0].cells))

    def column_names(self, *, has_header: bool) -> list[str]:
        """The titles as a user writes them. Without a header they are "column 1" and so on."""
        if not has_header:
            return [f"column {number + 1}" for number in range(self.width)]
        names = [" ".join(_INVISIBLE.sub("", cell).split()) for cell in self.head[0].cells]
        return [
            f"{name} ({number + 1})" if name and name in names[:number] else name
            for number, name in enumerate(names)
        ]

    def has_numbered_titles(self) -> bool:
        """Whether the first row is a long series, like pixel1, pixel2 or the pixels themselves."""
        forms = Counter(re.sub("[0-9]+", "0", title) for title in self.titles())
        return max(forms.values()) >= 48

    def pixel_cell(self) -> int | None:
        """The column whose cells each hold all the values of an image, if there is one."""
        for column, cell in enumerate(self.head[min(1, len(self.head) - 1)].cells):
            values = values_in(cell)
            if len(values) >= _MIN_PIXELS_IN_A_CELL and None not in map(number_in, values):
                # Lists of tags, and run lengths, differ in length from row to row.
                sizes = Counter(len(values_in(row.cells[column])) for row in self.head[1:])
                if sizes[len(values)] >= 0.8 * sizes.total() - 1:
                    return column
        return None

    def split_column(self) -> int | None:
        """The column that says which part a row is of."""
        cells = [[row.cells[i] for row in self.head[1:]] for i in range(self.width)]
        titled = column_titled(self.titles(), SPLIT_TITLES)
        if titled is not None and (
            self.titles()[titled] == "split" or any(map(split_named_by, cells[titled]))
        ):
            return titled
        for column, title in enumerate(self.titles()):
            is_worded = cells[column] and all(
                c.strip().lower() in SPLIT_NAMES for c in cells[column]
            )
            if is_worded and title not in LABEL_TITLES and self.width > 2:
                return column
        return None

    def error(self, reason: str, line: int | None = None) -> ValueError:
        """An error that names the file, and the line."""
        place = "" if line is None else f"Line {line} of "
        return ValueError(f"{place}{str(self.path)!r} cannot be read: {reason}.")

    def split_of(self, row: Row, column: int | None, default: str) -> str:
        """The split that a row names."""
        if column is None:
            return default
        if (split := split_named_by(row.cells[column])) is None:
            reason = f"its split is {row.cells[column]!r}; expected train, val or test"
            raise self.error(reason, row.line)
        return split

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


def plain_title(cell: str) -> str:
    """A title in lower case, without spaces or marks."""
    return re.sub(r"[\W_]", "", cell.casefold())


def values_in(cell: str) -> list[str]:
    """The items of a cell like `0 17 255` or `[0, 17, 255]`."""
    return cell.strip("[] ").replace(",", " ").split()


def is_total(row: Row) -> bool:
    """Whether a row starts with a word like Total."""
    return bool(_TOTAL.fullmatch(next(filter(None, map(str.strip, row.cells)), "")))


@lru_cache(4096)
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
