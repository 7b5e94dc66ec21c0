"""Decides which of a table's columns are learned, as what task, and which one groups the rows."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..options import AmbiguousDataError, Choice, InapplicableOptionError, ReadOptions
from .listing import in_natural_order
from .table import INDEX_TITLES, LABEL_TITLES, label_of, number_in, plain_title

Columns = dict[str, list[str]]
"""The cells under each title."""

Fail = Callable[[str], ValueError]

_TARGET_TITLES = LABEL_TITLES[:7]
_GROUP_TITLE = re.compile(
    "(patient|subject|participant|person|individual|animal|mouse|donor|case|study|lesion|"
    "slide|specimen|video|clip|sequence|session|writer|speaker|group)"
    "(id|uid|no|nr|num|number|name|code)?"
)
_FLAGS = {"0": 0, "1": 1, "-1": 0, "true": 1, "false": 0, "yes": 1, "no": 0}
_GAPS = ("NA", "NULL", "null", "None", "-", "?")
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+([eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")
_MEASURE = re.compile(r"(-?[0-9]+(?:[.,][0-9]+)?)\s*([^\d\s.,]\D*)")
_FEW_CLASSES = 10
_MAX_CHOICES = 12


class Targets(NamedTuple):
    """Each row's class or values. A row without a label has "" or None."""

    task: str
    columns: list[str]
    classes: list[str]
    outputs: list[str] = []  # noqa: RUF012  the names of the tags or numbers
    values: list[list[float] | None] = []  # noqa: RUF012


def find_column(columns: Sequence[str], name: str, option: str, fail: Fail) -> str:
    """The title that a user means, whatever the case and the spaces."""
    found = (
        [name] if name in columns else [c for c in columns if plain_title(c) == plain_title(name)]
    )
    if len(found) != 1:
        raise fail(f"{option} is {name!r}; expected one of the columns {list(columns)[:30]}")
    return found[0]


def group_column(columns: Columns, options: ReadOptions, fail: Fail) -> str | None:
    """The column that was asked for, or the widest grouping by patient, video or the like."""
    if options.group_column:
        try:
            return find_column(list(columns), options.group_column, "group_column", fail)
        except ValueError as error:
            raise InapplicableOptionError(str(error), "group_column") from None
    sizes = {
        title: len(set(cells))
        for title, cells in columns.items()
        if not options.group and _identifies(title, cells) and len(set(cells)) < len(cells)
    }
    return min(sizes, key=sizes.__getitem__, default=None)


def label_candidates(columns: Columns, options: ReadOptions) -> list[str]:
    """The columns that could be learned. Those that identify rows or groups cannot."""
    grouping = plain_title(options.group_column or "")
    titles = [
        title
        for title, cells in columns.items()
        if any(cells) and plain_title(title) not in (*INDEX_TITLES, grouping)
    ]
    return [title for title in titles if not _identifies(title, columns[title])]


def read_targets(columns: Columns, options: ReadOptions, fail: Fail) -> Targets:
    """The labels, or the question which column or task is meant."""
    if options.task == "masks":
        raise fail("task is 'masks', but no column names mask files")
    titles = [find_column(list(columns), c, "label_column", fail) for c in options.label_columns]
    titles = titles or _choose(columns, options, fail)
    if len(titles) > 1:
        return _from_several({title: columns[title] for title in titles}, options.task, fail)
    title, cells = titles[0], columns[titles[0]]
    labels = list(map(label_of, cells))
    task = options.task or _task_of(title, labels)
    if task == "numbers":
        return _numbers({title: cells}, fail)
    if task == "tags":
        if _are_flags(cells):
            return _from_several({title: cells}, task, fail)
        tags = _tags(labels)
        names = in_natural_order({tag for own in tags for tag in own})
        _check_spellings(names, fail)
        return Targets(task, titles, [], names, [[n in own for n in names] for own in tags])
    _check_classes(labels, fail, fractions=options.task == "classes")
    given = list(filter(None, labels))
    are_distinct = len(set(given)) > max(_FEW_CLASSES, 0.9 * len(given))
    if are_distinct and not options.task and any(label.count(" ") > 2 for label in given):
        raise fail(
            f"the column {title!r} holds texts such as {given[0][:40]!r}, and hardly two are "
            "equal. Expected classes, tags or numbers; save run lengths as mask files"
        )
    return Targets(task, titles, labels)


def _identifies(title: str, cells: list[str]) -> bool:
    found = _GROUP_TITLE.fullmatch(plain_title(title))
    if not found or found[2]:
        return bool(found) and len(set(cells)) > 1
    # Alone, `animal` or `lesion` may as well title classes. Identifiers are many, or numbered.
    values = set(cells) - {""}
    numbered = all(re.search(r"\d", value) for value in values)
    plain = found[1] in ("patient", "subject", "participant", "video")
    return len(values) > (2 if plain else _FEW_CLASSES) and (numbered or plain)


