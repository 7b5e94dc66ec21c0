"""The data as the network gets it: its classes, its split, its images, and what was left out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePath

import numpy as np
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QCheckBox, QPlainTextEdit, QWidget

from pyconv.metrics import balanced_weights
from pyconv.proposal import suits_pretraining

from ..drawing import pictures
from ..drawing.numbers import number
from ..state.catalogue import Data
from ..state.census import Census, Part, take_census
from ..state.overlays import plain
from ..state.results import file_name
from ..state.run import Settings
from ..state.session import Session
from . import controls
from .augmentation import AugmentationView
from .class_table import ClassTable, Column
from .gallery import THUMBNAIL, Enlarged, Gallery, Tile
from .view import View

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_PARTS = ("Training images", "Validation images")
_MAX_SKIPPED = 500
_ENLARGED = 400  # pixels
_DEPTHS = {"uint8": "8-bit", "uint16": "16-bit"}
_COLOURS = {1: "grey", 3: "colour"}


class DataView(View):
    """The buttons that open data come later, through `commands`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, card=False)
        self.census: Census | None = None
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
        self.all = controls.button("All classes", "List every class", partial(self._filter, None))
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

    def commands(
        self, opener: QWidget, resize: Callable[[], object], pretrain: Callable[[], object]
    ) -> None:
        """Add the button that opens data, and say what the others do."""
        self._buttons.addWidget(opener)
        self.size_button.clicked.connect(lambda _: resize())
        self.pretrain.clicked.connect(lambda _: pretrain())

    def figures(self) -> dict[str, QWidget]:
        """The classes, and the thumbnails in view."""
        return {"Classes": self.table, "Images": self.gallery}

    def refresh(self) -> None:
        """Count new data in the background."""
        if (run := self.session.run) is None:
            return
        data, settings = run.plan.data, run.plan.settings
        if self.changed("data", data):
            self._describe(data)
            self.session.jobs.start("", partial(take_census, data), self._present, key="census")
        if self.changed("classes", self.census, run, self.session.jobs.running("run"), self.font()):
            few = not run.plan.network.learned and suits_pretraining(data.train)
            self.advice.setText(
                f"{len(data.train):,} images are few to learn from. On photos, a pretrained "
                "network usually does far better."
            )
            self.advice.setVisible(few)
            self.pretrain.setVisible(few)
            self.balance.setChecked(settings.class_weight is not None)
            self.balance.setEnabled(bool(self.census and self.census.train.counts.any()))
            self.skipped.setFixedHeight(
                self.fontMetrics().lineSpacing() * min(2 + 2 * len(data.train.skipped), 9)
            )
            if census := self.census:
                self.table.present(_columns(census, settings), census.background)
                self.summary.setText(_summary(census))

    def _describe(self, data: Data) -> None:
        self.census, skipped = None, data.train.skipped
        self.gallery.clear("")
        self.table.present(())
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

    def _present(self, census: Census) -> None:
        self.census = census
        self._filter(None)

    def _part(self, census: Census) -> Part:
        return census.validation if self.part.currentIndex() else census.train

    def _filter(self, number: int | None) -> None:
        self._class = number if self.census and self.census.train.classes is not None else None
        self.table.mark(self._class)
        self.all.setVisible(self._class is not None)
        self._list()

    def _list(self) -> None:
        if (census := self.census) is None:
            return
        part = self._part(census)
        places = self._places = part.listed(self._class)
        named = "" if self._class is None else f" of “{census.data.class_names[self._class]}”"
        shown = "in grey under their masks" if census.data.has_masks else "as the network sees them"
        self.listing.setText(f"{len(places):,}{named}, {shown}")
        if len(places):
            self.gallery.present(
                len(places), lambda at: _tile(census, part, places[at]), rewind=True
            )
            self._choose(0)
        else:
            self.gallery.clear("This part has no image of that class.")

    def _choose(self, index: int) -> None:
        if census := self.census:
            self.gallery.selected = index
            self.gallery.update()
            part, place = self._part(census), int(self._places[index])
            image = pictures.thinned(
                np.atleast_2d(part.images.images[part.images.rows[place]]), _ENLARGED
            )
            self.enlarged.present(file_name(part.images, place), plain(image, census.span))
            self.augmentation.follow(census, part.images, place)

    def _weigh(self, checked: bool) -> None:
        if run := self.session.run:
            weight = "balanced" if checked else None
            self.session.configure(replace(run.plan.settings, class_weight=weight))

    def _offer_split(self) -> None:
        run = self.session.run
        self.split.setEnabled(bool(run and self.share.value() / 100 != run.plan.data.split))

    def _split(self) -> None:
        """The weights have seen some of the new validation images, so they cannot be kept."""
        if run := self.session.run:
            share = self.share.value() / 100
            self.session.jobs.start(
                "Splitting",
                lambda job: run.plan.data.split_again(share),
                lambda data: self.session.reset(data=data),
                key="run",
            )


def _summary(census: Census) -> str:
    data, (low, high) = census.data, census.span
    shape, depth = data.train.image_shape, data.train.images.dtype.name
    size = "×".join(map(str, shape[:2]))
    colour = _COLOURS.get(shape[-1], f"{shape[-1]} channels")
    text = f"{len(data.train) + len(data.validation):,} images at {size}, {colour}, "
    text += f"{_DEPTHS.get(depth, depth)}: {len(data.train):,} to train on, and "
    text += f"{len(data.validation):,} to validate with."
    return text if depth == "uint8" else f"{text} Black is {number(low)}, and white {number(high)}."


def _columns(census: Census, settings: Settings) -> list[Column]:
    counts, unit = census.train.counts, "Pixels" if census.data.has_masks else "Images"
    columns = [
        Column("class", "Click a class to list its images", census.data.class_names, str),
        Column("training", f"{unit} to train on", counts.tolist(), full=int(counts.max())),
        Column("validation", f"{unit} that are held out", census.validation.counts.tolist()),
    ]
    if settings.class_weight == "balanced" and settings.limit is None and counts.any():
        weights = balanced_weights(counts).tolist()
        columns.append(Column("weight", "What its loss is multiplied by", weights, "{:.2f}".format))
    return columns


def _tile(census: Census, part: Part, place: int) -> Tile:
    images, row = part.images, part.images.rows[place]
    image, label = images.images[row], images.labels[row]
    if census.data.has_masks:
        label = pictures.thinned(label, THUMBNAIL)
    picture = census.picture(pictures.thinned(np.atleast_2d(image), THUMBNAIL), label)
    name, names, lines = file_name(images, place), census.data.class_names, []
    if part.classes is not None:
        found = int(part.classes[place])
        lines.append(names[found] if 0 <= found < len(names) else str(found))
    if images.names or not lines:
        lines.append(PurePath(name).name)
    return Tile(picture, tuple(lines), name)
