"""The controls of training: play, step, rewind, fork, reset and the settings."""

from dataclasses import replace

from .files.new_head import with_new_head
from .jobs import BackgroundJob
from .run_switching import check_trainable, continue_run, replace_run
from .session import Session
from .training import fit_log
from .training.catalogue import Data
from .training.config import FitSettings
from .training.run import TrainingRun
from .training.snapshots import copy_of


def toggle(session: Session) -> None:
    """Play or pause. From an earlier step, playing forks a new run."""
    if (run := session.run) and run.playing:
        run.pause()
    elif session.rewound is not None:
        fork(session, play=True)
    elif run and run.needs_head and not session.mismatch:
        _give_head(session, run, play=True)
    elif run and check_trainable(session, run):
        run.playing = True


def step(session: Session) -> None:
    """Pause, and train one batch."""
    if (run := session.run) and run.needs_head and not session.mismatch:
        _give_head(session, run, play=False)
    elif run and check_trainable(session, run):
        session.see(step=None)
        run.playing, run.target = False, max(run.target, run.step) + 1


def _give_head(session: Session, run: TrainingRun, *, play: bool) -> None:
    """Replace the last layer, then play or train one batch. Undo brings the old layer back."""
    rate = run.learning_rate if run.learning_rate != run.curve.rates[0][1] else None

    def make(job: BackgroundJob) -> TrainingRun:
        config = with_new_head(run.config)
        return TrainingRun(config, config.initial_model(), "New last layer", learning_rate=rate)

    def go_on() -> None:
        if (new := session.run) and not new.training_error:
            new.target = new.step + (not play)
            frozen = " The other layers are frozen." * (new.design.frozen > run.design.frozen)
            text = f"{run.config.network.name} has a new last layer, for {run.config.data.name}."
            session.tell(f"{text}{frozen} Undo brings the old one back.", problem=False)

    replace_run(session, "Making a new last layer", make, play=play, then=go_on)


def set_learning_rate(session: Session, rate: float) -> None:
    """Set the rate of the next batch: of the fork to come, while looking back."""
    session.untouched = False
    if session.rewound is not None:
        session.fork_rate = rate
    elif session.run:
        session.run.learning_rate = rate


def rewind(session: Session, step: float) -> None:
    """Pause, and show the network at the snapshot nearest to `step`."""
    if run := session.run:
        run.pause()
        nearest = min([run.step, *run.snapshots.models], key=lambda at: abs(at - step))
        rates = run.curve.rates
        session.fork_rate = [rates[0], *(each for each in rates if each[0] < nearest)][-1][1]
        session.see(step=None if nearest == run.step else nearest)


def fork(session: Session, *, play: bool = False) -> None:
    """Start a new run from the step that the views show."""
    if (run := session.run) is None:
        return
    source, rate, name = session.shown_model, session.learning_rate, f"From {session.rewound}"

    def make(job: BackgroundJob) -> TrainingRun:
        model = copy_of(source)
        past = fit_log.until(run.fit_calls, model.step)
        return TrainingRun(
            run.config, model, name, learning_rate=rate, parent=run, from_start=False, past=past
        )

    replace_run(session, "Forking", make, play=play)


def reset(session: Session, data: Data | None = None) -> None:
    """Start a new run from the untrained network. Undo brings this one back."""
    if (run := session.run) is None:
        return
    config, rate = replace(run.config, data=data or run.config.data), run.learning_rate

    def make(job: BackgroundJob) -> TrainingRun:
        return TrainingRun(config, config.initial_model(), config.network.name, learning_rate=rate)

    replace_run(session, "Resetting", make, play=run.playing)


def configure(session: Session, settings: FitSettings) -> None:
    """Go on from the present weights with other settings."""
    if run := session.run:
        continue_run(session, replace(run.config, settings=settings), copy_of, "New settings")
