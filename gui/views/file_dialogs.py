"""Asking for a file or a folder, without holding up the window's clock."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFileDialog, QWidget

Chosen = Callable[[Path], object]


class FileDialogs:
    """Each dialog starts in the folder where the last one ended."""

    def __init__(self, parent: QWidget) -> None:
        self._parent = parent
        self.folder = Path.cwd()

    def open_file(self, title: str, kinds: str, then: Chosen) -> None:
        """Ask for a file that exists. `kinds` is a filter such as "Models (*.pyconv)"."""
        box = self._box(title, then)
        box.setFileMode(QFileDialog.FileMode.ExistingFile)
        box.setNameFilters([kinds, "All files (*)"])
        box.open()

    def open_folder(self, title: str, then: Chosen) -> None:
        """Ask for a folder."""
        box = self._box(title, then)
        box.setFileMode(QFileDialog.FileMode.Directory)
        box.setOption(QFileDialog.Option.ShowDirsOnly)
        box.open()

    def save(self, title: str, name: str | Path, kinds: dict[str, str], then: Chosen) -> None:
        """Ask for a name to write, and whether to replace a file.

        `name` is a file to propose, or a few words to make its name of. `kinds` is {suffix: kind}.
        """
        box = self._box(title, then)
        box.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        suffixes = {f"{kind} (*.{suffix})": suffix for suffix, kind in kinds.items()}
        box.setNameFilters(suffixes)
        box.setDefaultSuffix(next(iter(kinds)))
        box.filterSelected.connect(lambda chosen: box.setDefaultSuffix(suffixes.get(chosen)))
        if isinstance(name, str):
            words = "".join(each if each.isalnum() else " " for each in name).lower().split()
            name = self.folder / ("-".join(words) or "untitled")
        box.selectFile(str(name.with_suffix(f".{box.defaultSuffix()}")))
        box.open()

    def _box(self, title: str, then: Chosen) -> QFileDialog:
        box = QFileDialog(self._parent, title, str(self.folder))

        def finished(accepted: int) -> None:
            box.deleteLater()
            if accepted and (names := box.selectedFiles()):
                self.folder = Path(names[0]).parent
                then(Path(names[0]))

        box.setWindowModality(Qt.WindowModality.WindowModal)
        box.finished.connect(finished)
        return box
