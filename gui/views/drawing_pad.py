"""Draw something, and watch the network see it."""

import numpy as np
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPen
from PyQt6.QtWidgets import QDialog, QWidget

from ..drawing import pictures
from ..drawing.canvas import Canvas
from ..drawing.sketch import Sketch
from ..state.inspection.probe import Probe
from ..state.session import Session
from . import controls

_SIDE = 224
_STROKE = _SIDE / 11  # as thick as the pen of the built-in digits


class Paper(Canvas):
    """Each stroke becomes the image in view at once."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._image = QImage(_SIDE, _SIDE, QImage.Format.Format_RGB32)
        self._ink, self._last = QColor("white"), QPointF()
        self.setFixedSize(_SIDE, _SIDE)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def clear(self) -> None:
        """A blank sheet: dark for data with a dark ground, such as the digits, and else light."""
        dark = True
        if run := self._session.run:
            image = Probe.from_set(run.config.data.validation, 0).image
            dark = bool(np.median(image) < image.max() / 2)
        self._image.fill(QColor("black" if dark else "white"))
        self._ink = QColor("white" if dark else "black")
        self._publish()

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """Show the sheet."""
        sketch.picture(room, self._image)

    def press(self, place: QPointF) -> None:
        """Put the pen down."""
        self._last = place + QPointF(0.1, 0)
        self._stroke(place)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        """Move the pen."""
        if event and event.buttons() & Qt.MouseButton.LeftButton:
            self._stroke(event.position())

    def _stroke(self, place: QPointF) -> None:
        with QPainter(self._image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(self._ink, _STROKE, cap=Qt.PenCapStyle.RoundCap))
            painter.drawLine(self._last, place)
        self._last = place
        self._publish()

    def _publish(self) -> None:
        self._session.see(probe=Probe(pictures.pixels_of(self._image), "your drawing", raw=True))
        self.update()


class DrawingPad(QDialog):
    """A small window that leaves the main one in use."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Tool)
        self.setWindowTitle("Draw")
        self.paper = Paper(session)
        self.clear = controls.button("Clear", "Start again", self.paper.clear)
        self.finish = controls.button("Done", "Close the pad, and keep the drawing", self.accept)
        buttons = controls.row(
            self.clear, None, controls.label("Draw here", "muted"), None, self.finish
        )
        self.setLayout(controls.column(self.paper, buttons, spacing=8, margin=10))
