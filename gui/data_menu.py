"""Opening a user's own data: from the menu, from the Data tab, or by a drop on the window."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QMimeData
from PyQt6.QtWidgets import QApplication, QFormLayout, QMenu

import pyconv
from pyconv.data.readers.archives import ARCHIVE_SUFFIXES
from pyconv.data.readers.table import TABLE_SUFFIXES

from .file_menu import FileMenu
from .state import open_actions
from .state.files import opening
from .state.files.request import DataQuestion, Request, Source
from .state.session import Session
from .views import controls, reading_dialogs
from .views.data import DataView
from .views.file_dialogs import FileDialogs

_ENDINGS = (*ARCHIVE_SUFFIXES, *TABLE_SUFFIXES, ".npz", ".gz", "ubyte")
_DATA_FILES = f"Archives, tables and arrays ({' '.join(f'*{end}' for end in _ENDINGS)})"
_FITS = {"Stretch": "stretch", "Crop the middle": "crop", "Pad the edges": "pad"}
_LAYOUT = "Open a folder of images with their classes, masks or table"


class DataMenu:
    """Adds the entries, and asks the questions that opening raises."""

    def __init__(
        self,
        session: Session,
        menu: QMenu,
        view: DataView,
        files: FileMenu,
        ask: FileDialogs,
    ) -> None:
        self._session, self._view, self._files = session, view, files
        folder = partial(ask.open_folder, "Open a folder of images", self.open)
        controls.command(menu, "Open &folder…", folder, "Ctrl+Shift+O")
        file = partial(ask.open_file, "Open an archive, a table or arrays", _DATA_FILES)
        controls.command(menu, "Open f&ile…", partial(file, self.open))
        for_model = partial(ask.open_folder, "Open a folder for the saved model")
        self._for_model = [
            controls.command(menu, text, partial(choose, self._open_for_model))
            for text, choose in (
                ("Open for this &model…", for_model),
                ("Open a file for this model…", file),
            )
        ]
        self._reading = controls.command(menu, "&How the data is read…", self._ask_for_reading)
        menu.addSeparator()
        menu.aboutToShow.connect(self._offer)
        view.commands(
            controls.button("Open folder…", f"{_LAYOUT}. Or drop it on the window.", folder),
            resize=self._ask_for_size,
            pretrain=partial(self._open_again, pretrained=True),
            reread=self._ask_for_reading,
        )

    def add_downloads(self, menu: QMenu) -> None:
        """The well-known sets, which are fetched on first use."""
        downloads = QMenu("&Download", menu)
        for name in pyconv.data.DOWNLOADS:
            controls.command(downloads, name, partial(self.open, name))
        menu.addSeparator()
        menu.addMenu(downloads)

    def open(self, source: Source) -> None:
        """Load data in the background, with a new network that fits it."""
        self._open(Request(source))

    def refresh(self) -> None:
        """Ask the session's question, once no other dialog is open."""
        question = self._session.unclear
        if question is None or QApplication.activeModalWidget():
            return
        self._session.unclear, answered = None, partial(self._open, answered=True)
        if isinstance(question, DataQuestion):
            reading_dialogs.ask_about_data(self._view, question, answered)
        else:
            reading_dialogs.ask_about_model(self._view, question, answered)

    def retry(self) -> None:
        """Ask for other options for the data that the banner says did not open."""
        if (notice := self._session.notice) and notice.refused:
            reading_dialogs.ask_for_reading(self._view, notice.refused, self._open)

    def take(self, dropped: QMimeData | None) -> None:
        """Open a dropped model, folder or data file."""
        paths = dropped_paths(dropped)
        if len(paths) > 1:
            self._session.tell(
                f"{len(paths)} things were dropped. Drop the one folder that holds them all."
            )
        elif paths and paths[0].suffix.lower() in opening.MODEL_SUFFIXES:
            self._files.open(paths[0])
        elif paths:
            self.open(paths[0])

    def _open(self, request: Request, *, answered: bool = False) -> None:
        open_actions.open_files(self._session, request, answered=answered)

    def _present(self) -> Request | None:
        """What opens the present files again, if there is anything to say about them."""
        if (run := self._session.run) is None:
            return None
        data, network = run.config.data, run.config.network
        request = Request(
            data.source, network.path, data.options, white=network.white, alone=data.source is None
        )
        if network.told:
            return replace(request, told=network.told)
        return request if isinstance(data.source, Path) else None

    def _offer(self) -> None:
        for entry in self._for_model:
            entry.setEnabled(self._files.path is not None)
        self._reading.setEnabled(self._present() is not None)

    def _ask_for_reading(self) -> None:
        if request := self._present():
            reading_dialogs.ask_for_reading(self._view, request, self._open)

    def _open_for_model(self, path: Path) -> None:
        self._open(Request(path, self._files.path))

    def _open_again(self, **options: Any) -> None:
        if (run := self._session.run) and (data := run.config.data).source:
            self._open(Request(data.source, reading=data.options, **options))

    def _ask_for_size(self) -> None:
        if (run := self._session.run) is None:
            return
        images, form = run.config.data.train, QFormLayout()
        sides = [controls.spin(name, "In pixels", 8, 2048) for name in ("Height", "Width")]
        fit = controls.choice("Other shapes", "How an image of another shape is made to fit", _FITS)
        for box, side in zip(sides, images.image_shape, strict=False):
            box.setValue(side)
        fit.setCurrentIndex(
            list(_FITS.values()).index(images.recipe.resize if images.recipe else "stretch")
        )
        for widget in (*sides, fit):
            form.addRow(widget.accessibleName(), widget)
        form.addRow(controls.label("The images load again, for a new small network.", "muted"))

        def accept() -> None:
            size = (sides[0].value(), sides[1].value())
            self._open_again(size=size, resize=_FITS[fit.currentText()])

        controls.dialog(self._view, "Image size", form, accept)


def dropped_paths(dropped: QMimeData | None) -> list[Path]:
    """The local files and folders in a drag. Addresses on the web are never fetched."""
    urls = dropped.urls() if dropped else []
    return [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]
