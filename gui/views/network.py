"""Every layer's maps for the chosen image, updating as the network trains."""

from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QDragEnterEvent, QDropEvent
from PyQt6.QtWidgets import QWidget

from ..drawing.answers import answer_of
from ..state.inspection.frame import Mode
from ..state.inspection.scene import is_vector
from ..state.session import Session
from . import controls
from .filter_panel import FilterPanel
from .image_picker import ImagePicker, holds_image
from .network_canvas import NetworkCanvas
from .scroller import Scroller
from .view import SessionView

_MODE_HINTS = {
    Mode.AFTER: "What each layer gives out",
    Mode.BEFORE: "The sums before each layer’s activation function, negatives and all",
    Mode.KERNELS: "The weights of each filter, for its first input channel",
    Mode.GRADIENTS: "How each value sways the loss on this image (or, with no label, the answer)",
}
_EMS_WITH_SHIFT = 60  # narrower than this, the least used controls make way
_HINT = "Point at a pixel to see what it looks at. Click it to see the sum that made it."


class NetworkView(SessionView):
    """The maps, with the choice of image and of what they show."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.canvas = NetworkCanvas(session)
        self.picker = ImagePicker(session)
        self.modes = {
            mode: controls.button(mode.value, hint, partial(session.see, mode=mode), checkable=True)
            for mode, hint in _MODE_HINTS.items()
        }
        for button in self.modes.values():
            button.setAutoExclusive(True)
        self.readout = controls.label(_HINT, "muted", shrink=True)
        self.readout.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.area, self.filter = Scroller(self.canvas), FilterPanel(session)
        self.filter.hide()
        header = controls.row(self.picker, None, *self.modes.values(), spacing=2)
        body = controls.row(self.area, self.filter)
        body.setStretch(0, 5)
        body.setStretch(1, 2)
        self.setLayout(controls.column(header, body, self.readout))
        self.setAcceptDrops(True)
        self.setMinimumWidth(400)

    def figures(self) -> dict[str, QWidget]:
        """The whole network, however wide."""
        return {"Network": self.canvas, **({"Filter": self.filter} if self.canvas.opened else {})}

    def refresh(self) -> None:
        """Show the newest frame."""
        session, canvas = self.session, self.canvas
        canvas.frame = frame = session.frame
        if self.changed("room", self.width(), self.font()):
            self.picker.shifter.setVisible(self.width() > _EMS_WITH_SHIFT * canvas.em)
        if session.request and self.changed("mode", session.request.mode):
            self.modes[session.request.mode].setChecked(True)
        if self.changed("picture", frame, canvas.focus, canvas.opened, session.channel):
            canvas.update()
        if self.changed("readout", text := canvas.describe() or self._hint()):
            self.readout.setText(text)
        if frame and self.changed("selected", frame.scan.layer, id(canvas.blocks)):
            self.area.reveal(frame.scan.layer)
        if frame and self.changed("layer", frame.scan.layer) and canvas.opened:
            spatial = not is_vector(frame.outline.nodes[frame.scan.layer].maps)
            canvas.opened = frame.scan.layer if spatial else None
        self._follow_filter()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        """Take one image. Anything else is for the window."""
        if event:
            event.setAccepted(holds_image(event.mimeData()))

    def dropEvent(self, event: QDropEvent | None) -> None:
        """Show the dropped image to the network."""
        if event:
            self.picker.take(event.mimeData())

    def _hint(self) -> str:
        """With the output scrolled out of view, the answer is told here."""
        frame = self.canvas.frame
        answer = answer_of(frame) if frame and self.canvas.width() > self.area.width() else ""
        return f"Answer: {answer}. {_HINT}" if answer else _HINT

    def _follow_filter(self) -> None:
        frame, layer = self.canvas.frame, self.canvas.opened
        if frame is None or layer not in frame.outline.nodes or frame.run is not self.session.run:
            if self.changed("filter"):
                self.session.jobs.cancel("top_activations")
                self.filter.hide()
            return
        channel = min(self.session.channel, frame.outline.nodes[layer].maps[2] - 1)
        # While it trains, search again once an epoch.
        when = (len(frame.run.curve.epochs),) if frame.run.playing else frame.step
        if self.changed("filter", frame.run, layer, channel, when):
            self.filter.show()
            self.filter.search(layer, channel)
