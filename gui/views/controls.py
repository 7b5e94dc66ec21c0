"""Small widgets and layouts, made the same way in every view."""

import html
from collections.abc import Callable, Iterable

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtGui import QAction, QKeySequence, QPainter, QPaintEvent
from PyQt6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QSplitter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..drawing.icons import icon

Action = Callable[[], object]
Part = QWidget | QLayout | None  # None is a gap that stretches


class _Shortening(QLabel):
    """A line that ends in an ellipsis when it has too little room."""

    def paintEvent(self, event: QPaintEvent | None) -> None:
        room = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, room.width())
        with QPainter(self) as painter:
            painter.drawText(room, self.alignment().value, text)


def label(text: str = "", style: str = "", *, wrap: bool = False, shrink: bool = False) -> QLabel:
    """Text that is never read as markup. `style` is "title", "muted" or "problem"."""
    widget = _Shortening(text) if shrink and not wrap else QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setObjectName(style)
    widget.setWordWrap(wrap)
    if shrink:
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return widget


def literal(text: str) -> str:
    """A user's text for a button or a menu, where & would mark a shortcut."""
    return text.replace("&", "&&")


def tip(text: str) -> str:
    """Any text as a tooltip, which Qt would read as markup, and would otherwise not wrap."""
    return f"<qt>{html.escape(text)}</qt>"


def button(
    text: str, hint: str, action: Action | QMenu, *, symbol: str = "", checkable: bool = False
) -> QToolButton:
    """A button that shows `text`, or the icon `symbol` with `text` as its name."""
    widget = QToolButton()
    widget.setText(text)
    widget.setAccessibleName(text)
    widget.setToolTip(tip(hint))
    widget.setCheckable(checkable)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.setProperty("framed", not symbol)
    if symbol:
        widget.setIcon(icon(symbol))
    if isinstance(action, QMenu):
        widget.setMenu(action)
        widget.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    else:
        widget.clicked.connect(lambda _: action())
    return widget


def command(
    menu: QMenu, text: str, action: Action, keys: str | QKeySequence.StandardKey = ""
) -> QAction:
    """Add an entry to a menu."""
    entry = QAction(text, menu)
    entry.setShortcut(QKeySequence(keys))
    entry.triggered.connect(lambda _: action())
    menu.addAction(entry)
    return entry


def slider(name: str, hint: str, maximum: int, moved: Callable[[int], object]) -> QSlider:
    """A level slider from 0 to `maximum`."""
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setAccessibleName(name)
    widget.setToolTip(tip(hint))
    widget.setRange(0, maximum)
    widget.valueChanged.connect(moved)
    return widget


def spin(
    name: str, hint: str, minimum: int, maximum: int, edited: Action | None = None
) -> QSpinBox:
    """A box for an integer."""
    widget = QSpinBox()
    widget.setAccessibleName(name)
    widget.setToolTip(tip(hint))
    widget.setRange(minimum, maximum)
    if edited:
        widget.valueChanged.connect(lambda _: edited())
    return widget


def choice(name: str, hint: str, options: Iterable[str], chosen: Action | None = None) -> QComboBox:
    """A drop-down list. `chosen` is called when the user picks, not when the app does."""
    widget = QComboBox()
    widget.setAccessibleName(name)
    widget.setToolTip(tip(hint))
    widget.addItems(options)
    widget.setMaxVisibleItems(24)
    if chosen:
        widget.activated.connect(lambda _: chosen())
    return widget


def show_value(widget: QSlider | QSpinBox, value: int, maximum: int | None = None) -> None:
    """Set a value without it counting as the user's doing."""
    with QSignalBlocker(widget):
        if maximum is not None:
            widget.setMaximum(maximum)
        if widget.value() != value:
            widget.setValue(value)


def row(*parts: Part, spacing: int = 4) -> QHBoxLayout:
    """Parts side by side."""
    layout = QHBoxLayout()
    _pack(layout, parts, spacing, 0)
    return layout


def column(*parts: Part, spacing: int = 4, margin: int = 6) -> QVBoxLayout:
    """Parts one above another."""
    layout = QVBoxLayout()
    _pack(layout, parts, spacing, margin)
    return layout


def card(layout: QLayout) -> QFrame:
    """A layout on a card of its own."""
    frame = QFrame()
    frame.setObjectName("card")
    frame.setLayout(layout)
    return frame


def panel(layout: QLayout) -> QWidget:
    """A layout on a card's colour, so that it can be exported as one picture."""
    widget = QWidget()
    widget.setLayout(layout)
    widget.setObjectName("panel")
    widget.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
    return widget


def split(name: str, direction: Qt.Orientation, *parts: tuple[QWidget, int]) -> QSplitter:
    """Widgets in given proportions, which the user can drag. The window remembers it by name.

    A share of 0 keeps the widget at its own size.
    """
    splitter = QSplitter(direction)
    splitter.setObjectName(name)
    splitter.setHandleWidth(6)
    for widget, _ in parts:
        splitter.addWidget(widget)
    if all(share for _, share in parts):
        splitter.setSizes([100 * share for _, share in parts])
    else:
        for place, (_, share) in enumerate(parts):
            splitter.setStretchFactor(place, share)
    return splitter


def dialog(parent: QWidget, title: str, body: QLayout, accept: Action, width: int = 0) -> QDialog:
    """Open a dialog with OK and Cancel, at least `width` em wide.

    A ValueError from `accept` shows, and keeps it open.
    """
    box = QDialog(parent)
    box.setWindowTitle(title)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    problem = label(style="problem", wrap=True)
    problem.hide()
    kinds = QDialogButtonBox.StandardButton
    buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)

    def try_to_accept() -> None:
        try:
            accept()
        except ValueError as error:
            problem.setText(str(error))
            problem.show()
            box.adjustSize()
        else:
            box.accept()

    buttons.accepted.connect(try_to_accept)
    buttons.rejected.connect(box.reject)
    layout = column(body, problem, buttons, spacing=10, margin=14)
    layout.addStrut(width * box.fontInfo().pixelSize())
    box.setLayout(layout)
    box.open()
    return box


def _pack(layout: QBoxLayout, parts: tuple[Part, ...], spacing: int, margin: int) -> None:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            shrinks = part.sizePolicy().horizontalPolicy() == QSizePolicy.Policy.Ignored
            layout.addWidget(part, int(shrinks and isinstance(layout, QHBoxLayout)))
