"""Starting afresh on other data or another network."""

from collections.abc import Callable
from dataclasses import replace

from .jobs import BackgroundJob
from .run_switching import replace_run
from .session import Session
from .training import catalogue
from .training.catalogue import Data, ModelSource, ReadyMade
from .training.config import FitSettings, RunConfig
from .training.run import TrainingRun


def open_run(
    session: Session,
    title: str,
    choose: Callable[[BackgroundJob], tuple[Data, ModelSource]],
    *,
    play: bool = False,
    then: Callable[[], object] | None = None,
) -> None:
    """Start afresh on what `choose` returns, which runs in the background.

    Unsaved training is asked about first. If it fails or is cancelled, nothing changes.
    """
    kept = session.run.config.settings if session.run else FitSettings()

    def make(job: BackgroundJob) -> TrainingRun:
        data, network = choose(job)
        same_data = session.run is not None and session.run.config.data is data
        settings = replace(kept, optimizer=None) if same_data else FitSettings(**network.training)
        config = RunConfig(data, network, settings)
        job.report(0, 0)
        return TrainingRun(config, config.initial_model(), network.name)

    session.unless_unsaved(
        lambda: replace_run(session, title, make, play=play, undoable=False, then=then)
    )


def open_data(
    session: Session, title: str, load: Callable[[BackgroundJob], Data], *, play: bool = False
) -> None:
    """Open other data, with a network that fits it."""
    open_run(session, title, lambda job: (data := load(job), catalogue.propose(data)), play=play)


def open_built_in(session: Session, load: Callable[[], Data]) -> None:
    """Open one of `catalogue.BUILT_IN`, and train on it if the last run was training."""
    play = session.run is None or session.run.playing
    open_data(session, "Loading", lambda job: load(), play=play)


def open_ready_made(session: Session, ready: ReadyMade) -> None:
    """Put another network on the present data."""
    if run := session.run:
        chosen = (run.config.data, ready.network(run.config.data))
        open_run(session, f"Making {ready.name}", lambda job: chosen, play=run.playing)
