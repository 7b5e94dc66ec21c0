"""The process of `pyconv` and of `python -m pyconv`."""

import sys

from . import cli
from .support import interrupts


def main() -> int:
    """Runs the process's command line, and returns its exit code."""
    interrupts.exit_at_once()
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
