"""Output for a terminal. Users' text is never read as markup."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Table

Item = TypeVar("Item")

_WIDTH_OF_A_FILE = 160
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal cannot act on them."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def console() -> Console:
    """Standard output as it is now."""
    output = Console(markup=False, emoji=False, highlight=False)
    if not output.is_terminal and not output.is_jupyter:
        output.width = _WIDTH_OF_A_FILE
    return output


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1, footer: str = ""
) -> None:
    """Prints a table whose columns, after the first `text_columns`, hold numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(
            title, justify="left" if index < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    output = console()
    output.print(table)
    if footer:
        output.print(footer)


def progress_bar() -> progress.Progress:
    """A bar that vanishes when done, and draws nothing into a file. Tasks have a `note` field."""
    output = console()
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=output,
        transient=True,
        refresh_per_second=5,
        disable=not (output.is_terminal or output.is_jupyter),
    )


def tracked(
    items: Iterable[Item], title: str, total: int, size: Callable[[Item], int] = lambda _: 1
) -> Iterator[Item]:
    """The items, with a progress bar while they are taken."""
    with progress_bar() as bar:
        task = bar.add_task(title, total=total, note="")
        for item in items:
            yield item
            bar.advance(task, size(item))
