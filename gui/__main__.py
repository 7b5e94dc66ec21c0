"""The `pyconv-gui` command."""

import argparse
import sys

from . import requirements
from .state import catalogue
from .state.run import Plan
from .state.session import Session


def main(arguments: list[str] | None = None) -> int:
    """Open the app or, with no display, train its default network in the terminal."""
    parser = argparse.ArgumentParser(
        prog="pyconv-gui", description="Train a convolutional network, and watch it learn."
    )
    parser.parse_args(arguments)
    if not requirements.has_display():
        print("There is no display, so the app cannot open. Training its default network here.")
        return _train_in_terminal()
    if missing := requirements.missing():
        print(missing, file=sys.stderr)
        return 1
    session = Session()
    session.channel = 3  # with the demo’s seed, this filter is a clear edge detector
    session.open_built_in(catalogue.digits)  # loads while Qt starts

    from .application import run

    return run(session)


def _train_in_terminal() -> int:
    data = catalogue.digits()
    plan = Plan(data, catalogue.propose(data))
    model = plan.initial_model()
    model.summary()
    try:
        history = model.fit(data.train, **plan.settings.fit_arguments(data)).history
    except KeyboardInterrupt:
        return 130
    print(f"Validation accuracy on {data.name}: {history['val_accuracy'][-1]:.1%}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
