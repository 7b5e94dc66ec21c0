"""What the commands print."""

import shlex
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..metrics import Evaluation

# The library's way of saying that something is wrong with the input or the machine.
EXPECTED_ERRORS = (ValueError, OSError, ImportError, MemoryError, FloatingPointError)

_MAX_LISTED_CLASSES = 40


def say(text: str = "", *, error: bool = False) -> None:
    """Prints lines in which users' names cannot act as terminal codes."""
    from ..support.terminal import printable

    lines = map(printable, text.split("\n"))
    print(*lines, sep="\n", file=sys.stderr if error else sys.stdout, flush=True)


def command(*words: str | Path) -> str:
    """A pyconv command that can be pasted into a shell."""
    return shlex.join(["pyconv", *map(str, words)])


def report(error: BaseException) -> None:
    """One message for a fault in the input, and a traceback for a fault in pyconv."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        say(f"Error: {error.filename}: {error.strerror}.", error=True)
    elif isinstance(error, EXPECTED_ERRORS):
        say(f"Error: {str(error) or type(error).__name__}", error=True)
    elif not isinstance(error, KeyboardInterrupt):
        traceback.print_exception(error)


def show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    """Stands in for `warnings.showwarning`, without the line of source."""
    say(f"Warning: {message}", error=True)


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar, and the function that moves it."""
    from ..support.terminal import progress_bar

    with progress_bar() as bar:
        task = bar.add_task(title, total=None, note="")
        yield lambda done, total: bar.update(task, completed=done, total=total)


def print_scores(scores: Evaluation, names: list[str]) -> None:
    """Each class's scores, then the accuracy beside that of always giving the commonest class."""
    from ..support.terminal import print_table

    if scores.counts is None:
        say("  ".join(f"{key} {value:.4g}" for key, value in scores.logs().items()))
        return
    overlaps = {"Dice": scores.dice, "IoU": scores.iou} if scores.per_pixel else {"F1": scores.f1}
    columns = {"Precision": scores.precision, "Recall": scores.recall, **overlaps}
    support = scores.support
    # Of many classes, only those that occur are worth a row.
    few = len(names) <= _MAX_LISTED_CLASSES
    rows = [
        [name, f"{support[n]:,}", *(f"{c[n]:.3f}".replace("nan", "-") for c in columns.values())]
        for n, name in enumerate(names)
        if few or support[n]
    ]
    print_table(["Class", "Pixels" if scores.per_pixel else "Images", *columns], rows)
    headline = (
        f"Mean Dice {scores.mean_dice:.3f}. Pixel accuracy" if scores.per_pixel else "Accuracy"
    )
    say(
        f"\n{headline} {scores.accuracy:.1%}, against a baseline of {scores.baseline:.1%} "
        f"for always answering {names[support.argmax()]!r}."
    )
    if missed := [repr(names[n]) for n, recall in enumerate(scores.recall) if recall == 0]:
        say(f"It finds none of: {', '.join(missed[:_MAX_LISTED_CLASSES])}.")
