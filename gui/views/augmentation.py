"""Random changes to the training images: their amounts, and what they do to one image."""

from dataclasses import replace

from PyQt6.QtWidgets import QGridLayout, QWidget

from pyconv.data import Augment, Dataset

from ..drawing import pictures
from ..state import train_actions
from ..state.inspection.dataset_stats import DatasetStats, variants
from ..state.inspection.overlays import Rgb
from ..state.session import Session
from . import controls
from .gallery import Gallery, Thumbnail
from .view import SessionView

_FLIPS: dict[str, bool | str] = {
    "never": False,
    "left–right": True,
    "up–down": "vertical",
    "both ways": "both",
}
# field: name, unit, the most, how many of the unit make 1 in the field, and what it does
_AMOUNTS = {
    "shift": ("Shift", "%", 50, 100, "Move by up to this share of the image’s side"),
    "degrees": ("Turn", "°", 180, 1, "Rotate by up to this angle, either way"),
    "zoom": ("Zoom", "%", 50, 100, "Enlarge or shrink by up to this much"),
    "brightness": ("Brightness", "%", 90, 100, "Brighten or dim by up to this much"),
}
_VARIANTS = 9
_SIDE = 320  # pixels that are worth keeping


class AugmentationView(SessionView):
    """The amounts change the preview at once, and the training when the user says so."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.flip = controls.choice("Flip", "Mirror half of the images", _FLIPS, self.refresh)
        self.amounts = {
            field: controls.spin(name, hint, 0, maximum, self.refresh)
            for field, (name, _, maximum, _, hint) in _AMOUNTS.items()
        }
        form = QGridLayout()
        for line, widget in enumerate((self.flip, *self.amounts.values())):
            form.addWidget(controls.label(widget.accessibleName()), line, 0)
            form.addWidget(widget, line, 1)
        for field, box in self.amounts.items():
            box.setPrefix("± ")
            box.setSuffix(_AMOUNTS[field][1])
            box.setSingleStep(5)
        self.apply = controls.button(
            "Train with these", "Go on from the present weights, with these changes", self._apply
        )
        again = controls.button("Shuffle", "Draw other random changes", self._shuffle)
        self.state = controls.label(style="muted", shrink=True)
        self.preview = Gallery(lambda index: None, side=6)
        header = controls.row(
            controls.label("Augmentation ", "title"), self.state, again, self.apply
        )
        body = controls.row(controls.column(form, None, margin=2), self.preview, spacing=10)
        self.setLayout(controls.column(header, body))
        self._subject: tuple[DatasetStats, Dataset, int] | None = None
        self._in_use, self._seed = Augment(), 0

    def figures(self) -> dict[str, QWidget]:
        """The image and its variants."""
        return {"Augmentation": self.preview}

    def follow(self, stats: DatasetStats, images: Dataset, place: int) -> None:
        """Preview this image."""
        self._subject = (stats, images, place)
        self.refresh()

    def refresh(self) -> None:
        """Take over the run's amounts when they change, and preview those on the form."""
        if (run := self.session.run) is None:
            return
        in_use = self._in_use = run.config.settings.augment or Augment()
        if self.changed("in use", in_use, run.config.data):
            flip = True if in_use.flip == "horizontal" else in_use.flip
            self.flip.setCurrentIndex(list(_FLIPS.values()).index(flip))
            for field, box in self.amounts.items():
                controls.show_value(box, round(getattr(in_use, field) * _AMOUNTS[field][3]))
        form = (self.flip.currentIndex(), *(box.value() for box in self.amounts.values()))
        if not self.changed("preview", form, in_use, self._subject, self._seed):
            return
        chosen, seed = self._chosen(), self._seed
        self.apply.setEnabled(chosen != in_use)
        self.state.setText(_state(chosen, in_use))
        if subject := self._subject:
            count = _VARIANTS if chosen != Augment() else 1
            self.session.jobs.start(
                "",
                lambda job: variants(*subject, chosen, count, seed)[: None if count > 1 else 1],
                self._show,
                otherwise=lambda error: self.preview.clear(str(error)),
                key="augmentation",
            )

    def _chosen(self) -> Augment:
        amounts = {field: box.value() / _AMOUNTS[field][3] for field, box in self.amounts.items()}
        return Augment(flip=_FLIPS[self.flip.currentText()], crop=self._in_use.crop, **amounts)

    def _show(self, pixels: list[Rgb]) -> None:
        tiles = [
            Thumbnail(pictures.thinned(each, _SIDE), (f"variant {place}" if place else "original",))
            for place, each in enumerate(pixels)
        ]
        self.preview.present(len(tiles), tiles.__getitem__, rewind=False)

    def _shuffle(self) -> None:
        self._seed += 1

    def _apply(self) -> None:
        if run := self.session.run:
            chosen = self._chosen()
            augment = None if chosen == Augment() else chosen
            train_actions.configure(self.session, replace(run.config.settings, augment=augment))


def _state(chosen: Augment, in_use: Augment) -> str:
    if chosen != in_use:
        return "a preview: training does not use these yet"
    if chosen == Augment():
        return "off: set an amount to see what random changes would do"
    if isinstance(chosen.crop, tuple):
        return f"in use, on random crops of {chosen.crop[0]}×{chosen.crop[1]}"
    return "in use: each batch gets new random changes"
