"""One image of the results, with its masks, or the parts of it that speak for a class."""

from collections.abc import Callable

from PyQt6.QtCore import QRectF
from PyQt6.QtGui import QColor, QImage
from PyQt6.QtWidgets import QWidget

from ..drawing import pictures
from ..drawing.canvas import Canvas
from ..drawing.sketch import LEFT, RIGHT, SMALL, Sketch, above, below
from ..state.inspection import overlays
from ..state.inspection.results import Panel, Results, explanation
from ..state.session import Session
from . import controls
from .gallery import fitted
from .result_words import caption
from .view import SessionView

_HEAT = tuple(QColor(*colour).rgb() for colour in overlays.HEAT[::4].tolist())
_ABOUT = {
    "Grad-CAM": "Grad-CAM: the regions whose deepest maps raise the class’s score.",
    "Saliency": "Saliency: the pixels whose change would move that score most.",
}


class _Panels(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.panels: list[tuple[Panel, QImage]] = []
        self.caption = self.empty = ""
        self.setMinimumSize(240, 140)

    def draw(self, sketch: Sketch, room: QRectF) -> None:
        em = sketch.em
        if not self.panels:
            sketch.note(room, self.empty)
            return
        stage, count = room.adjusted(0, 3 * em, 0, -1.6 * em), len(self.panels)
        aspect = self.panels[0][1].width() / self.panels[0][1].height()
        width = min(stage.width() / count, max(stage.height() * aspect + 2 * em, 13 * em))
        for place, (panel, image) in enumerate(self.panels):
            left = stage.center().x() + (place - count / 2) * width
            rect = fitted(image, QRectF(left + 4, stage.top(), width - 8, stage.height()))
            if place == 0:
                line = QRectF(0, rect.top() - 3 * em, room.width(), 1.4 * em)
                sketch.text(line, self.caption, role="caption")
            wider = (width - rect.width()) / 2
            sketch.picture(rect, image)
            sketch.outline(rect)
            sketch.note(above(rect, 1.5 * em, wider), panel.title, role="title")
            foot = below(rect, 1.6 * em, wider)
            if panel.heat:
                bar = QRectF(0, 0, min(6 * em, width - 6 * em), 0.45 * em)
                bar.moveCenter(foot.center())
                sketch.picture(bar, pictures.ramp(_HEAT))
                end = QRectF(bar.right() + 0.3 * em, foot.top(), 3 * em, foot.height())
                sketch.note(end, "most", LEFT)
                sketch.note(end.translated(-bar.width() - 3.6 * em, 0), "none", RIGHT)
            elif panel.key:
                _draw_key(sketch, foot, panel.key)
            else:
                sketch.note(foot, panel.note, role="note")


def _draw_key(sketch: Sketch, room: QRectF, key: tuple[tuple[int | None, str], ...]) -> None:
    """As many classes as fit, each behind a square of its colour."""
    em = sketch.em
    widths = [sketch.width(name, SMALL) + 1.6 * em for _, name in key]
    while len(widths) > 1 and sum(widths) > room.width():
        widths.pop()
    left = max(room.left(), room.center().x() - sum(widths) / 2)
    for (number, name), width in zip(key, widths, strict=False):
        square = QRectF(left, room.center().y() - 0.35 * em, 0.7 * em, 0.7 * em)
        if number is None:
            sketch.hatch(square, 1)
            sketch.outline(square, sketch.theme.muted)
        else:
            sketch.fill(square, QColor(*overlays.class_colour(number)).name())
        place = QRectF(left + em, room.top(), min(width, room.width()) - em, room.height())
        sketch.note(place, name, LEFT, role="key")
        left += width


class EvidenceView(SessionView):
    """`follow` sets the image. Its pictures are made in the background."""

    def __init__(self, session: Session, look_inside: Callable[[], object]) -> None:
        super().__init__(session)
        self.canvas = _Panels()
        self.target = controls.choice(
            "Evidence for",
            "What to show for this image. " + " ".join(_ABOUT.values()),
            (),
            self._ask,
        )
        self.target.setSizeAdjustPolicy(self.target.SizeAdjustPolicy.AdjustToContents)
        self.inside = controls.button(
            "Look inside", "Show this image’s maps in the Network tab", look_inside
        )
        header = controls.row(controls.label("One image ", "title"), self.target, None, self.inside)
        self.setLayout(controls.column(header, self.canvas))
        self._subject: tuple[Results, int] | None = None
        self.follow(None, None)

    def figures(self) -> dict[str, QWidget]:
        """The pictures with their caption."""
        return {"One image with its evidence": self.canvas}

    def follow(self, results: Results | None, place: int | None, column: int | None = None) -> None:
        """Show the image at this place of the results' set, if any, for that tag or number."""
        self._subject = None if results is None or place is None else (results, place)
        self.target.setVisible(self._subject is not None)
        self.inside.setEnabled(self._subject is not None)
        if self._subject is None:
            self.session.jobs.cancel("evidence")
            self._show([], "")
            return
        if self.changed("targets", targets := _targets(*self._subject)):
            kept = max(0, self.target.currentIndex())
            self.target.clear()
            for text, number in targets:
                self.target.addItem(text, number)
            self.target.setCurrentIndex(kept if kept < len(targets) else 0)
        if self.changed("column", place, column) and column is not None:
            self.target.setCurrentIndex(column)
        self._ask()

    def _ask(self) -> None:
        if self._subject:
            (results, place), target = self._subject, self.target.currentData()
            self.session.jobs.start(
                "",
                lambda job: explanation(results, place, target),
                lambda panels: self._show(panels, caption(results, place)),
                otherwise=lambda problem: self._show([], str(problem)),
                key="evidence",
            )

    def _show(self, panels: list[Panel], text: str) -> None:
        self.canvas.panels = [(panel, pictures.photo(panel.pixels)) for panel in panels]
        self.canvas.caption = self.canvas.empty = text
        self.canvas.update()


def _targets(results: Results, place: int) -> list[tuple[str, int | None]]:
    review = results.review
    if review.outputs is not None:
        named = enumerate(review.class_names)
        return [(f"Evidence for “{name:.30}”", number) for number, name in named]
    if review.predicted is None:
        named = enumerate(review.class_names)
        return [
            ("Masks", None),
            *((f"Evidence for “{name:.30}”", number) for number, name in named),
        ]
    kinds = {"predicted": int(review.predicted[place])}
    if review.true is not None and 0 <= review.true[place] < len(review.class_names):
        kinds["true"] = int(review.true[place])
    return [
        (f"Evidence for “{results.name_of(number):.30}” ({kind})", number)
        for kind, number in list(kinds.items())[: len(set(kinds.values()))]
    ]
