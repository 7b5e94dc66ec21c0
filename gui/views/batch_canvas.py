"""The numbers of one stage of a batch."""

import numpy as np
from PyQt6.QtCore import QRectF

from ..drawing import pictures
from ..drawing.canvas import Canvas
from ..drawing.equation import Term, draw_terms
from ..drawing.grid import Grid
from ..drawing.numbers import number
from ..drawing.sketch import Sketch, above, below
from ..state.inspection.step_trace import (
    BACKWARD,
    FORWARD,
    LOSS,
    UPDATE,
    StepTrace,
    TracePoint,
    Update,
)

_MAX_IMAGES = 64


class BatchCanvas(Canvas):
    """The batch's images and its loss, then the gradients of the weights and their update."""

    def __init__(self) -> None:
        super().__init__()
        self.trace: StepTrace | None = None
        self._stage = TracePoint(FORWARD, "")
        self.setMinimumHeight(140)

    def present(self, trace: StepTrace, stage: TracePoint) -> None:
        """Show another stage."""
        self.trace, self._stage = trace, stage
        self.update()

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """A picture over a line of arithmetic."""
        if (trace := self.trace) is None:
            return
        em, (phase, layer) = sketch.em, self._stage
        line = QRectF(room.left(), room.bottom() - 3.2 * em, room.width(), 3.2 * em)
        stage = room.adjusted(em, 1.6 * em, -em, -line.height() - 1.4 * em)
        update, count = trace.updates.get(layer), len(trace.images)
        loss = Term(number(trace.loss, 4), f"mean loss of the {count} images", "loss")
        if update and phase in (BACKWARD, UPDATE):
            _draw_weights(sketch, stage, update, updated=phase == UPDATE)
        else:
            _draw_images(sketch, stage, trace)
        if phase == LOSS:
            first = Term(number(trace.image_loss, 4), "loss of the marked image", "image loss")
            draw_terms(sketch, line, [first, Term("   "), loss], 1.4)
        elif update and phase == UPDATE:
            after = Term(number(trace.loss_after, 4), "after the update", "loss after")
            terms = [*_arithmetic(trace, update), Term("      "), loss, Term("→"), after]
            draw_terms(sketch, line, terms, 1.4)
        elif update and phase == BACKWARD:
            sketch.note(
                line, f"{layer} has weights, so it also gets their gradient, over the batch."
            )


def _draw_images(sketch: Sketch, room: QRectF, trace: StepTrace) -> None:
    images = trace.images[:_MAX_IMAGES]
    grid = Grid.within(room, *pictures.fold(len(images), room.width() / max(room.height(), 1)))
    for place, image in enumerate(map(np.atleast_3d, images)):
        slot = grid.box(*divmod(place, grid.columns)).adjusted(3, 3, -3, -3)
        rect = Grid.within(slot, image.shape[0], image.shape[1]).rect
        sketch.picture(rect, pictures.photo(pictures.thinned(image, 2 * grid.cell)))
        if place == 0:
            sketch.mark(rect)
    sketch.note(above(grid.rect, 1.5 * sketch.em), "the batch")


def _draw_weights(sketch: Sketch, room: QRectF, update: Update, *, updated: bool) -> None:
    em, theme = sketch.em, sketch.theme
    limit = float(np.abs([update.before, update.after]).max())
    parts = [
        ("weights", update.before, limit, theme.weights),
        ("their gradient", update.gradient, float(np.abs(update.gradient).max()), theme.values),
        ("weights after", update.after, limit, theme.weights),
    ]
    width = min(room.width() / 3, 2.2 * room.height())
    for place, (name, values, scale, table) in enumerate(parts[: 2 + updated]):
        slot = QRectF(room.center().x() + (place - 1.5) * width, room.top(), width, room.height())
        rows, columns = values.shape
        grid = Grid.within(slot.adjusted(em, 0, -em, 0), rows, columns, 5 * em)
        sketch.cells(grid, values, scale, table, name, decimals=4)
        sketch.mark(grid.box(*update.cell))
        sketch.note(above(grid.rect, 1.6 * em, 3 * em), name)
        sketch.legend(below(grid.rect, 1.5 * em, 2 * em), scale, table)


def _arithmetic(trace: StepTrace, update: Update) -> list[Term]:
    before, gradient, after = (float(each[update.cell]) for each in update[2:])
    optimizer, rate = trace.forward.run.optimizer, trace.learning_rate
    step = f"{optimizer}’s step for gradient {number(gradient, 4)}"
    return [
        *(Term(number(before, 6), f"weight {list(update.place)}", "before"), Term("−")),
        *(Term(f"{rate:g}", "learning rate", "rate"), Term("×")),
        *(Term(number((before - after) / rate, 4), step, "step"), Term("=")),
        Term(number(after, 6), "new weight", "result"),
    ]
