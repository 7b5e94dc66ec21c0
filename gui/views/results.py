"""How well the network does: the confusion matrix, each class's scores, and the mistakes."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QWidget

from pyconv import Model
from pyconv.metrics import COLUMN_TASKS

from ..state.files.reading_fields import reworded
from ..state.inspection.probe import Probe
from ..state.inspection.results import ConfusionFilter, Results, file_name, score
from ..state.jobs import BackgroundJob
from ..state.session import Session
from ..state.training.config import RunConfig
from . import controls
from . import result_words as words
from .answer_plot import AnswerPlot
from .class_table import ClassTable
from .confusion import ConfusionMatrix
from .evidence import EvidenceView
from .gallery import Gallery
from .view import SessionView

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_PARTS = ("Validation images", "Training images")
_MIN_PAUSE = 2.0  # seconds between scorings while it trains
_TRAINING_SHARE = 5  # training gets this many times as long as scoring took


class ResultsView(SessionView):
    """Scores the model in view, while this tab is open. `buttons` takes the commands on files."""

    def __init__(self, session: Session, show_network: Callable[[], object]) -> None:
        super().__init__(session, card=False)
        self.results: Results | None = None
        self.pick, self.places = ConfusionFilter(), np.empty(0, np.int64)
        self.place: int | None = None
        self._show_network, self._next_scoring = show_network, 0.0
        self._chosen_by_user = False

        self.part = controls.choice("Images", "Which images to score", _PARTS, self.refresh)
        self.headline = controls.label(style="title")
        self.footnote = controls.label(style="muted", shrink=True)
        self.buttons = controls.row()
        self.matrix = ConfusionMatrix(self._open)
        self.plot = AnswerPlot()
        self.table = ClassTable(lambda number: self._open(ConfusionFilter(number)))
        self.gallery = Gallery(self._choose, side=7.2)
        self.listing = controls.label(style="title", shrink=True)
        self.back = controls.button(
            "All mistakes", "List every mistake", partial(self._open, ConfusionFilter())
        )
        self.evidence = EvidenceView(session, self._look_inside)
        self.matrix_hint = controls.label(style="muted", shrink=True)
        self.problem = controls.label(wrap=True)

        self.matrix_title = controls.label(style="title")
        title = controls.row(self.matrix_title, self.matrix_hint, spacing=8)
        self.scores = QWidget()
        cards = (controls.column(title, self.matrix, self.plot), controls.column(self.table))
        self.scores.setLayout(controls.column(*map(controls.card, cards), spacing=6, margin=0))
        listed = controls.card(controls.column(controls.row(self.listing, self.back), self.gallery))
        images = controls.split("mistakes", _DOWN, (listed, 52), (self.evidence, 48))
        header = controls.row(self.part, self.headline, self.footnote, self.buttons, spacing=10)
        body = controls.split("results", _ACROSS, (self.scores, 37), (images, 63))
        layout = controls.column(header, self.problem, body, margin=0)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)
        self._present(None)

    def figures(self) -> dict[str, QWidget]:
        """The parts that have something in them."""
        picture = self.plot if self.plot.isVisible() else self.matrix
        scored = {self.matrix_title.text(): picture, "Class scores": self.table}
        return {**(scored if self.scores.isVisible() else {}), "Listed images": self.gallery}

    def showEvent(self, event: QShowEvent | None) -> None:
        """Coming back tries again, if scoring was cancelled."""
        if not self.session.jobs.running("results"):
            self.changed("step", self.results and self.results.model.step)

    def refresh(self) -> None:
        """Score again when the model has changed; while it trains, only now and then."""
        session, run = self.session, self.session.run
        if run is None:
            return
        training = self.part.currentIndex() == 1
        if other := self.changed("subject", run, training):
            self._present(None)
        busy = session.jobs.running("results")
        if self.results is None and self.changed("busy", busy or other):
            self.headline.setText("Scoring…" if busy or other else "Not scored")
        if not other and run.playing and (busy or time.monotonic() < self._next_scoring):
            return
        step = run.step if session.rewound is None else session.rewound
        if self.changed("step", step) or other:
            session.with_model(
                "" if run.playing and self.results else "Scoring",
                partial(_scored, run.config, training),
                self._present,
                key="results",
            )

    def _present(self, outcome: Results | str | None) -> None:
        fresh = self.results is None
        results = self.results = outcome if isinstance(outcome, Results) else None
        scores = results.review.scores if results else None
        problem = outcome if isinstance(outcome, str) else results and results.problem
        kind = "The labels are not this network’s classes, so there are no scores."
        self.problem.setText(kind if results else f"This network cannot be scored here. {problem}")
        self.problem.setToolTip(controls.tip(problem or ""))
        self.problem.setVisible(bool(problem))
        self.scores.setVisible(not problem)
        self._present_picture(results)
        clear = results.background if results and results.per_pixel else None
        names = results.review.class_names if results else []
        self.table.present(words.class_columns(scores, names) if scores else (), clear)
        self.headline.setText(words.headline(scores) if scores else "Answers" if results else "")
        seen = self.session.run and self.session.run.config.data.seen
        warning = "it has trained on these · " if seen else ""
        self.footnote.setText(warning + words.footnote(results) if results else "")
        if results:
            pause = max(_MIN_PAUSE, _TRAINING_SHARE * results.seconds)
            self._next_scoring = time.monotonic() + pause
        self._list(ConfusionFilter() if fresh else self.pick, afresh=fresh)

    def _present_picture(self, results: Results | None) -> None:
        """Tags and numbers have no confusion matrix."""
        run, scores = self.session.run, results.review.scores if results else None
        plotted = bool(run and run.task in COLUMN_TASKS)
        self.plot.results, self.matrix.scores = results, None if plotted else scores
        self.plot.setVisible(plotted)
        self.matrix.setVisible(not plotted)
        self.matrix_title.setText("Answers and labels" if plotted else "Confusion matrix")
        hint = "" if not scores or scores.per_pixel else "click a cell for its images"
        if plotted:
            several = results and len(results.review.class_names) > 1
            hint = "click a row below for another" if several else ""
        self.matrix_hint.setText(hint)

    def _open(self, pick: ConfusionFilter) -> None:
        if self.results and not self.results.per_pixel:
            self._list(pick, afresh=True)

    def _list(self, pick: ConfusionFilter, *, afresh: bool) -> None:
        results = self.results
        self.pick = self.matrix.pick = pick
        self.plot.column = pick.true or 0
        self.matrix.update()
        self.plot.update()
        if afresh:
            self.table.mark(pick.true)
        self.back.setVisible(pick != ConfusionFilter())
        self._chosen_by_user &= not afresh
        places = self.places = results.listed(pick) if results else self.places[:0]
        self.listing.setText(words.listing(results, pick, len(places)) if results else "Mistakes")
        if results and len(places):
            self.gallery.present(
                len(places), lambda at: words.tile(results, places[at], pick.true), rewind=afresh
            )
        else:
            self.gallery.clear("No image falls here." if results else "")
        if not (results and self._chosen_by_user):
            self.place = int(places[0]) if len(places) else None
        found = np.flatnonzero(places == self.place)
        self.gallery.selected = int(found[0]) if len(found) else None
        self._explain()

    def _choose(self, index: int) -> None:
        self.place, self.gallery.selected = int(self.places[index]), index
        self._chosen_by_user = True
        self.gallery.update()
        self._explain()

    def _explain(self) -> None:
        """Of several tags or numbers, the chosen one is explained, or else the most wrong."""
        errors, column = self.results.review.errors if self.results else None, None
        if errors is not None and self.place is not None:
            column = int(errors[self.place].argmax()) if self.pick.true is None else self.pick.true
        self.evidence.follow(self.results, self.place, column)

    def _look_inside(self) -> None:
        if self.results and self.place is not None:
            images = self.results.images
            probe = replace(
                Probe.from_set(images, self.place), caption=file_name(images, self.place)
            )
            self.session.see(
                probe=replace(probe, index=None) if self.part.currentIndex() else probe
            )
            self._show_network()


def _scored(config: RunConfig, training: bool, model: Model, job: BackgroundJob) -> Results | str:
    """A model that cannot be scored is this tab's news, and not the banner's."""
    images = config.settings.training_set(config.data) if training else config.data.validation
    try:
        return score(model, images, job)
    except ValueError as error:
        return reworded(str(error))