def _choose(columns: Columns, options: ReadOptions, fail: Fail) -> list[str]:
    free = label_candidates(columns, options)
    free = free or [t for t in columns if _identifies(t, columns[t]) and t != options.group_column]
    if not free:
        raise fail("it has no column of labels. Add one, with the title label")
    if len(free) == 1:
        return free
    is_titled = any(plain_title(title) in _TARGET_TITLES for title in free)
    if not is_titled and all(_are_flags(columns[title]) for title in free):
        return free
    for wanted in (LABEL_TITLES[:1], LABEL_TITLES[:2]):
        if len(titled := [title for title in free if plain_title(title) in wanted]) == 1:
            return titled
    free = [title for title in free if may_be_learned(columns[title])] or free
    if options.task == "numbers":
        free = [title for title in free if _are_numbers(columns[title])] or free
    free = _without_twins(free, columns)
    if len(free) == 1:
        return free
    # A column that is called the class has no rival in measurements.
    measured = [t for t in free if any(map(_FRACTION.fullmatch, map(label_of, set(columns[t]))))]
    rest = [title for title in free if title not in measured]
    if len(rest) == 1 and plain_title(rest[0]).startswith("class") and not options.task:
        return rest
    flags = [title for title in free if _are_flags(columns[title])]
    numbers = [title for title in free if _are_numbers(columns[title]) and title not in flags]
    if options.task == "tags" and len(flags) > 1:
        return flags
    if options.task == "numbers" and numbers == free:
        return numbers
    choices: list[Choice] = [
        (f"The column {title!r}", {"label_column": title}) for title in free[:_MAX_CHOICES]
    ]
    if len(flags) > 1:
        choices.append((f"The {len(flags)} columns of 0 and 1", {"label_column": flags}))
    if len(numbers) > 1 and options.task is None:
        choices.append(("All the numbers", {"label_column": numbers, "task": "numbers"}))
    raise AmbiguousDataError(
        f"The labels may be in any of the columns {free[:_MAX_CHOICES]}. Which is to be learned?",
        choices,
    )


def may_be_learned(cells: list[str]) -> bool:
    """Neither one value throughout, nor a different text in each row."""
    count = len(set(cells))
    return count > 1 and (count < len(cells) or count <= _FEW_CLASSES or _are_numbers(cells))


def are_twins(first: list[str], second: list[str]) -> bool:
    """Whether two columns part the rows in the same way."""
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def _without_twins(titles: list[str], columns: Columns) -> list[str]:
    """Of a class's number and its name, the name."""

    def spells(name: list[str], number: list[str]) -> bool:
        same = 1 < len(set(name)) <= len(name) / 2 and are_twins(name, number)
        return same and _are_numbers(number) and not _are_numbers(name)

    return [t for t in titles if not any(spells(columns[other], columns[t]) for other in titles)]


def _are_numbers(cells: list[str]) -> bool:
    return all(number_in(cell) is not None for cell in set(cells) if not _is_gap(cell))


def _without_unit(cells: list[str]) -> list[str]:
    """The numbers, if all have one unit, as 12% or 3.5 mm; or else the cells as they are."""
    numbers, units = {}, set()
    for cell in set(cells):
        if found := _MEASURE.fullmatch(cell):
            numbers[cell] = found[1]
            units.add(found[2])
        elif not _is_gap(cell):
            return cells
    return [numbers.get(cell, cell) for cell in cells] if len(units) == 1 else cells


def _are_flags(cells: list[str]) -> bool:
    values = {label_of(cell).lower() for cell in set(cells)} - {""}
    return values <= _FLAGS.keys() and not {"-1", "0"} <= values


def _is_gap(cell: str) -> bool:
    return cell in _GAPS or not label_of(cell)


