"""Starting afresh on other data or another network."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from .files import opening
from .files.reading_fields import reworded
from .files.request import DataQuestion, ModelQuestion, Request
from .jobs import BackgroundJob
from .run_switching import replace_run
from .session import Notice, Session
from .training import catalogue
from .training.catalogue import Data, ReadyMade
from .training.config import FitSettings, RunConfig
from .training.run import TrainingRun

Choose = Callable[[BackgroundJob], opening.Opened]


def _maker(session: Session, choose: Choose) -> Callable[[BackgroundJob], TrainingRun]:
    kept = session.run.config.settings if session.run else FitSettings()

    def make(job: BackgroundJob) -> TrainingRun:
        data, network = choose(job)
        same_data = session.run is not None and session.run.config.data is data
        settings = replace(kept, optimizer=None) if same_data else FitSettings(**network.training)
        config = RunConfig(data, network, settings)
        job.report(0, 0)
        return TrainingRun(config, config.initial_model(), network.name)

    return make


def open_run(session: Session, title: str, choose: Choose, *, play: bool = False) -> None:
    """Start afresh on what `choose` returns, which runs in the background.

    Unsaved training is asked about first. If it fails or is cancelled, nothing changes.
    """
    make = _maker(session, choose)
    session.unless_unsaved(lambda: replace_run(session, title, make, play=play, undoable=False))


def open_files(session: Session, request: Request, *, answered: bool = False) -> None:
    """As `open_run`, for the user's files. What is unclear in them goes to `session.unclear`.

    Once a question has been `answered`, unsaved training is not asked about again.
    """
    present = session.run.config.data if session.run else None
    make = _maker(session, partial(opening.opened, request, present))
    title = f"Opening {request.model.name}" if request.model else "Fetching ResNet-18"
    if request.source and not (request.model or request.pretrained):
        title = f"Loading {Path(request.source).name}"

    def show() -> None:
        session.new_data = request.source is not None

    def start() -> None:
        failed = partial(_not_opened, session, request)
        replace_run(session, title, make, play=False, undoable=False, then=show, otherwise=failed)

    if answered:
        start()
    else:
        session.unless_unsaved(start)


def _not_opened(session: Session, request: Request, error: Exception) -> None:
    """Ask the question, or say what is wrong. An app that is still empty gets the digits."""
    notice = None
    if isinstance(error, DataQuestion | ModelQuestion):
        session.unclear = error
    else:
        text = reworded(str(error)) + " The built-in digits are open instead." * (not session.run)
        changeable = isinstance(request.source, Path) and isinstance(error, ValueError)
        notice = session.notice = Notice(text, refused=request if changeable else None)

    def tell_again() -> None:
        session.notice = notice

    if session.run is None:
        make = _maker(session, lambda job: (data := catalogue.digits(), catalogue.propose(data)))
        replace_run(session, "Loading", make, play=False, undoable=False, then=tell_again)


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
