"""The `pyconv` command. Importing it loads nothing, so that Ctrl-C can be handled first."""

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line, by default the process's own, and returns its exit code."""
    from .commands import run

    return run(arguments)
