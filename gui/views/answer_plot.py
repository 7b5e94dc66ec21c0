"""Each image's answer against its label, for one tag or number."""

import numpy as np
from PyQt6.QtCore import QPointF, QRectF
from PyQt6.QtGui import QPainterPath

from ..drawing.canvas import Canvas
from ..drawing.numbers import number
from ..drawing.sketch import LEFT, RIGHT, Sketch, above, below
from ..state.inspection.results import Results

_MAX_DOTS = 1500


class AnswerPlot(Canvas):
    """Numbers lie on the diagonal if they are right, and tags on their side of the line."""

    def __init__(self) -> None:
        super().__init__()
        self.results: Results | None = None
        self.column = 0
        self.setMinimumSize(220, 170)

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """The labels run across, and the answers up."""
        results, em, theme = self.results, sketch.em, sketch.theme
        if results is None or results.review.outputs is None or results.review.targets is None:
            return
        some = np.s_[:: 1 + len(results.images) // _MAX_DOTS, self.column]
        true, said = results.review.targets[some], results.review.outputs[some]
        name, wrong = f"{results.name_of(self.column):.40}", np.zeros(len(true), np.bool_)
        stage = room.adjusted(4 * em, 1.8 * em, -1.5 * em, -1.8 * em)
        foot, guide = below(stage, 1.6 * em), QPainterPath()
        if results.of_tags:
            low, high, wrong = 0.0, 1.0, (said > 0.5) != true
            across = 0.1 + true / 2 + 0.3 * np.random.default_rng(0).random(len(true))
            sketch.note(foot.adjusted(0, 0, -foot.width() / 2, 0), "images without it")
            sketch.note(foot.adjusted(foot.width() / 2, 0, 0, 0), "images with it")
            guide.moveTo(stage.left(), stage.center().y())
            guide.lineTo(stage.right(), stage.center().y())
        else:
            low, high = float(min(true.min(), said.min())), float(max(true.max(), said.max()))
            across = (true - low) / (high - low or 1)
            sketch.note(foot, number(low, 1), LEFT)
            sketch.note(foot, number(high, 1), RIGHT)
            sketch.note(foot.adjusted(4 * em, 0, -4 * em, 0), f"true {name}")
            guide.moveTo(stage.bottomLeft())
            guide.lineTo(stage.topRight())
        title = f"probability of “{name}”" if results.of_tags else f"predicted {name}"
        sketch.note(above(stage, 1.7 * em), title, LEFT, role="title")
        for share in (0, 0.5, 1):
            tick = QRectF(0, stage.bottom() - share * stage.height() - em, 3.4 * em, 2 * em)
            sketch.note(tick, number(low + share * (high - low), 1), RIGHT)
        sketch.outline(stage)
        sketch.stroke(guide, theme.muted)
        radius = 0.22 * em if len(true) < 300 else 0.13 * em
        for x, y, bad in zip(across, (said - low) / (high - low or 1), wrong, strict=True):
            dot = QRectF(0, 0, 2 * radius, 2 * radius)
            left, up = float(x) * stage.width(), float(y) * stage.height()
            dot.moveCenter(QPointF(stage.left() + left, stage.bottom() - up))
            sketch.fill(dot, theme.validation if bad else theme.accent, 0.65)
