"""Changing the network's layers, and taking changes back."""

from dataclasses import replace
from functools import partial

from .run_switching import continue_run, show_run
from .session import Session
from .training.design import Design


def edit(session: Session, design: Design, name: str, select: str | None = None) -> None:
    """Go on with other layers, and the weights that still fit them, as the run `name`."""
    if (run := session.run) is None:
        return
    if mismatch := design.mismatch(run.model.input.dims):
        session.undo_stack.push(run, session.mismatch)
        run.pause()
        session.mismatch = mismatch
        session.tell(mismatch.message)
    else:
        build = partial(design.build, keep_weights=True)
        continue_run(session, replace(run.config, design=design), build, name, select)


def undo(session: Session) -> None:
    """Bring back the run before the last edit, reset or fork, with its weights."""
    if session.jobs.running("run"):  # the last one has yet to take effect
        session.jobs.cancel("run")
    elif session.can_undo:
        run, mismatch = session.undo_stack.entries.pop()
        show_run(session, run)
        session.mismatch = mismatch
