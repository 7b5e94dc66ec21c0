"""The process of `pyconv-gui`."""

import sys


def main() -> int:
    """Run the process's command line. Until the window is open, Ctrl-C ends it at once."""
    try:
        from pyconv.support import interrupts

        interrupts.exit_at_once()
    except KeyboardInterrupt:
        return 130
    from . import command

    return command.main()


if __name__ == "__main__":
    sys.exit(main())
