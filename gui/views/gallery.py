"""A scrolling sheet of thumbnails. Only those in view are ever made, so any number is quick."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from PyQt6.QtCore import QPointF, QRectF, QSizeF, Qt
from PyQt6.QtGui import QImage, QKeyEvent, QResizeEvent, QWheelEvent
from PyQt6.QtWidgets import QScrollBar

from ..drawing import pictures
from ..drawing.canvas import Canvas
from ..drawing.sketch import SMALL, Sketch
from ..state.inspection.overlays import Rgb
from . import controls

THUMBNAIL = 120  # pixels on a side that are worth making
_LINE = 1.15  # em


class Thumbnail(NamedTuple):
    """A thumbnail. `lines` go under it, the first in red if `wrong`; `hint` is its tooltip."""

    pixels: Rgb
    lines: tuple[str, ...]
    hint: str = ""
    wrong: bool = False


def fitted(image: QImage, room: QRectF) -> QRectF:
    """The largest place for a picture in the middle of `room`."""
    size = QSizeF(image.size()).scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio)
    rect = QRectF(QPointF(), size)
    rect.moveCenter(room.center())
    return QRectF(rect.toRect())


class Gallery(Canvas):
    """A click or an arrow key calls `chosen(index)`. A tile is at least `side` em wide."""

    def __init__(self, chosen: Callable[[int], object], side: float) -> None:
        super().__init__()
        self.count, self.empty = 0, ""
        self.selected: int | None = None
        self.cells: dict[int, QRectF] = {}  # of the tiles in view
        self._chosen, self._side = chosen, side
        self._tile: Callable[[int], tuple[Thumbnail, QImage]] | None = None
        self._columns = self._rows = 1
        self._turned = 0
        self.bar = QScrollBar(Qt.Orientation.Vertical, self)
        self.bar.valueChanged.connect(lambda _: self.update())
        self.bar.hide()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(200, 110)

    def present(self, count: int, tile: Callable[[int], Thumbnail], *, rewind: bool) -> None:
        """Show `tile(0)` to `tile(count - 1)`."""

        @lru_cache(maxsize=512)
        def drawn(index: int) -> tuple[Thumbnail, QImage]:
            made = tile(index)
            return made, pictures.photo(made.pixels)

        self.count, self._tile = count, drawn
        if rewind:
            self.bar.setValue(0)
        self.update()

    def clear(self, reason: str) -> None:
        """Show a few words in place of the tiles."""
        self.count, self._tile, self.empty = 0, None, reason
        self.update()

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """Whole rows, which share out the height."""
        self.cells, em = {}, sketch.em
        if not (self.count and self._tile):
            self.bar.hide()
            sketch.note(room, self.empty)
            return
        caption = len(self._tile(0)[0].lines) * _LINE * em + 0.5 * em
        width = room.width() - self.bar.width()
        aspect = min(max(self._tile(0)[1].height() / self._tile(0)[1].width(), 0.4), 2)
        self._share_out(width, room.height(), caption, self._side * em, aspect)
        size = QSizeF(width / self._columns, room.height() / self._rows)
        size.setHeight(min(size.height(), (aspect + 0.15) * size.width() + caption))
        top = (room.height() - self._rows * size.height()) / 2
        first = self.bar.value() * self._columns
        for index in range(first, min(self.count, first + self._rows * self._columns)):
            row, column = divmod(index - first, self._columns)
            cell = QRectF(QPointF(column * size.width(), top + row * size.height()), size)
            self.cells[index], (tile, image) = cell, self._tile(index)
            place = fitted(image, cell.adjusted(4, 4, -4, -caption))
            sketch.picture(place, image)
            sketch.outline(place)
            if index == self.selected:
                sketch.mark(place)
            line = QRectF(cell.left() + 2, place.bottom() + 0.25 * em, cell.width() - 4, _LINE * em)
            ink = sketch.theme.problem if tile.wrong else sketch.theme.text
            for number, text in enumerate(tile.lines):
                colour = sketch.theme.muted if number else ink
                sketch.text(line, text, colour=colour, size=SMALL, role=f"line {number}")
                line = line.translated(0, line.height())

    def point(self, place: QPointF | None) -> None:
        """Give the tile under the pointer its tooltip."""
        index = self._index_at(place)
        hint = self._tile(index)[0].hint if self._tile and index is not None else ""
        self.setToolTip(hint and controls.tip(hint))
        shapes = Qt.CursorShape
        self.setCursor(shapes.ArrowCursor if index is None else shapes.PointingHandCursor)

    def press(self, place: QPointF) -> None:
        """Choose the tile under the pointer."""
        if (index := self._index_at(place)) is not None:
            self._chosen(index)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """Arrows move the choice, and the sheet follows it."""
        keys, columns = Qt.Key, self._columns
        moves: dict[int, int] = {
            keys.Key_Left: -1,
            keys.Key_Right: 1,
            keys.Key_Up: -columns,
            keys.Key_Down: columns,
            keys.Key_PageUp: -columns * self._rows,
            keys.Key_PageDown: columns * self._rows,
        }
        if not (event and self.count and event.key() in moves):
            super().keyPressEvent(event)
            return
        index = 0 if self.selected is None else self.selected + moves[event.key()]
        index = min(max(index, 0), self.count - 1)
        row = index // columns
        self.bar.setValue(min(max(self.bar.value(), row - self._rows + 1), row))
        self._chosen(index)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """A notch of the wheel is a row; a touch pad's small moves add up."""
        self._turned += event.angleDelta().y() if event else 0
        rows = int(self._turned / 120)
        self._turned -= 120 * rows
        self.bar.setValue(self.bar.value() - rows)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        """Keep the scroll bar at the right edge."""
        width = self.bar.sizeHint().width()
        self.bar.setGeometry(self.width() - width, 0, width, self.height())

    def _share_out(
        self, width: float, height: float, caption: float, side: float, aspect: float
    ) -> None:
        """Choose the rows and columns; a few images grow to use the room."""
        rows = self._rows = max(1, round(height / (aspect * side + caption) - 0.2))
        self._columns = max(1, int(width / side))
        if self.count <= rows * self._columns:
            shapes = ((each, math.ceil(self.count / each)) for each in range(1, rows + 1))
            self._rows, columns = max(
                (shape for shape in shapes if shape[1] <= self._columns),
                key=lambda shape: min(width / shape[1], (height / shape[0] - caption) / aspect),
            )
            grown = (height / self._rows - caption) / aspect
            self._columns = max(columns, int(width / max(grown, side)))
        self.bar.setMaximum(max(0, math.ceil(self.count / self._columns) - self._rows))
        self.bar.setPageStep(self._rows)
        self.bar.setVisible(self.bar.maximum() > 0)

    def _index_at(self, place: QPointF | None) -> int | None:
        if place is None:
            return None
        cells = self.cells.items()
        return next((i for i, cell in cells if i < self.count and cell.contains(place)), None)


class Enlarged(Canvas):
    """One image, as large as the room that is left over."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[str, QImage] | None = None

    def present(self, name: str, pixels: Rgb) -> None:
        """Show this one."""
        self._shown = (name, pictures.photo(pixels))
        self.update()

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """Nothing, if it would be no larger than a thumbnail."""
        if self._shown and room.height() > 8 * sketch.em:
            name, image = self._shown
            place = fitted(image, room.adjusted(2, 4, -2, -1.6 * sketch.em))
            sketch.picture(place, image)
            sketch.outline(place)
            sketch.note(QRectF(0, place.bottom(), room.width(), 1.6 * sketch.em), name)
