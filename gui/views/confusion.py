"""The confusion matrix: a row for each true class, and a column for each predicted one."""

from collections.abc import Callable

import numpy as np
from PyQt6.QtCore import QPointF, QRectF, Qt

from pyconv.metrics import Evaluation

from ..drawing.canvas import Canvas
from ..drawing.grid import Grid
from ..drawing.numbers import percent
from ..drawing.sketch import LEFT, RIGHT, SMALL, Sketch, above, below
from ..state.inspection.results import ConfusionFilter, most_confused
from . import controls

_MIN_CELL = 1.25  # em
_LONGEST_NAME = 7.0


class ConfusionMatrix(Canvas):
    """A click on a cell calls `picked`. Of many classes, it shows the most confused that fit."""

    def __init__(self, picked: Callable[[ConfusionFilter], object]) -> None:
        super().__init__()
        self.scores: Evaluation | None = None
        self.pick = ConfusionFilter()
        self.grid: Grid | None = None
        self.classes: list[int] = []
        self._picked = picked
        self._chosen_for: tuple[Evaluation, int] | None = None
        self.setMinimumSize(220, 170)

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """A cell's shade is its share of its row, so that a rare class reads like a common one."""
        self.grid, scores, em = None, self.scores, sketch.em
        if scores is None or scores.class_names is None:
            return
        maximum = max(2, int(min(room.width() - 6 * em, room.height() - 5 * em) / _MIN_CELL / em))
        if (
            self._chosen_for is None
            or self._chosen_for[0] is not scores
            or self._chosen_for[1] != maximum
        ):
            self._chosen_for = (scores, maximum)
            self.classes = most_confused(scores.confusion_matrix, maximum)
        names, count = [scores.class_names[number] for number in self.classes], len(self.classes)
        if not count:
            return
        widest = (
            min(max(sketch.width(name, SMALL) for name in names), _LONGEST_NAME * em) + 0.5 * em
        )
        stage = room.adjusted(1.4 * em + widest, 2.6 * em, -0.5 * em, -1.5 * em)
        grid = Grid.within(stage, count, count, 14 * em)
        upright = widest > grid.cell + 0.4 * em and grid.cell < 4 * em
        head = widest if upright else 1.3 * em
        if upright:
            stage.setTop(room.top() + 1.3 * em + head)
            grid = Grid.within(stage, count, count, 14 * em)
        self.grid = grid
        self._draw_cells(sketch, grid, scores)
        for place, name in enumerate(names):
            beside = grid.box(place, 0)
            beside = QRectF(grid.left - widest, beside.top(), widest - 0.4 * em, grid.cell)
            sketch.text(beside, name, RIGHT, size=SMALL, role="class")
            over = above(grid.box(0, place), head)
            if upright:
                _upright(sketch, over.adjusted(0, 0, 0, -0.4 * em), name, LEFT, sketch.theme.text)
            else:
                sketch.text(over, name, size=SMALL)
        sketch.note(above(grid.rect, 1.3 * em, 3 * em).translated(0, -head), "predicted class")
        side = QRectF(
            grid.left - widest - 1.4 * em, grid.top - em, 1.3 * em, grid.rect.height() + 2 * em
        )
        _upright(sketch, side, "true class", 0.5, sketch.theme.muted)
        unit, total = "Pixels" if scores.per_pixel else "Images", len(scores.class_names)
        text = f"{unit}; the shade is the share of the row"
        if count < total:
            text = f"The {count} most confused of {total:,} classes"
        foot = below(grid.rect, 1.5 * em)
        half = min(foot.center().x(), room.right() - foot.center().x())
        sketch.note(below(grid.rect, 1.5 * em, half - foot.width() / 2), text, role="foot")

    def point(self, place: QPointF | None) -> None:
        """Say in words what the cell under the pointer counts."""
        pick, scores, hint = place and self._pick_at(place), self.scores, ""
        if pick and scores and scores.class_names:
            true, predicted = pick
            count, row = scores.confusion_matrix[true, predicted], scores.support[true]
            hint = controls.tip(
                f"{count:,} of the {row:,} {'pixels' if scores.per_pixel else 'images'} of "
                f"“{scores.class_names[true]}” were called “{scores.class_names[predicted]}”"
            )
        self.setToolTip(hint)
        opens = hint and scores and not scores.per_pixel
        self.setCursor(Qt.CursorShape.PointingHandCursor if opens else Qt.CursorShape.ArrowCursor)

    def press(self, place: QPointF) -> None:
        """Open a cell's images; a second click closes them."""
        if (cell := self._pick_at(place)) and self.scores and not self.scores.per_pixel:
            self._picked(
                ConfusionFilter() if ConfusionFilter(*cell) == self.pick else ConfusionFilter(*cell)
            )

    def _pick_at(self, place: QPointF) -> tuple[int, int] | None:
        cell = self.grid.cell_at(place) if self.grid else None
        return cell and (self.classes[cell[0]], self.classes[cell[1]])

    def _draw_cells(self, sketch: Sketch, grid: Grid, scores: Evaluation) -> None:
        counts, theme = scores.confusion_matrix[np.ix_(self.classes, self.classes)], sketch.theme
        shares = counts / np.maximum(scores.support[self.classes], 1)[:, None]
        roomy = grid.cell > 3.6 * sketch.em
        size = min(1.25 if roomy else 1, (grid.cell - 2) / sketch.width(_count(int(counts.max()))))
        sketch.fill(grid.rect, theme.control)
        for row, column in np.ndindex(counts.shape):
            count, share = int(counts[row, column]), float(shares[row, column])
            box = grid.box(row, column)
            opacity = 0.14 + 0.76 * share**0.7 if count else 0
            sketch.fill(box, theme.accent if row == column else theme.validation, opacity)
            ink = theme.panel if opacity > 0.68 else theme.text if count else theme.muted
            if count or roomy:
                line = box.translated(0, -0.5 * sketch.em if roomy else 0)
                sketch.text(line, _count(count), colour=ink, size=size, role="count")
            if roomy:
                sketch.text(box.translated(0, 0.8 * sketch.em), percent(share), 0.5, ink, SMALL)
        sketch.rule(grid)
        sketch.outline(grid.rect)
        true, predicted = self.pick
        if true in self.classes and predicted is None:
            sketch.mark(grid.box(self.classes.index(true), 0, 1, grid.columns))
        elif true in self.classes and predicted in self.classes:
            sketch.mark(grid.box(self.classes.index(true), self.classes.index(predicted)))


def _count(count: int) -> str:
    if count < 10_000:
        return str(count)
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.1f}M"


def _upright(sketch: Sketch, rect: QRectF, text: str, align: float, colour: str) -> None:
    """Text that reads upwards."""
    painter = sketch.painter
    before = painter.worldTransform()
    painter.translate(rect.bottomLeft())
    painter.rotate(-90)
    sketch.text(QRectF(0, 0, rect.height(), rect.width()), text, align, colour, SMALL)
    painter.setWorldTransform(before)
