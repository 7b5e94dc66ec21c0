"""The picture of a window: input, patch × kernel = products, their sum, and the output."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QPointF, QRectF

from pyconv import explain

from ..drawing import pictures
from ..drawing.canvas import Canvas
from ..drawing.equation import draw_terms, terms_of
from ..drawing.grid import Grid
from ..drawing.sketch import Sketch, above, below
from ..drawing.window_terms import TermGrids
from ..state.inspection.playhead import Playhead
from ..state.inspection.scene import Scene


class WindowCanvas(Canvas):
    """Pointing at the input or the output moves the window, and a click pins it."""

    def __init__(self, playhead: Playhead) -> None:
        super().__init__()
        self.playhead = playhead
        self.scene: Scene | None = None
        self.inputs: list[tuple[Grid, int]] = []  # each map of the input in view, and its channel
        self.output: Grid | None = None
        self.setMinimumSize(360, 160)

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """Lay the three parts side by side, over the equation."""
        scene, playhead, em = self.scene, self.playhead, sketch.em
        if scene is None or scene.output.shape != (playhead.rows, playhead.columns):
            return
        window = scene.window(*playhead.cell)
        size = min(max(room.height() / (16 * em), 1.1), 1.9)
        equation = QRectF(room.left(), 0, room.width(), (1.2 + 1.3 * size) * em)
        equation.moveBottom(room.bottom())
        stage = room.adjusted(0.4 * em, 1.4 * em, -0.4 * em, -equation.height() - 1.5 * em)

        terms = TermGrids(scene, window, stage, em, moving=playhead.playing and not playhead.pinned)
        side = (stage.width() - terms.rect.width()) / 2 - max(1.4 * em, stage.width() / 30)
        left = QRectF(stage.left(), stage.top(), side, stage.height())
        right = QRectF(stage.right() - side, stage.top(), side, stage.height())
        starts = self._draw_inputs(sketch, scene, window, terms.featured, left)
        end = self._draw_output(sketch, scene, right)
        for start, (entry, exit_) in zip(starts, terms.ports, strict=True):
            sketch.link(start, entry, sketch.theme.marker)
            sketch.link(exit_, end, sketch.theme.marker)
        terms.draw(sketch)
        draw_terms(sketch, equation, terms_of(scene, window, terms.featured), size)

    def point(self, place: QPointF | None) -> None:
        """Follow the pointer."""
        cell = None if place is None else self._cell_at(place)
        self.playhead.hover = cell and cell[0] * self.playhead.columns + cell[1]

    def press(self, place: QPointF) -> None:
        """Pin the window, or let go of a pin that is clicked again."""
        if cell := self._cell_at(place):
            if self.playhead.pinned and self.playhead.cell == cell:
                self.playhead.pinned = False
            else:
                self.playhead.pin(*cell)

    def _cell_at(self, place: QPointF) -> tuple[int, int] | None:
        if self.scene is None or self.output is None:
            return None
        if cell := self.output.cell_at(place):
            index = cell[0] * self.output.columns + cell[1]
            return divmod(index, self.playhead.columns) if index < self.playhead.count else None
        for grid, channel in self.inputs:
            if (cell := grid.cell_at(place)) and channel < self.scene.scan.x.shape[2]:
                return self.scene.cell_over(*cell, channel)
        return None

    def _draw_inputs(
        self,
        sketch: Sketch,
        scene: Scene,
        window: explain.Window,
        featured: list[int],
        room: QRectF,
    ) -> list[QPointF]:
        """Draw the maps that the featured channels read, and return where each line leaves."""
        channels = window.channels[featured].tolist()
        if scene.vector_in:
            grid, values = _folded(scene.scan.x, room, sketch.em)
            sketch.cells(grid, values, scene.x_limit, sketch.theme.values, "input")
            self.inputs, whole = [], grid.rect
            marks = [grid.box(*divmod(channel, grid.columns)) for channel in channels]
            sketch.outline(whole)
            for mark in marks:
                sketch.mark(mark)
        else:
            height, width, _ = scene.scan.x.shape
            top, bottom, left, right = scene.padding
            self.inputs, marks, whole = [], [], QRectF()
            for place, channel in enumerate(channels):
                band = QRectF(room.left(), 0, room.width(), room.height() / len(channels))
                band.moveTop(room.top() + place * band.height())
                band.adjust(0, 2, 0, -2)
                padded = Grid.within(
                    band, top + height + bottom, left + width + right, 5 * sketch.em
                )
                grid = padded.part(top, left, height, width)
                marks.append(_draw_input(sketch, scene, window, channel, padded, grid))
                self.inputs.append((grid, channel))
                whole = whole.united(padded.rect)
        caption = "times each cell is read" if scene.show_reads else scene.input_name
        table = None if scene.show_reads else sketch.table(photo=scene.x_photo)
        _label(sketch, whole, room, caption, scene.x_limit, table)
        return [QPointF(whole.right(), mark.center().y()) for mark in marks]

    def _draw_output(self, sketch: Sketch, scene: Scene, room: QRectF) -> QPointF:
        """Draw the map as far as the window has come, and return where the lines arrive."""
        values, playhead = scene.output, self.playhead
        if scene.vector_out:
            grid, values = _folded(values, room, sketch.em)
        else:
            grid = Grid.within(room, playhead.rows, playhead.columns, 5 * sketch.em)
            _draw_bars(sketch, grid, values, scene.y_limit, playhead.uncovered)
        self.output, table = grid, sketch.table(photo=scene.y_photo)
        shown = np.arange(values.size).reshape(values.shape) < playhead.uncovered
        sketch.cells(grid, values, scene.y_limit, table, "output", shown)
        row, column = divmod(playhead.uncovered, grid.columns)
        if row < grid.rows:
            for veil in (
                grid.box(row, column, 1, grid.columns - column),
                grid.box(row + 1, 0, grid.rows - row - 1, grid.columns),
            ):
                sketch.fill(veil, sketch.theme.panel, 0.82)
        sketch.outline(grid.rect)
        cell = grid.box(*divmod(playhead.index, grid.columns))
        sketch.mark(cell)
        _label(sketch, grid.rect, room, scene.output_name, scene.y_limit, table)
        return QPointF(grid.left, cell.center().y())


def _draw_input(
    sketch: Sketch, scene: Scene, window: explain.Window, channel: int, padded: Grid, grid: Grid
) -> QRectF:
    scan, theme = scene.scan, sketch.theme
    if padded.rect != grid.rect:
        sketch.hatch(padded.rect)
        if padded.cell >= 16:
            sketch.rule(padded)
    if scene.show_reads:
        sketch.cells(grid, scan.reads, scan.reads.max(), theme.weights, "reads")
    else:
        _draw_bars(sketch, grid, scan.x[..., channel], scene.x_limit, grid.columns)
        sketch.cells(
            grid, scan.x[..., channel], scene.x_limit, sketch.table(photo=scene.x_photo), "input"
        )
    if scan.geometry:
        unused = [
            grid.box(row, 0, 1, grid.columns) for row in np.flatnonzero(~scan.reads.any(1)).tolist()
        ]
        unused += [
            grid.box(0, each, grid.rows, 1) for each in np.flatnonzero(~scan.reads.any(0)).tolist()
        ]
        for strip in unused:
            sketch.fill(strip, "#8a8f99", 0.7)
    sketch.outline(padded.rect)

    rows, columns = window.rows, window.columns
    if scan.transposed or not scan.geometry:
        rows, columns = rows[window.inside.any(1)], columns[window.inside.any(0)]
    if not (rows.size and columns.size):
        return QRectF(padded.rect.right(), padded.rect.center().y(), 0, 0)
    box = grid.box(rows.min(), columns.min(), int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1)
    if np.ptp(rows) < len(rows) and np.ptp(columns) < len(columns):
        sketch.mark(box)
    else:  # dilated: the cells in between are not read
        for row in rows:
            for column in columns:
                sketch.mark(grid.box(row, column))
    return box


def _draw_bars(sketch: Sketch, grid: Grid, values: NDArray[Any], limit: float, count: int) -> None:
    """A signal of one row is also drawn as bars, over the cells' caption."""
    if grid.rows == 1 and grid.columns > 3 and grid.top > 9 * sketch.em:
        base, unit = grid.top - 2 * sketch.em, 6 * sketch.em / limit
        for column, value in enumerate(values[0, :count].clip(0, limit).tolist()):
            bar = QRectF(grid.box(0, column).left(), base - value * unit, grid.cell, value * unit)
            sketch.fill(bar.adjusted(0.5, 0, -0.5, 1), sketch.theme.value_ramp[3])


def _folded(vector: NDArray[Any], room: QRectF, em: float) -> tuple[Grid, NDArray[Any]]:
    shape = pictures.fold(vector.size, max(room.width(), 1) / max(room.height(), 1))
    return Grid.within(room, *shape, 3.5 * em), pictures.folded(vector, *shape)


def _label(
    sketch: Sketch, rect: QRectF, room: QRectF, caption: str, limit: float, table: list[int] | None
) -> None:
    wider = (room.width() - rect.width()) / 2 + 0.4 * sketch.em
    sketch.note(above(rect, 1.5 * sketch.em, wider), caption)
    if table:
        sketch.legend(below(rect, 1.5 * sketch.em, wider), limit, table)
