"""The choice of the image that the network is shown."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QMimeData, QPoint
from PyQt6.QtGui import QGuiApplication, QImage, QKeySequence
from PyQt6.QtWidgets import QMenu, QToolButton

from pyconv import Model, data

from ..drawing import pictures
from ..state.inspection.probe import Probe
from ..state.session import Session
from . import controls
from .drawing_pad import DrawingPad
from .file_dialogs import FileDialogs
from .view import SessionView

_SHIFTS = {"left": (0, -1), "up": (-1, 0), "down": (1, 0), "right": (0, 1)}


def holds_image(content: QMimeData | None) -> bool:
    """Whether dragged or copied content is a picture, or one image file."""
    if content is None or content.hasImage():
        return content is not None
    urls = content.urls()
    return len(urls) == 1 and Path(urls[0].toLocalFile()).suffix.lower() in data.IMAGE_SUFFIXES


def shift_buttons(shift: Callable[[int, int], object]) -> dict[str, QToolButton]:
    """Four arrows that call `shift(down, right)`."""
    buttons = {
        way: controls.button(
            f"Shift {way}",
            f"Move the input one pixel {way}, and watch the output move with it",
            partial(shift, *by),
            symbol=way,
        )
        for way, by in _SHIFTS.items()
    }
    for button in buttons.values():
        button.setAutoRepeat(True)
    return buttons


class ImagePicker(SessionView):
    """Steps through the validation images, and shifts the one in view."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, card=False)
        self.previous = controls.button(
            "Previous image", "The previous validation image", partial(self.turn, -1), symbol="back"
        )
        self.next = controls.button(
            "Next image", "The next validation image", partial(self.turn, 1), symbol="step"
        )
        self.shifts = shift_buttons(self._shift)
        self.shifter = controls.panel(
            controls.row(controls.label("  shift", "muted"), *self.shifts.values(), spacing=0)
        )
        self._dialogs = FileDialogs(self)
        self.pad = DrawingPad(session, self)
        self.draw = controls.button("Draw", "Draw an image with the pointer", self._open_pad)
        self.sources = QMenu(self)
        controls.command(self.sources, "Open an image…", self._ask_for_file)
        paste = controls.command(
            self.sources, "Paste an image", self._paste, QKeySequence.StandardKey.Paste
        )
        self.addAction(paste)
        controls.command(self.sources, "The cat photo", self._show_cat)
        other = controls.button("Other ▾", "Open or paste an image, or drop one here", self.sources)
        self.setLayout(
            controls.row(
                controls.label("Image ", "title"),
                self.previous,
                self.next,
                self.draw,
                other,
                self.shifter,
                spacing=2,
            )
        )

    def turn(self, by: int) -> None:
        """Show another image of the validation set."""
        if self.session.subject:
            run, request = self.session.subject
            index = 0 if request.probe.index is None else request.probe.index + by
            self.session.see(probe=Probe.from_set(run.config.data.validation, index))

    def take(self, content: QMimeData | None) -> None:
        """Show the image that was dropped or pasted."""
        if content is None or not holds_image(content):
            self.session.tell(
                "The clipboard holds no image. Copy a picture or an image file first."
            )
        elif content.hasImage():
            image = QImage(content.imageData())
            self._load(lambda model: Probe(pictures.pixels_of(image), "your image", raw=True))
        else:
            self._open(Path(content.urls()[0].toLocalFile()))

    def _open(self, path: Path) -> None:
        self._load(lambda model: Probe(model.prepare(path), path.name))

    def _show_cat(self) -> None:
        self._load(lambda model: Probe.cat())

    def _load(self, read: Callable[[Model], Probe]) -> None:
        if run := self.session.run:
            self.session.jobs.start(
                "Reading the image",
                lambda job: read(run.model).fitted(run.model),
                lambda probe: self.session.see(probe=probe),
                key="image",
            )

    def _paste(self) -> None:
        clipboard = QGuiApplication.clipboard()
        self.take(clipboard.mimeData() if clipboard else None)

    def _ask_for_file(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in data.IMAGE_SUFFIXES)
        self._dialogs.open_file("Open an image", f"Images ({patterns})", self._open)

    def _open_pad(self) -> None:
        self.pad.paper.clear()
        self.pad.show()
        # Beside the network, and not over it.
        self.pad.move(self.mapToGlobal(QPoint(-self.pad.width() - 20, 0)))

    def _shift(self, down: int, right: int) -> None:
        if request := self.session.request:
            shift = (request.probe.shift[0] + down, request.probe.shift[1] + right)
            self.session.see(probe=replace(request.probe, shift=shift))
