"""One batch, stage by stage: forward, loss, backward, and one weight's update."""

from functools import partial

from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtWidgets import QWidget

from ..state.inspection.step_trace import (
    BACKWARD,
    FORWARD,
    LOSS,
    PHASES,
    StepTrace,
    TracePoint,
    trace_step,
)
from ..state.session import Session
from . import controls
from .batch_canvas import BatchCanvas
from .network_canvas import NetworkCanvas, Pixel
from .scroller import Scroller
from .view import SessionView


class _TraceCanvas(NetworkCanvas):
    """The network with one layer named, and nothing to pick."""

    layer = ""

    @property
    def selected(self) -> str:
        return self.layer

    @property
    def focus(self) -> Pixel | None:
        return None

    def press(self, place: QPointF) -> None:
        self.toggle_grid(place)


class BatchView(SessionView):
    """Traces the next step on a copy, so that stepping through it changes no run."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.trace: StepTrace | None = None
        self._draws = 0
        self.network, self.canvas = _TraceCanvas(session), BatchCanvas()
        self._scroller = Scroller(self.network)
        self.stage = controls.slider("Stage", "Drag through the step", 0, lambda _: self.refresh())
        self.back = controls.button(
            "Back", "The stage before", partial(self._move, -1), symbol="back"
        )
        self.forward = controls.button(
            "On", "The next stage", partial(self._move, 1), symbol="step"
        )
        self.phases = {
            phase: controls.button(
                phase, "Go to this part", partial(self._jump, phase), checkable=True
            )
            for phase in PHASES
        }
        for button in self.phases.values():
            button.setAutoExclusive(True)
        self.again = controls.button(
            "Another batch", "Draw other images, for the weights as they are now", self._start_trace
        )
        self.description = controls.label(wrap=True)
        self.description.setAlignment(Qt.AlignmentFlag.AlignCenter)
        header = controls.row(
            *self.phases.values(), self.back, self.forward, self.stage, self.again
        )
        layout = controls.column(header, self._scroller, self.description, self.canvas, margin=8)
        layout.setStretchFactor(self._scroller, 3)
        layout.setStretchFactor(self.canvas, 2)
        self.setLayout(layout)

    def figures(self) -> dict[str, QWidget]:
        """The maps, and the numbers, of the present stage."""
        return {"One batch, maps": self.network, "One batch, numbers": self.canvas}

    def refresh(self) -> None:
        """Trace again when the weights in view have changed and are at rest."""
        session, run = self.session, self.session.run
        if run and self.changed("model", run, session.rewound, run.playing or run.step):
            self._start_trace()
        if (trace := self.trace) and self.changed("stage", trace, self.stage.value()):
            stage = trace.stages[self.stage.value()]
            self.network.frame, self.network.layer = trace.frame_at(stage), stage.layer
            self.network.update()
            self.canvas.present(trace, stage)
            self.phases[stage.phase].setChecked(True)
            self.description.setText(_describe(trace, stage))
            self._scroller.reveal(stage.layer)

    def _start_trace(self) -> None:
        if (run := self.session.run) is None:
            return
        if run.training_error:
            self.trace = self.network.frame = self.canvas.trace = None
            self.description.setText(run.training_error)
            self.update()
            return
        self._draws += 1
        rate, draw = self.session.learning_rate, self._draws
        self.session.with_model(
            "Taking one step on a copy",
            lambda model, job: trace_step(model, run, rate, draw, job),
            self._take,
            key="step_trace",
        )

    def _take(self, trace: StepTrace) -> None:
        self.trace, last = trace, len(trace.stages) - 1
        controls.show_value(self.stage, min(self.stage.value(), last), last)

    def _move(self, by: int) -> None:
        self.stage.setValue(self.stage.value() + by)

    def _jump(self, phase: str) -> None:
        if self.trace:
            self.stage.setValue([stage.phase for stage in self.trace.stages].index(phase))


def _describe(trace: StepTrace, stage: TracePoint) -> str:
    outline, name = trace.forward.outline, stage.layer
    node = outline.nodes[name]
    if stage.phase == FORWARD and node is outline.input:
        return (
            f"A batch of {len(trace.images)} goes in, and the maps follow its hardest image. "
            f"This is a copy of the network at step {trace.forward.step:,}, "
            "so your run does not change."
        )
    if stage.phase == FORWARD:
        return f"Forward: {name} computes its output from {' and '.join(node.inputs)}."
    if stage.phase == LOSS:
        return "The loss says how far the answers are from the labels. Training makes it smaller."
    if stage.phase != BACKWARD:
        return (
            f"Update: each weight of {name} moves against its gradient, which most optimizers "
            "blend with the earlier ones. The marked weight has the largest."
        )
    if node is outline.output and trace.forward.run.task == "numbers":
        return (
            "Backward starts at the output. The gradient of each number grows with the answer "
            "minus the truth: negative where it should rise."
        )
    if node is outline.output:
        return (
            "Backward starts at the output. The gradient of each score is the answer minus the "
            "truth: negative where it should rise."
        )
    return f"Backward: the chain rule gives how the loss changes with each value of {name}."
