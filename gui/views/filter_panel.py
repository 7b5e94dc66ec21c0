"""Beside a layer's grid: what the selected filter responds to."""

from PyQt6.QtCore import QRectF

from ..drawing import pictures
from ..drawing.canvas import Canvas
from ..drawing.grid import Grid
from ..drawing.sketch import SMALL, Sketch, above
from ..state.inspection import top_activations
from ..state.session import Session


class FilterPanel(Canvas):
    """The filter's nine best patches in the data, and the input that excites it most."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.found: top_activations.TopActivations | None = None

    def search(self, layer: str, channel: int) -> None:
        """Look in the background, with the weights as they are now."""
        self._take(None)
        if run := self._session.run:
            self._session.with_model(
                "Finding what the filter likes",
                lambda model, job: top_activations.find(model, run, layer, channel, job),
                self._take,
                key="top_activations",
                to_train=False,
            )

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        """Two squares, side by side."""
        em, found = sketch.em, self.found
        if found is None:
            searching = self._session.jobs.running("top_activations")
            sketch.note(room, "Searching…" if searching else "Click a map")
            return
        title = QRectF(room.left(), room.top(), room.width(), 1.15 * em)
        sketch.text(title, f"what {found.title} likes", colour=sketch.theme.marker, size=SMALL)
        half = QRectF(room.left(), 2.5 * em, room.width() / 2, room.height() - 5 * em)
        left, right = (
            each.adjusted(4, 0, -4, 0) for each in (half, half.translated(half.width(), 0))
        )
        grid = Grid.within(left, 3, 3)
        for place, patch in enumerate(each for each in found.patches if each.pixels.size):
            slot = grid.box(*divmod(place, 3)).adjusted(1, 1, -1, -1)
            rect = Grid.within(slot, patch.pixels.shape[0], patch.pixels.shape[1]).rect
            sketch.picture(rect, pictures.photo(patch.pixels))
        if not found.patches:
            sketch.note(left, "no data fits")
        sketch.note(above(grid.rect, 1.5 * em, 4), "best patches")
        rect = Grid.within(right, found.ideal.shape[0], found.ideal.shape[1]).rect
        sketch.picture(rect, pictures.photo(found.ideal - found.ideal.min()))
        sketch.note(above(rect, 1.5 * em, (half.width() - rect.width()) / 2), "ideal input")

    def _take(self, found: top_activations.TopActivations | None) -> None:
        self.found = found
        self.update()
