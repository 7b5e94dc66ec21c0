"""The process of `pyconv-gui`."""

import sys

from pyconv.cli import interrupts


def main() -> int:
    """Run the process's command line. Until the window is open, Ctrl-C ends it at once."""
    interrupts.exit_at_once()
    from . import command

    return command.main()


if __name__ == "__main__":
    sys.exit(main())
