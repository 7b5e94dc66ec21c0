"""The base of every widget that draws its own picture."""

from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt
from PyQt6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import QSizePolicy, QWidget

from . import theme
from .sketch import Label, Sketch


class Canvas(QWidget):
    """A subclass has `draw`, and may have `point` and `press`. `labels` is the text last drawn."""

    def __init__(self) -> None:
        super().__init__()
        self.labels: list[Label] = []
        self.exposed = QRectF()  # the part being drawn; the rest may be skipped
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    @property
    def em(self) -> float:
        """The font's size in pixels."""
        return float(self.fontInfo().pixelSize())

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """Draw the picture."""
        raise NotImplementedError

    def point(self, place: QPointF | None) -> None:
        """The pointer moved to `place`, or left."""

    def press(self, place: QPointF) -> None:
        """The user clicked at `place`."""

    def paintEvent(self, event: QPaintEvent | None) -> None:
        """Draw on a clean panel."""
        self.exposed = QRectF(event.rect() if event else self.rect())
        with QPainter(self) as painter:
            sketch = Sketch(painter, theme.of(self), self.font(), self.em)
            sketch.fill(QRectF(self.rect()), sketch.theme.panel)
            self.draw(sketch, QRectF(self.rect()))
        self.labels = sketch.labels

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        """Pass the pointer on."""
        self.point(event.position() if event else None)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        """Pass a left click on."""
        if event and event.button() == Qt.MouseButton.LeftButton:
            self.press(event.position())

    def leaveEvent(self, event: QEvent | None) -> None:
        """Say that the pointer left."""
        self.point(None)
