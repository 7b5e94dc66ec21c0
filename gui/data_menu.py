"""Opening a user's own data: from the menu, from the Data tab, or by a drop on the window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QMimeData
from PyQt6.QtWidgets import QFormLayout, QMenu

import pyconv

from .file_menu import FileMenu
from .state import open_actions
from .state.files import opening
from .state.session import Session
from .views import controls
from .views.data import DataView
from .views.file_dialogs import FileDialogs

_DATA_FILES = "Data (*.csv *.tsv *.npz *.gz *ubyte)"
_FITS = {"Stretch": "stretch", "Crop the middle": "crop", "Pad the edges": "pad"}
_LAYOUT = "Open a folder with a sub-folder for each class, or with images/ beside masks/"


class DataMenu:
    """Adds the entries. `show` brings up the Data tab, once new data is in."""

    def __init__(
        self,
        session: Session,
        menu: QMenu,
        view: DataView,
        files: FileMenu,
        ask: FileDialogs,
        show: Callable[[], object],
    ) -> None:
        self._session, self._view, self._files, self._show = session, view, files, show
        folder = partial(ask.open_folder, "Open a folder of images", self.open)
        controls.command(menu, "Open &folder…", folder, "Ctrl+Shift+O")
        controls.command(
            menu, "Open f&ile…", partial(ask.open_file, "Open a data file", _DATA_FILES, self.open)
        )
        self._for_model = controls.command(
            menu,
            "Open for this &model…",
            partial(ask.open_folder, "Open a folder for the saved model", self._open_for_model),
        )
        menu.addSeparator()
        menu.aboutToShow.connect(lambda: self._for_model.setEnabled(files.path is not None))
        view.commands(
            controls.button("Open folder…", f"{_LAYOUT}. Or drop it on the window.", folder),
            resize=self._ask_for_size,
            pretrain=partial(self._open_again, pretrained=True),
        )

    def add_downloads(self, menu: QMenu) -> None:
        """The well-known sets, which are fetched on first use."""
        downloads = QMenu("&Download", menu)
        for name in pyconv.data.DOWNLOADS:
            controls.command(downloads, name, partial(self.open, name))
        menu.addSeparator()
        menu.addMenu(downloads)

    def open(self, source: opening.Source, **options: Any) -> None:
        """Load data in the background, with a new network that fits it."""
        choose = partial(opening.with_new_network, source, **options)
        title = (
            "Fetching ResNet-18" if options.get("pretrained") else f"Loading {Path(source).name}"
        )
        open_actions.open_run(self._session, title, choose, then=self._show)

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

    def _open_for_model(self, folder: Path) -> None:
        if path := self._files.path:
            self._files.open(path, folder)

    def _open_again(self, **options: Any) -> None:
        if (run := self._session.run) and run.config.data.source:
            self.open(run.config.data.source, **options)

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
