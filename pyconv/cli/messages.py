"""What the commands print."""

import shlex
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data.options import AmbiguousDataError, flags_for
from ..metrics import Evaluation, NumberEvaluation, TagEvaluation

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


def ask(error: AmbiguousDataError, arguments: Sequence[str]) -> None:
    """The question, and for each choice the same command with its options.

    The error's last note, if it has one, is the launcher that the command needs.
    """
    end = arguments.index("--") if "--" in arguments else len(arguments)
    launcher = getattr(error, "__notes__", [])[-1:]
    say(f"Error: {error.question}", error=True)
    for words, options in error.choices:
        answer = command(*arguments[:end], *flags_for(options), *arguments[end:])
        say(f"  {words}:\n    {' '.join([*launcher, answer])}", error=True)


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


def _cell(value: float, form: str = ".3f") -> str:
    return format(value, form).replace("nan", "-")


def _print_columns(scores: TagEvaluation | NumberEvaluation) -> None:
    """A row for each tag or number, then their mean beside what chance would give."""
    from ..support.terminal import print_table

    if isinstance(scores, TagEvaluation):
        header = ["Tag", "Pixels" if scores.per_pixel else "Images", "Precision", "Recall", "AUC"]
        columns = zip(scores.support, scores.precision, scores.recall, scores.auc, strict=True)
        rows = [[f"{count:,}", *map(_cell, shares)] for count, *shares in columns]
        verdict = f"Mean AUC {_cell(scores.logs()['auc'])}, against 0.500 for guessing."
        missed = [n for n, recall in enumerate(scores.recall) if recall == 0]
    else:
        header, missed = ["Target", "MAE", "R²"], []
        rows = [[_cell(a, ",.6g"), _cell(b)] for a, b in zip(scores.mae, scores.r2, strict=True)]
        title = "Mean R²" if len(rows) > 1 else "R²"
        verdict = f"{title} {_cell(scores.logs()['r2'])}, against 0 for always answering the mean."
    names = scores.class_names or []
    names = names if len(names) == len(rows) else [f"output {n}" for n in range(len(rows))]
    print_table(header, [[name, *row] for name, row in zip(names, rows, strict=True)])
    say(f"\n{verdict}")
    _say_missed([names[n] for n in missed])


def _say_missed(names: list[str]) -> None:
    if names:
        say(f"It finds none of: {', '.join(map(repr, names[:_MAX_LISTED_CLASSES]))}.")


def print_scores(scores: Evaluation, names: list[str]) -> None:
    """Each class's scores, then the accuracy beside that of always giving the commonest class."""
    from ..support.terminal import print_table

    if isinstance(scores, TagEvaluation | NumberEvaluation):
        _print_columns(scores)
        return
    if scores.counts is None:
        say("  ".join(f"{key} {value:.4g}" for key, value in scores.logs().items()))
        return
    overlaps = {"Dice": scores.dice, "IoU": scores.iou} if scores.per_pixel else {"F1": scores.f1}
    columns = {"Precision": scores.precision, "Recall": scores.recall, **overlaps}
    support = scores.support
    # Of many classes, only those that occur are worth a row.
    few = len(names) <= _MAX_LISTED_CLASSES
    rows = [
        [name, f"{support[n]:,}", *(_cell(c[n]) for c in columns.values())]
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
    _say_missed([names[n] for n, recall in enumerate(scores.recall) if recall == 0])
