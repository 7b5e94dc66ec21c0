"""The data as the network gets it: its classes, its split, its images, and what was left out."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QSize, Qt
from PyQt6.QtWidgets import QCheckBox, QPlainTextEdit, QSizePolicy, QTextEdit, QWidget

from pyconv.metrics import COLUMN_TASKS
from pyconv.proposal import suits_pretraining

from ..drawing import pictures, theme
from ..state import train_actions
from ..state.inspection.dataset_stats import DatasetStats, SplitStats, compute_stats
from ..state.inspection.overlays import plain, striped
from ..state.inspection.results import file_name
from ..state.session import Session
from ..state.training.catalogue import Data
from . import controls
from . import data_words as words
from .augmentation import AugmentationView
from .class_table import ClassTable
from .controls import Action
from .gallery import Enlarged, Gallery
from .view import SessionView

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_PARTS = ("Training images", "Validation images")
_MAX_SKIPPED = 500
_ENLARGED = 400  # pixels
_READING_LINES = 12


class _Account(QTextEdit):
    """Text that is as tall as it needs, up to a few lines, and scrolls if it has less room."""

    def __init__(self) -> None:
        super().__init__()
        self.setReadOnly(True)
        self.setAccessibleName("How the data is read")
        self.setFrameShape(QTextEdit.Shape.NoFrame)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Maximum)
        if (text := self.document()) and (layout := text.documentLayout()):
            text.setDocumentMargin(0)
            layout.documentSizeChanged.connect(lambda _: self.updateGeometry())

    def sizeHint(self) -> QSize:
        text, most = self.document(), _READING_LINES * self.fontMetrics().lineSpacing()
        return QSize(0, min(int(text.size().height()) + 2 if text else 0, most))

    def minimumSizeHint(self) -> QSize:
        return super().minimumSizeHint().boundedTo(self.sizeHint())


class DataView(SessionView):
    """The buttons that open data come later, through `commands`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, card=False)
        self.stats: DatasetStats | None = None
        self._class: int | None = None
        self._places = np.empty(0, np.int64)

        self.name = controls.label(style="title", shrink=True)
        self.summary = controls.label(style="muted", wrap=True)
        self._buttons = controls.row()
        self.advice = controls.label(wrap=True)
        self.pretrain = controls.button(
            "Use pretrained ResNet-18",
            "It has learned from ImageNet, and only a new last layer is trained. "
            "The first use downloads 47 MB.",
            lambda: None,
        )
        self.size_button = controls.button(
            "Image size…", "Load the images again at another size, for a new network", lambda: None
        )
        self.reading = _Account()
        self.change = controls.button(
            "Change…", "Choose the task, labels, groups and mask values yourself", lambda: None
        )
        heading = controls.row(controls.label("How the data is read", "title"), None, self.change)
        self._read = controls.panel(controls.column(heading, self.reading, spacing=0, margin=0))
        self._read.setSizePolicy(self.reading.sizePolicy())
        self.table = ClassTable(self._filter)
        self.balance = QCheckBox("Weight the classes equally")
        self.balance.setToolTip(
            controls.tip("A rare class then counts as much in the loss as a common one")
        )
        self.balance.clicked.connect(self._weigh)
        self.share = controls.spin(
            "Held out",
            "The share that is kept from training, to score it fairly",
            1,
            90,
            self._offer_split,
        )
        self.share.setPrefix("hold out ")
        self.share.setSuffix("%")
        self.split = controls.button(
            "Split again",
            "Start again from the first weights. Undo brings this run back.",
            self._split,
        )
        self.own_split = controls.label("The data came with its own validation part.", "muted")
        self.skipped_title = controls.label(style="problem")
        self.skipped = QPlainTextEdit()
        self.skipped.setReadOnly(True)
        self.skipped.setAccessibleName("Skipped files")
        self.part = controls.choice("Images", "Which side of the split", _PARTS, self._list)
        self.listing = controls.label(style="muted", shrink=True)
        self.all = controls.button("All", "List all the images", partial(self._filter, None))
        self.gallery = Gallery(self._choose, side=6.4)
        self.enlarged = Enlarged()
        self.augmentation = AugmentationView(session)

        facts = controls.column(
            controls.row(self.name, self._buttons, self.size_button),
            self.summary,
            self.advice,
            self.pretrain,
            self.table,
            self.balance,
            controls.row(self.share, self.split, self.own_split, None),
            self._read,
            self.skipped_title,
            self.skipped,
            self.enlarged,
            spacing=7,
            margin=8,
        )
        sheet = controls.column(
            controls.row(self.part, self.listing, self.all, spacing=8), self.gallery
        )
        right = controls.split("images", _DOWN, (controls.card(sheet), 60), (self.augmentation, 40))
        body = controls.split("data", _ACROSS, (controls.card(facts), 35), (right, 65))
        self.setLayout(controls.column(body, margin=0))

    def commands(self, opener: QWidget, resize: Action, pretrain: Action, reread: Action) -> None:
        """Add the button that opens data, and say what the others do."""
        self._buttons.addWidget(opener)
        self.size_button.clicked.connect(lambda _: resize())
        self.change.clicked.connect(lambda _: reread())
        self.pretrain.clicked.connect(lambda _: pretrain())

    def figures(self) -> dict[str, QWidget]:
        """The classes, and the thumbnails in view."""
        return {"Classes": self.table, "Images": self.gallery}

    def refresh(self) -> None:
        """Count new data in the background."""
        if (run := self.session.run) is None:
            return
        data, settings = run.config.data, run.config.settings
        if self.changed("data", data):
            self._describe(data)
            self.session.jobs.start(
                "", partial(compute_stats, data), self._present, key="dataset_stats"
            )
        if self.changed("classes", self.stats, run, self.session.jobs.running("run"), self.font()):
            few = not run.config.network.learned and suits_pretraining(data.train)
            self.advice.setText(
                f"{len(data.train):,} images are few to learn from. On photos, a pretrained "
                "network usually does far better."
            )
            self.advice.setVisible(few)
            self.pretrain.setVisible(few)
            self.balance.setVisible(data.task not in COLUMN_TASKS)
            self.balance.setChecked(settings.class_weight is not None)
            self.balance.setEnabled(bool(self.stats and self.stats.train.counts.any()))
            self.skipped.setFixedHeight(
                self.fontMetrics().lineSpacing() * min(2 + 2 * len(data.train.skipped), 9)
            )
            if stats := self.stats:
                columns = words.columns(stats, settings)
                self.table.present(columns, stats.background, void_row=words.has_void(stats))
                self.summary.setText(words.summary(stats))
        if self.changed("reading", self.stats, colours := theme.of(self)):
            self.reading.setHtml(words.reading(self.stats, colours.muted) if self.stats else "")

    def _describe(self, data: Data) -> None:
        self.stats, skipped = None, data.train.skipped
        self.gallery.clear("")
        self.table.present(())
        self._read.setVisible(isinstance(data.source, Path))
        self.name.setText(data.name)
        self.name.setToolTip(controls.tip(str(data.source or data.name)))
        self.size_button.setVisible(data.train.names is not None and not data.has_masks)
        self.share.setValue(round(100 * (data.split or 0)))
        self.share.setVisible(data.split is not None)
        self.split.setVisible(data.split is not None)
        self.own_split.setVisible(data.split is None)
        self._offer_split()
        lines = [f"{name}: {reason}" for name, reason in skipped[:_MAX_SKIPPED]]
        lines += [f"and {more:,} more"] if (more := len(skipped) - len(lines)) else []
        self.skipped.setPlainText("\n".join(lines))
        self.skipped_title.setText(f"Skipped files: {len(skipped):,}")
        self.skipped.setVisible(bool(skipped))
        self.skipped_title.setVisible(bool(skipped))

    def _present(self, stats: DatasetStats) -> None:
        self.stats = stats
        self._filter(None)

    def _part(self, stats: DatasetStats) -> SplitStats:
        return stats.validation if self.part.currentIndex() else stats.train

    def _filter(self, number: int | None) -> None:
        part = self.stats and self.stats.train
        labelled = part and (part.classes is not None or part.columns is not None)
        self._class = number if labelled else None
        self.table.mark(self._class)
        self.all.setVisible(self._class is not None)
        self._list()

    def _list(self) -> None:
        if (stats := self.stats) is None:
            return
        part = self._part(stats)
        places = self._places = part.listed(self._class)
        self.listing.setText(words.listing(stats, self._class, len(places)))
        if len(places):
            self.gallery.present(
                len(places),
                lambda at: words.tile(stats, part, places[at], self._class),
                rewind=True,
            )
            self._choose(0)
        else:
            self.gallery.clear("This part has no such image.")

    def _choose(self, index: int) -> None:
        if stats := self.stats:
            self.gallery.selected = index
            self.gallery.update()
            part, place = self._part(stats), int(self._places[index])
            image, label = (
                pictures.thinned(np.atleast_2d(x), _ENLARGED) for x in part.images[place]
            )
            picture = striped(plain(image, stats.span), label, part.images.ignore_class)
            self.enlarged.present(file_name(part.images, place), picture)
            self.augmentation.follow(stats, part.images, place)

    def _weigh(self, checked: bool) -> None:
        if run := self.session.run:
            weight = "balanced" if checked else None
            train_actions.configure(self.session, replace(run.config.settings, class_weight=weight))

    def _offer_split(self) -> None:
        run = self.session.run
        self.split.setEnabled(bool(run and self.share.value() / 100 != run.config.data.split))

    def _split(self) -> None:
        """The weights have seen some of the new validation images, so they cannot be kept."""
        if run := self.session.run:
            share = self.share.value() / 100
            self.session.jobs.start(
                "Splitting",
                lambda job: run.config.data.split_again(share),
                lambda data: train_actions.reset(self.session, data=data),
                key="run",
            )
