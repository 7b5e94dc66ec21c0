"""The sliding window without a network: your numbers, your kernel."""

from dataclasses import replace

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QWidget

from ..state.inspection.playhead import Playhead
from ..state.kernel_lab.experiment import ExperimentResult, run_experiment
from ..state.kernel_lab.lessons import LESSONS
from ..state.session import Session
from . import controls
from .lab_form import LabForm
from .player import Player


class KernelLab(Player):
    """The stage of the lab. Its `form` stands beside it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, Playhead(pace=0))
        self.form = LabForm(self._run)
        self.outcome: ExperimentResult | None = None
        self.note = controls.label(wrap=True)
        self.facts = controls.label(style="muted", wrap=True)
        self.problem = controls.label(style="problem", wrap=True)
        for label in (self.note, self.facts, self.problem):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._figure = controls.panel(controls.column(self.canvas, self.facts, margin=0))
        self.setLayout(
            controls.column(self.note, self.problem, self._figure, self.transport(), margin=10)
        )

    def figures(self) -> dict[str, QWidget]:
        """The window with the arithmetic of its sizes."""
        return {"Kernel lab": self._figure}

    def refresh(self) -> None:
        """Open the first lesson on the first visit, and show the newest outcome."""
        if not self.form.lessons_loaded:
            self.form.load_lesson()
        reads = self.form.reads.isChecked()
        if self.outcome and self.changed("scene", self.outcome.scene, reads):
            self.present(replace(self.outcome.scene, show_reads=reads))
            self.facts.setText("\n".join(self.outcome.facts))
        super().refresh()

    def _run(self) -> None:
        new_lesson = self.changed("lesson", self.form.lessons_loaded)
        note = LESSONS[self.form.lesson.currentText()].note
        try:
            experiment = self.form.experiment()
        except ValueError as error:
            self.session.jobs.cancel("lab")
            self._show_error(str(error))
            return
        # A lesson's note outlives changes of stride or padding, but not of its numbers.
        other_input = self.changed("input", experiment.image.shape)
        if new_lesson or other_input:
            self.note.setText(note if new_lesson else "")

        def show(outcome: ExperimentResult) -> None:
            self.outcome = outcome
            self._show_error("")
            if new_lesson or other_input:
                large = outcome.scene.output.size > 400
                self.playhead.resize(*outcome.scene.output.shape)
                self.playhead.pin(self.playhead.rows // 2, self.playhead.columns // 3)
                if not large:
                    self.playhead.seek(0)
                self.speed.setValue(int(0.85 * self.speed.maximum()) if large else 0)

        self.session.jobs.start(
            "",
            lambda job: run_experiment(experiment),
            show,
            otherwise=lambda error: self._show_error(str(error)),
            key="lab",
        )

    def _show_error(self, text: str) -> None:
        self.problem.setText(text)
        self.problem.setVisible(bool(text))
