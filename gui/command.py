"""The arguments of `pyconv-gui`, and what it opens first."""

import argparse
import sys
from pathlib import Path

from . import requirements
from .state import open_actions
from .state.files import opening
from .state.files.request import Request, Source
from .state.session import Session
from .state.training import catalogue
from .state.training.config import FitSettings


def main(arguments: list[str] | None = None) -> int:
    """Open the app or, with no display, train its default network in the terminal."""
    parser = argparse.ArgumentParser(
        prog="pyconv-gui", description="Train a convolutional network, and watch it learn."
    )
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a .pyconv or .onnx file to open")
    parser.add_argument(
        "--data",
        metavar="PATH",
        help="a folder, an archive, a table or other data file, or the name of a data set",
    )
    given = parser.parse_args(arguments)
    model = Path(given.model).expanduser().absolute() if given.model else None
    source = opening.source_of(given.data) if given.data else None
    if model and model.is_dir():
        parser.error(f"MODEL is the folder {given.model!r}. For data, put --data before it.")
    for path in (model, source):
        if isinstance(path, Path) and not path.exists():
            parser.error(f"There is no file or folder {str(path)!r}.")
    if model and not requirements.has_display():
        print("There is no display, so the app cannot open. See `pyconv --help`.", file=sys.stderr)
        return 1
    if not requirements.has_display():
        print("There is no display, so the app cannot open. Training its default network here.")
        from pyconv import cli

        demo = ["digits", "--epochs", str(FitSettings().epochs)]
        return cli.main(["train", *([str(source)] if source else demo)])
    if missing := requirements.missing():
        print(missing, file=sys.stderr)
        return 1
    session = first_session(model, source)  # loads while Qt starts

    from .application import run

    return run(session)


def first_session(model: Path | None, source: Source | None) -> Session:
    """What was asked for, or the demo. What cannot be opened leaves the demo, and the reason."""
    session = Session()
    if model is None and source is None:
        session.channel = 3  # with the demo’s seed, this filter is a clear edge detector
        open_actions.open_built_in(session, catalogue.digits)
        return session
    session.untouched = False
    open_actions.open_files(session, Request(source, model))
    return session
