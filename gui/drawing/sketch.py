"""A painter that speaks in maps, numbers and labels."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QFont, QImage, QPainter, QPainterPath, QPen, qGray

from . import lettering, pictures
from .grid import Grid
from .lettering import Face
from .numbers import cell_texts, number
from .theme import GREYS, ZERO, Theme

LEFT, CENTRE, RIGHT = 0.0, 0.5, 1.0  # how much of the spare width goes before the text
SMALL = 0.85
_READABLE = 8  # pixels of font size
_MAX_NUMBERS = 400
_colour = cache(QColor)


class Label(NamedTuple):
    """A piece of text that was drawn. Its `role` says what it stands for."""

    role: str
    text: str
    rect: QRectF


class Sketch:
    """Draws in a theme. Lengths are in `em`, the font's size, so all grows with the text."""

    def __init__(self, painter: QPainter, theme: Theme, font: QFont, em: float) -> None:
        self.painter, self.theme, self.em = painter, theme, em
        self.labels: list[Label] = []
        self.sharpness = painter.deviceTransform().m11()  # device pixels to one of ours
        self._family = font.family()
        self._face_in_use: Face | None = None

    def width(self, text: str, size: float = 1, *, bold: bool = False) -> float:
        """How wide `text` would be."""
        return lettering.width(self._face(size, bold), text)

    def text(
        self,
        rect: QRectF,
        text: str,
        align: float = CENTRE,
        colour: str | None = None,
        size: float = 1,
        *,
        bold: bool = False,
        role: str = "",
    ) -> None:
        """One line of plain text, cut short if it is wider than `rect`."""
        face = self._face(size, bold)
        if lettering.width(face, text) > rect.width() + 1:
            text = lettering.shortened(face, text, int(rect.width()) + 1)
        self._write(rect, text, align, colour or self.theme.text, face, role)

    def note(self, rect: QRectF, text: str, align: float = CENTRE, role: str = "") -> None:
        """Small, quiet text."""
        self.text(rect, text, align, self.theme.muted, SMALL, role=role)

    def fill(self, rect: QRectF, colour: str, opacity: float = 1) -> None:
        """A flat rectangle."""
        tint = QColor(colour)
        tint.setAlphaF(opacity)
        self.painter.fillRect(rect, tint)

    def hatch(self, rect: QRectF, opacity: float = 0.55) -> None:
        """Stripes, for cells that are not part of the data."""
        tint = QColor(self.theme.muted)
        tint.setAlphaF(opacity)
        self.painter.save()
        self.painter.setClipRect(rect, Qt.ClipOperation.IntersectClip)
        self.painter.setPen(QPen(tint, 1))
        top, bottom, height = rect.top(), rect.bottom(), rect.height()
        starts = range(int(rect.left() - height - (rect.left() + top) % 7), int(rect.right()), 7)
        self.painter.drawLines([QLineF(x, bottom, x + height, top) for x in starts])
        self.painter.restore()

    def outline(self, rect: QRectF, colour: str | None = None, width: int = 1) -> None:
        """A frame just outside `rect`."""
        pen = QPen(_colour(colour or self.theme.line), width)
        pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
        self.painter.setPen(pen)
        half = width / 2
        self.painter.drawRect(rect.adjusted(-half, -half, half, half))

    def mark(self, rect: QRectF) -> None:
        """The frame that says “this one”."""
        width = 3 if rect.width() > 3 * self.em else 2
        if rect.width() > 1.3 * self.em:  # a halo, so that it shows on any ground
            self.outline(rect.adjusted(1, 1, -1, -1), self.theme.panel, width + 2)
        self.outline(rect, self.theme.marker, width)

    def stroke(self, path: QPainterPath, colour: str, width: float = 1) -> None:
        """A smooth line."""
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.painter.strokePath(path, QPen(QColor(colour), width))
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing, on=False)

    def link(self, start: QPointF, end: QPointF, colour: str) -> None:
        """A curve that leaves and arrives level."""
        path, middle = QPainterPath(start), (start.x() + end.x()) / 2
        path.cubicTo(QPointF(middle, start.y()), QPointF(middle, end.y()), end)
        self.stroke(path, colour)

    def arrow(self, start: QPointF, end: QPointF) -> None:
        """A level arrow that points right."""
        head = min(0.3 * self.em, end.x() - start.x())
        path = QPainterPath(start)
        path.lineTo(end)
        path.moveTo(end + QPointF(-head, -head))
        path.lineTo(end)
        path.lineTo(end + QPointF(-head, head))
        self.stroke(path, self.theme.muted, 1.2)

    def picture(self, rect: QRectF, image: QImage) -> None:
        """An image whose pixels enlarge as squares, and blend when they shrink."""
        shrinks = image.width() > rect.width() * self.sharpness
        self.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, shrinks)
        self.painter.drawImage(rect, image)

    def heat(self, grid: Grid, values: NDArray[Any], limit: float, table: list[int]) -> None:
        """A map in colour."""
        rect = grid.rect
        values = pictures.thinned(values, max(rect.width(), rect.height()) * self.sharpness)
        self.picture(rect, pictures.indexed(pictures.shades(values, limit), table))

    def cells(
        self,
        grid: Grid,
        values: NDArray[Any],
        limit: float,
        table: list[int],
        role: str = "",
        shown: NDArray[np.bool_] | None = None,
        decimals: int = 2,
    ) -> None:
        """A map in colour, with its numbers if they are readable; only where `shown`, if given."""
        self.heat(grid, values, limit, table)
        if grid.cell >= 16:
            self.rule(grid)
        if grid.cell < 1.4 * _READABLE or values.size > _MAX_NUMBERS:
            return
        for extra in (True, False):
            texts = cell_texts(values, decimals, extra=extra)
            widest = self.width(max(texts, key=len) if values.any() else "0.00")
            room = 0.8 * grid.cell * grid.stretch + 3.5
            size = min(room / widest, 0.5 * grid.cell / self.em + 0.2, 1.5)
            if size * self.em >= _READABLE:
                break
        else:
            return
        face = self._face(size, bold=False)
        entries = pictures.shades(values, limit).ravel().tolist()
        for index in range(values.size) if shown is None else np.flatnonzero(shown).tolist():
            rect = grid.box(*divmod(index, grid.columns))
            ink = "#10141c" if qGray(table[entries[index]]) > 132 else "#ffffff"
            self._write(rect, texts[index], CENTRE, ink, face, role)

    def rule(self, grid: Grid) -> None:
        """Thin lines between the cells."""
        rect = grid.rect
        xs = (rect.left() + grid.cell * grid.stretch * column for column in range(1, grid.columns))
        ys = (rect.top() + grid.cell * row for row in range(1, grid.rows))
        lines = [QLineF(x, rect.top(), x, rect.bottom() - 1) for x in xs]
        lines += [QLineF(rect.left(), y, rect.right() - 1, y) for y in ys]
        if lines:
            self.painter.setPen(QColor(128, 128, 128, 70))
            self.painter.drawLines(lines)

    def table(self, *, photo: bool) -> list[int]:
        """The colour table for values, or for the brightness of a photo."""
        return GREYS if photo else self.theme.values

    def legend(self, room: QRectF, limit: float | None, table: list[int]) -> None:
        """A colour bar with the values of its ends, in the middle of `room`."""
        high = (
            "+" if limit is None else number(float(f"{limit:.2g}") if limit < 100 else round(limit))
        )
        low, first = ("0", ZERO) if table is GREYS else ("−" if limit is None else f"−{high}", 1)
        gap = 0.3 * self.em
        if room.width() < 2 * (self.width(low, SMALL) + gap) + 1.5 * self.em:
            low, high = "", high if table is GREYS else f"±{high}"
        before, after = (self.width(text, SMALL) + gap for text in (low, max(low, high, key=len)))
        length = min(room.width() - before - after, 7 * self.em)
        if length < 0.8 * self.em:
            return
        left, top = room.center().x() - (before + length + after) / 2, room.top()
        bar = QRectF(left + before, room.center().y() - 0.22 * self.em, length, 0.45 * self.em)
        self.picture(bar, pictures.ramp(tuple(table[first::4])))
        self.note(QRectF(left, top, before, room.height()), low, LEFT)
        self.note(QRectF(bar.right() + gap, top, after, room.height()), high, LEFT)

    def _face(self, size: float, bold: bool) -> Face:
        return Face(self._family, int(size * self.em) or 1, bold)

    def _write(
        self, rect: QRectF, text: str, align: float, ink: str, face: Face, role: str
    ) -> None:
        font, _, line = lettering.font(face)
        if face != self._face_in_use:
            self.painter.setFont(font)
            self._face_in_use = face
        self.painter.setPen(_colour(ink))
        x, y, width, height = rect.getRect()
        x, y = x + align * (width - lettering.width(face, text)), y + (height - line) / 2
        self.painter.drawStaticText(round(x), round(y), lettering.laid_out(face, text))
        self.labels.append(Label(role, text, rect))


def above(rect: QRectF, height: float, wider: float = 0) -> QRectF:
    """A strip on top of `rect`, reaching `wider` past each side."""
    return QRectF(rect.left() - wider, rect.top() - height, rect.width() + 2 * wider, height)


def below(rect: QRectF, height: float, wider: float = 0) -> QRectF:
    """A strip under `rect`, reaching `wider` past each side."""
    return QRectF(rect.left() - wider, rect.bottom(), rect.width() + 2 * wider, height)
