"""Puts another run in the place of the session's present one."""

from collections.abc import Callable
from dataclasses import replace

from pyconv import Model

from .inspection.frame import FrameRequest
from .inspection.probe import Probe
from .jobs import BackgroundJob
from .session import Notice, Session
from .training import fit_log
from .training.config import RunConfig
from .training.curve import Curve
from .training.run import TrainingRun
from .training.undo import UndoStack

_EARLIER_CURVES = 5
_MANY_CLASSES = 1000


def replace_run(
    session: Session,
    title: str,
    make: Callable[[BackgroundJob], TrainingRun],
    *,
    play: bool,
    undoable: bool = True,
    select: str | None = None,
    then: Callable[[], object] | None = None,
    otherwise: Callable[[Exception], object] | None = None,
) -> None:
    """Make a run in the background, then switch to it, with the layer `select` in view."""

    def switch(run: TrainingRun) -> None:
        if session.run and undoable:
            session.undo_stack.push(session.run, session.mismatch)
        elif session.run:
            session.undo_stack = UndoStack()
            session.untouched = False
        session.run_count += 1
        run.curve.name = f"{session.run_count}. {run.curve.name}"
        show_run(session, run, select)
        run.playing = check_trainable(session, run) and play
        if not undoable and run.config.network.remark:
            more = f" {run.training_error}" if run.needs_head else ""
            session.tell(run.config.network.remark + more, problem=False)
        if then:
            then()

    session.jobs.start(title, make, switch, otherwise=otherwise, key="run")


def continue_run(
    session: Session,
    config: RunConfig,
    derive: Callable[[Model], Model],
    name: str,
    select: str | None = None,
) -> None:
    """Go on under `config`, with what `derive` makes of the model shown. A run must be open."""
    run, source = session.run, session.shown_model
    assert run is not None
    same_optimizer = config.settings.optimizer in (None, run.optimizer)
    play, rate = run.playing, session.learning_rate if same_optimizer else None
    run.pause()

    def make(job: BackgroundJob) -> TrainingRun:
        fresh = run.from_start and not len(run.curve.batches)
        with source.lock:
            past = () if fresh else fit_log.until(run.fit_calls, source.step)
            model = config.initial_model() if fresh else derive(source)
        made = TrainingRun(config, model, name, learning_rate=rate, from_start=fresh, past=past)
        if run.step != run.saved_step:
            made.saved_step = -1  # it carries that training
        return made

    session.untouched = False
    replace_run(session, "Rebuilding the network", make, play=play, select=select)


def show_run(session: Session, run: TrainingRun, select: str | None = None) -> None:
    """Make `run` the present one. The image, the layer and the curves stay in view if they fit."""
    # A network that knows ImageNet has more to say about a photo than about the data.
    request = FrameRequest(
        Probe.cat() if _knows_other_classes(run) else Probe.from_set(run.config.data.validation, 0)
    )
    curves: tuple[Curve, ...] = ()
    if session.subject:
        old, seen = session.subject
        old.pause()
        request = FrameRequest(request.probe, select or seen.layer, seen.mode)
        if old.config.data is run.config.data:
            curves = (*session.earlier, old.curve) if len(old.curve.batches) else session.earlier
            if old.model.input_shape == run.model.input_shape:
                request = replace(request, probe=seen.probe)
    session.earlier = tuple(curve for curve in curves if curve is not run.curve)[-_EARLIER_CURVES:]
    session.mismatch = session.notice = None
    session.subject = (run, request)


def check_trainable(session: Session, run: TrainingRun) -> bool:
    """Whether the run can train. If it cannot, the user is told why."""
    error = session.mismatch.message if session.mismatch else run.training_error
    session.notice = Notice(error, not run.needs_head) if error else None
    if not session.mismatch and _knows_other_classes(run):
        session.tell(
            f"This network knows other classes than those of {run.config.data.name}. "
            "Look inside it with any image. To train, choose one with a new head.",
            problem=False,
        )
    return not error


def _knows_other_classes(run: TrainingRun) -> bool:
    many = len(run.model.class_names or ()) >= _MANY_CLASSES
    return many and bool(run.training_error) and not run.needs_head
