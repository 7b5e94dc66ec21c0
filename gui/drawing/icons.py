"""The few icons that the app needs, drawn in the colour of its text."""

from PyQt6.QtCore import QPointF, QRect, QRectF, QSize, Qt
from PyQt6.QtGui import (
    QColor,
    QIcon,
    QIconEngine,
    QPainter,
    QPainterPath,
    QPalette,
    QPen,
    QPixmap,
    QPixmapCache,
    QPolygonF,
)
from PyQt6.QtWidgets import QApplication

Points = tuple[tuple[float, float], ...]

# On a 16×16 square. Three points or more that end where they began are filled.
_SHAPES: dict[str, tuple[Points, ...]] = {
    "play": (((5, 3), (13, 8), (5, 13), (5, 3)),),
    "pause": (
        ((4.5, 3), (6, 3), (6, 13), (4.5, 13), (4.5, 3)),
        ((10, 3), (11.5, 3), (11.5, 13), (10, 13), (10, 3)),
    ),
    "step": (((3.5, 4), (9.5, 8), (3.5, 12), (3.5, 4)), ((12.5, 3.5), (12.5, 12.5))),
    "back": (((12.5, 4), (6.5, 8), (12.5, 12), (12.5, 4)), ((3.5, 3.5), (3.5, 12.5))),
    "reset": (((2.6, 2.6), (2.9, 6.2), (6.4, 5.6)),),
    "left": (((10, 3.5), (5.5, 8), (10, 12.5)),),
    "right": (((6, 3.5), (10.5, 8), (6, 12.5)),),
    "up": (((3.5, 10), (8, 5.5), (12.5, 10)),),
    "down": (((3.5, 6), (8, 10.5), (12.5, 6)),),
    "close": (((4, 4), (12, 12)), ((12, 4), (4, 12))),
    "remove": (((3.5, 8), (12.5, 8)),),
    "add": (((3.5, 8), (12.5, 8)), ((8, 3.5), (8, 12.5))),
}


def icon(name: str) -> QIcon:
    """An icon that is sharp at any size and follows the theme."""
    return QIcon(_Engine(name))


def _ink(mode: QIcon.Mode) -> QColor:
    groups = QPalette.ColorGroup
    group = groups.Disabled if mode == QIcon.Mode.Disabled else groups.Active
    return QApplication.palette().color(group, QPalette.ColorRole.ButtonText)


class _Engine(QIconEngine):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def clone(self) -> QIconEngine:
        return _Engine(self._name)

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        if size.isEmpty():
            return QPixmap()
        key = f"pyconv {self._name} {size.width()} {size.height()} {_ink(mode).rgba()}"
        pixmap = QPixmapCache.find(key)
        if pixmap is None or pixmap.isNull():
            pixmap = QPixmap(size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                self.paint(painter, pixmap.rect(), mode, state)
            QPixmapCache.insert(key, pixmap)
        return pixmap

    def paint(
        self, painter: QPainter | None, rect: QRect, mode: QIcon.Mode, state: QIcon.State
    ) -> None:
        assert painter is not None
        colour = _ink(mode)
        pen = QPen(colour, 1.6, cap=Qt.PenCapStyle.RoundCap, join=Qt.PenJoinStyle.RoundJoin)
        path = QPainterPath()
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(rect.topLeft())
        painter.scale(rect.width() / 16, rect.height() / 16)
        for points in _SHAPES[self._name]:
            part = QPainterPath()
            part.addPolygon(QPolygonF([QPointF(*point) for point in points]))
            if points[0] == points[-1]:
                painter.fillPath(part, colour)
            path.addPath(part)
        if self._name == "reset":
            path.arcMoveTo(QRectF(3, 3, 10.5, 10.5), 150)
            path.arcTo(QRectF(3, 3, 10.5, 10.5), 150, -305)
        painter.strokePath(path, pen)
        painter.restore()
