"""Messages, and the progress of background work."""

import time

from PyQt6.QtWidgets import QProgressBar

from ..state.session import Session
from . import controls
from .view import SessionView

_PATIENCE = 0.3  # seconds


class Banner(SessionView):
    """The session's notice, until the user closes it or moves on."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, card=False)
        self.setObjectName("banner")
        self.text = controls.label(wrap=True, shrink=True)
        close = controls.button("Dismiss", "Dismiss this message", self._dismiss, symbol="close")
        self.remedy = controls.button(
            "How the data is read…", "Say how to read it, and try again", lambda: None
        )
        self.setLayout(controls.column(controls.row(self.text, self.remedy, close), margin=5))
        self.hide()

    def refresh(self) -> None:
        """Appear and disappear with the notice."""
        notice = self.session.notice
        if self.changed("notice", notice):
            self.text.setText(notice.text if notice else "")
            self.remedy.setVisible(bool(notice and notice.refused))
            self.setProperty("problem", bool(notice and notice.problem))
            if style := self.style():
                style.polish(self)  # applies the property
            self.setVisible(notice is not None)

    def _dismiss(self) -> None:
        self.session.notice = None


class JobBar(SessionView):
    """The oldest job that has a title, with a way to cancel it; or a frame that is slow to come."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, card=False)
        self.title = controls.label(style="muted")
        self._answered_at = 0.0
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(120, 10)
        self.cancel = controls.button("Cancel", "Stop this, and change nothing", self._cancel)
        self.setLayout(controls.row(self.title, self.bar, self.cancel, spacing=8))
        self.hide()

    def refresh(self) -> None:
        """Appear and disappear with the job."""
        session, now = self.session, time.perf_counter()
        if session.subject is None or (session.inspected or ())[:2] == session.subject:
            self._answered_at = now
        job = session.jobs.foremost
        title = job.title if job else "Computing the maps" * (now - self._answered_at > _PATIENCE)
        fraction = job.fraction if job else None
        if self.changed("job", title, fraction):
            self.setVisible(bool(title))
            self.title.setText(f"{title}…")
            self.bar.setMaximum(0 if fraction is None else 1000)
            self.bar.setValue(int(1000 * (fraction or 0)))
            self.cancel.setVisible(job is not None)

    def _cancel(self) -> None:
        if job := self.session.jobs.foremost:
            job.cancelled = True
