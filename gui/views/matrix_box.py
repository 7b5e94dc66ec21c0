"""A box to type or paste a matrix into."""

from collections.abc import Callable

from PyQt6.QtCore import QSignalBlocker
from PyQt6.QtWidgets import QPlainTextEdit

from ..state.kernel_lab import matrix_text
from ..state.kernel_lab.experiment import Floats
from . import controls

_MAX_SPELLED = 1024


class MatrixBox(QPlainTextEdit):
    """Holds a matrix as text. One too large to spell out, such as a photo, is held unseen."""

    def __init__(self, name: str, edited: Callable[[], object]) -> None:
        super().__init__()
        self._unseen: Floats | None = None
        self.setAccessibleName(name)
        self.setToolTip(
            controls.tip("Type or paste rows of numbers. An empty line starts a new channel.")
        )
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTabChangesFocus(True)
        self.setMinimumHeight(50)
        self.setStyleSheet("QPlainTextEdit { font-family: Menlo, Consolas, monospace; }")
        self.textChanged.connect(edited)

    def values(self) -> Floats:
        """The matrix; a ValueError says what is wrong with the text."""
        text = self.toPlainText()
        if self._unseen is not None and not text.strip():
            return self._unseen
        try:
            return matrix_text.parse(text)
        except ValueError as error:
            raise ValueError(f"{self.accessibleName()}: {error}") from error

    def show_values(self, values: Floats) -> None:
        """Replace the matrix, without that counting as an edit."""
        self._unseen = values if values.size > _MAX_SPELLED else None
        with QSignalBlocker(self):
            self.setPlainText(matrix_text.format_matrix(values) if self._unseen is None else "")
        unseen = self._unseen is not None
        self.setPlaceholderText(
            "The picture on the right. Paste numbers here to replace it." * unseen
        )