def _task_of(title: str, labels: list[str]) -> str:
    counts = Counter(filter(None, labels))
    as_classes: Choice = (f"{len(counts)} classes", {"task": "classes"})
    if len(counts) > _FEW_CLASSES and _without_unit(labels) != labels:
        raise AmbiguousDataError(
            f"The column {title!r} holds {len(counts)} different values like {min(counts)!r}. "
            "What are they?",
            [("A quantity to estimate", {"task": "numbers"}), as_classes],
        )
    if _are_numbers(labels):
        fractions = sum(count for label, count in counts.items() if _FRACTION.fullmatch(label))
        # One fraction among a few whole numbers is a slip.
        if fractions > 1 or (fractions and len(counts) > _FEW_CLASSES):
            return "numbers"
        numbering = set(counts) <= set(map(str, range(len(counts) + 1)))
        if plain_title(title) in LABEL_TITLES or plain_title(title).endswith(LABEL_TITLES[:3]):
            is_open = not numbering and len(counts) > max(_FEW_CLASSES, counts.total() / 4)
            is_open |= plain_title(title) in ("target", "y") and not numbering and len(counts) > 20
        elif title.startswith("column "):
            is_open = not numbering and len(counts) > _FEW_CLASSES
        else:
            is_open = len(counts) > _FEW_CLASSES or (
                not numbering and len(counts) > max(4, counts.total() / 2)
            )
        if is_open:
            raise AmbiguousDataError(
                f"The column {title!r} holds {len(counts)} different numbers. What are they?",
                [("A quantity to estimate", {"task": "numbers"}), as_classes],
            )
        return "classes"
    cells = _tags(list(counts))
    uses = Counter(tag for cell in cells for tag in cell)
    alone = {tag for cell in cells if len(cell) == 1 for tag in cell}
    if len(uses) < len(cells) and len(set(map(len, cells))) > 1:
        return "tags"
    combines = any(len(cell) > 1 and cell <= alone for cell in cells)
    marked = plain_title(title) in ("tags", "labels") or re.search(r"[|;,\[]", "".join(counts))
    if combines or len(uses) < len(cells) or (marked and max(uses.values(), default=0) > 1):
        raise AmbiguousDataError(
            f"Cells of the column {title!r} hold several words, as {max(counts, key=len)!r} does. "
            "What are they?",
            [(f"{len(uses)} tags, several to an image", {"task": "tags"}), as_classes],
        )
    return "classes"


def _tags(labels: list[str]) -> list[set[str]]:
    """Each cell's tags. Spaces part them only where no cell has a mark that does."""
    text = "".join(set(labels))
    mark = next((mark for mark in "|;," if mark in text), "," if "['" in text else " ")
    return [{tag.strip(" []'\"") for tag in label.split(mark)} - {""} for label in labels]


def _from_several(columns: Columns, task: str | None, fail: Fail) -> Targets:
    titles = list(columns)
    if task == "numbers" or not all(map(_are_flags, columns.values())):
        if task not in (None, "numbers"):
            raise fail(f"as {task}, the columns {titles} must hold only 0 and 1")
        values = {label_of(cell) for cells in columns.values() for cell in set(cells)}
        if task is None and values <= {"1", "0", "-1", ""}:
            raise fail(
                f"the columns {titles[:_MAX_CHOICES]} hold 1, 0 and -1, which often means unsure. "
                "To learn them as tags, replace each -1 with 0 or 1. For quantities, give the task "
                "'numbers'"
            )
        return _numbers(columns, fail)
    rows = [
        [float(_FLAGS.get(label_of(cell).lower(), 0)) for cell in row]
        for row in zip(*columns.values(), strict=True)
    ]
    sums = Counter(map(sum, rows))
    one_hot = max(sums) == 1 and sums[0] <= len(rows) / 20
    if task == "tags" or not (task or one_hot):
        return Targets("tags", titles, [], titles, list(rows))
    if max(sums) > 1:
        raise fail("some rows have a 1 in several columns, so they are tags and not classes")
    return Targets("classes", titles, [titles[row.index(1)] if any(row) else "" for row in rows])


def _numbers(columns: Columns, fail: Fail) -> Targets:
    def value(title: str, cell: str) -> float:
        if (number := number_in(cell)) is None or not abs(number) < 3e38:
            raise fail(f"the column {title!r} holds {cell[:40]!r}; expected a number")
        return number

    columns = {title: _without_unit(cells) for title, cells in columns.items()}
    for cells in columns.values():
        marked = [cell for cell in cells if "," in cell]
        if marked and all(map(_THOUSANDS.fullmatch, marked)) and len(marked) < len(cells):
            raise fail(f"{marked[0]!r} may be a fraction or thousands. Save it without grouping")
    rows = [
        None if any(map(_is_gap, row)) else list(map(value, columns, row))
        for row in zip(*columns.values(), strict=True)
    ]
    return Targets("numbers", list(columns), [], list(columns), rows)


def _check_classes(labels: list[str], fail: Fail, *, fractions: bool) -> None:
    """Refuse a slip among numbers, and spellings of one class."""
    counts = Counter(filter(None, labels))
    texts = [label for label in counts if number_in(label) in (None, math.inf, -math.inf)]
    few = len(texts) == 1 and len(counts) > 2 and (counts[texts[0]] == 1 or texts[0] in _GAPS)
    if few or (texts and len(counts) - len(texts) > max(_FEW_CLASSES, 10 * len(texts))):
        raise fail(f"the labels are numbers, except {texts[0]!r}. Correct or remove it")
    if not fractions and (odd := next(filter(_FRACTION.fullmatch, counts), None)):
        raise fail(f"the label {odd!r} is a fraction; expected names of classes")
    _check_spellings(in_natural_order(counts), fail)


def _check_spellings(names: list[str], fail: Fail) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise fail(f"it has the labels {other!r} and {name!r}. Use one spelling")
