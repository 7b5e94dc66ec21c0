"""The sub-commands, and how their errors end. Each loads what it needs when it runs."""

import io
import sys
import warnings
from collections.abc import Sequence

import typer

from ..data.options import AmbiguousDataError
from ..support import interrupts
from .check import check
from .evaluate import evaluate
from .inspect import export, info, summary
from .messages import EXPECTED_ERRORS, ask, report, show_warning
from .predict import predict
from .train import train

app = typer.Typer(
    help="Train convolutional networks fast on a CPU. Start with: pyconv train FOLDER",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for function in (train, check, evaluate, predict, summary, export, info):
    app.command()(function)


def run(arguments: Sequence[str] | None) -> int:
    """Runs a command line, by default the process's own, and returns its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Whatever the locale of a pipe, any name can be written, even one that is no text.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        warnings.simplefilter("default", UserWarning)
        try:
            command = typer.main.get_command(app)
            with interrupts.unwinding():
                command.main(arguments, prog_name="pyconv")
        except SystemExit as ending:
            return int(ending.code or 0)
        except AmbiguousDataError as error:
            ask(error, sys.argv[1:] if arguments is None else arguments)
            return 1
        except EXPECTED_ERRORS as error:
            report(error)
            return 1
    return 0
