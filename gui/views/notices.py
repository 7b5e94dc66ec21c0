"""Messages, and the progress of background work."""

from PyQt6.QtWidgets import QProgressBar

from ..state.session import Session
from . import controls
from .view import View


class Banner(View):
    """The session's notice, until the user closes it or moves on."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, card=False)
        self.setObjectName("banner")
        self.text = controls.label(wrap=True, shrink=True)
        close = controls.button("Dismiss", "Dismiss this message", self._dismiss, symbol="close")
        self.setLayout(controls.column(controls.row(self.text, close), margin=5))
        self.hide()

    def refresh(self) -> None:
        """Appear and disappear with the notice."""
        notice = self.session.notice
        if self.changed("notice", notice):
            self.text.setText(notice.text if notice else "")
            self.setProperty("problem", bool(notice and notice.problem))
            if style := self.style():
                style.polish(self)  # applies the property
            self.setVisible(notice is not None)

    def _dismiss(self) -> None:
        self.session.notice = None


class JobBar(View):
    """The oldest job that has a title, with a way to cancel it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, card=False)
        self.title = controls.label(style="muted")
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(120, 10)
        self.cancel = controls.button("Cancel", "Stop this, and change nothing", self._cancel)
        self.setLayout(controls.row(self.title, self.bar, self.cancel, spacing=8))
        self.hide()

    def refresh(self) -> None:
        """Appear and disappear with the job."""
        job = self.session.jobs.foremost
        if self.changed("job", job, job and job.title, job and job.fraction):
            self.setVisible(job is not None)
            if job:
                self.title.setText(f"{job.title}…")
                self.bar.setMaximum(0 if job.fraction is None else 1000)
                self.bar.setValue(int(1000 * (job.fraction or 0)))

    def _cancel(self) -> None:
        if job := self.session.jobs.foremost:
            job.cancelled = True
