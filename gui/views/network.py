"""Every layer's maps for the chosen image, updating as the network trains."""

from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QScrollArea, QWidget

from ..state.frame import Mode
from ..state.session import Session
from . import controls
from .image_picker import ImagePicker
from .network_canvas import NetworkCanvas
from .view import View

_MODE_HINTS = {
    Mode.AFTER: "What each layer gives out",
    Mode.BEFORE: "The sums before each layer’s activation function, negatives and all",
    Mode.KERNELS: "The weights of each filter, for its first input channel",
}
_HINT = "Point at a pixel to see what it looks at. Click it to see the sum that made it."


class NetworkView(View):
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
        self.area = QScrollArea()
        self.area.setWidget(self.canvas)
        self.area.setWidgetResizable(True)
        self.area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        header = controls.row(self.picker, None, *self.modes.values(), spacing=2)
        self.setLayout(controls.column(header, self.area, self.readout))

    def figures(self) -> dict[str, QWidget]:
        """The whole network, however wide."""
        return {"Network": self.canvas}

    def refresh(self) -> None:
        """Show the newest frame."""
        session, canvas = self.session, self.canvas
        canvas.frame = frame = session.frame
        if session.look and self.changed("mode", session.look.mode):
            self.modes[session.look.mode].setChecked(True)
        if self.changed("picture", frame, canvas.focus, canvas.opened, session.channel):
            canvas.update()
        if self.changed("readout", text := canvas.describe() or _HINT):
            self.readout.setText(text)
        if frame and canvas.blocks and self.changed("selected", frame.scan.layer):
            for block in canvas.blocks:
                if block.node.name == frame.scan.layer:
                    self.area.ensureVisible(int(block.room.center().x()), 0, 100, 0)
