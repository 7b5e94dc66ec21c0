"""Runs the `pyconv` command in this process."""

import contextlib
import csv
import io

from pyconv import cli


def command(line, code=0):
    """What it printed: its output, or its errors if it is to fail."""
    out, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        assert cli.main(line.split()) == code, errors.getvalue()
    return (errors if code else out).getvalue()


def table(line):
    return list(csv.DictReader(io.StringIO(command(line))))
