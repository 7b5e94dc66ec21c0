"""The light and the dark look."""

from dataclasses import dataclass
from functools import cached_property
from string import Template

import numpy as np
from PyQt6.QtGui import QColor, QFontMetrics, QPalette
from PyQt6.QtWidgets import QApplication, QWidget

_Role = QPalette.ColorRole
ZERO = 128  # the entry of a colour table that stands for zero

GREYS = [
    QColor(*[max(entry - ZERO, 0) * 255 // 127] * 3).rgb() for entry in range(256)
]  # for photos


@dataclass(frozen=True)
class Theme:
    """Colours by purpose. The two ramps run from negative through zero to positive.

    Blue against orange, and purple against green, stay apart with any colour blindness.
    """

    window: str
    panel: str
    control: str
    line: str
    text: str
    muted: str
    accent: str
    marker: str  # the sliding window and receptive fields, on top of any map
    problem: str
    training: str
    validation: str
    value_ramp: tuple[str, ...]
    weight_ramp: tuple[str, ...]
    earlier_runs: tuple[str, ...] = ("#35a383", "#b06fc8", "#8d99ae", "#b59f3b", "#57b0c9")

    @cached_property
    def values(self) -> list[int]:
        """The 256-entry colour table of activations and gradients."""
        return _table(self.value_ramp)

    @cached_property
    def weights(self) -> list[int]:
        """The colour table of weights."""
        return _table(self.weight_ramp)


LIGHT = Theme(
    window="#eceff4",
    panel="#ffffff",
    control="#f6f7fa",
    line="#d2d7e0",
    text="#1b2230",
    muted="#5f6b7d",
    accent="#2563d9",
    marker="#e0197d",
    problem="#c22f2f",
    training="#2563d9",
    validation="#e06c00",
    value_ramp=("#12468f", "#62a4da", "#f2f3f5", "#f7a24a", "#b23c06"),
    weight_ramp=("#6a2c87", "#b793cd", "#f2f3f5", "#7fc487", "#146c38"),
)
DARK = Theme(
    window="#11141a",
    panel="#1b1f28",
    control="#272c38",
    line="#373e4d",
    text="#e7eaf0",
    muted="#9aa5b6",
    accent="#6aa5ff",
    marker="#ff5fae",
    problem="#ff8585",
    training="#6aa5ff",
    validation="#ffab4a",
    value_ramp=("#9fd4ff", "#2b6fc0", "#0c0e13", "#d06a14", "#ffdf9e"),
    weight_ramp=("#e0b8f7", "#8447ab", "#0c0e13", "#24894a", "#b4efb4"),
)

_STYLE = Template("""
QFrame#card { background: $panel; border: 1px solid $line; border-radius: 8px; }
QWidget#panel { background: $panel; }
QFrame#banner { background: $panel; border: 1px solid $accent; border-radius: 6px; }
QFrame#banner[problem="true"] { border-color: $problem; }
QLabel#title { font-weight: 600; }
QLabel#muted { color: $muted; }
QLabel#problem { color: $problem; }
QToolBar { border: none; spacing: 4px; padding: 2px 6px; background: $window; }
QMenuBar { background: $window; }
QMenuBar::item:selected { background: $line; }
QToolButton { border: 1px solid transparent; border-radius: 5px; padding: 2px 4px; }
QToolButton[framed="true"] { background: $control; border-color: $line; }
QToolButton:hover, QToolButton:focus { background: $control; border-color: $accent; }
QToolButton:checked { background: $accent; border-color: $accent; color: $panel; }
QToolButton::menu-indicator { image: none; }
QToolButton { qproperty-iconSize: ${icon}px; }
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
QTabWidget::pane { border: none; }
QTabBar::tab { padding: 5px 14px; color: $muted; border-bottom: 2px solid transparent; }
QTabBar::tab:selected { color: $text; border-bottom-color: $accent; }
QTabBar::tab:hover { color: $text; }
QCheckBox::indicator:unchecked { border: 1px solid $muted; border-radius: 2px; }
QSplitter::handle { background: transparent; }
QTreeWidget, QListWidget, QScrollArea { border: none; background: $panel; }
QTreeWidget::item { padding: 1px 0; }
QHeaderView::section { background: $panel; color: $muted; border: none; padding: 2px 3px; }
QSlider::groove:horizontal { height: 4px; background: $line; border-radius: 2px; }
QSlider::sub-page:horizontal { background: $accent; border-radius: 2px; }
QSlider::handle:horizontal { width: 12px; margin: -4px 0; border-radius: 6px; background: $accent; }
QSlider::handle:horizontal:focus { background: $text; }
""")


def of(widget: QWidget) -> Theme:
    """The theme that a widget is being shown in."""
    return DARK if widget.palette().color(_Role.Window).lightness() < 128 else LIGHT


def apply(app: QApplication, theme: Theme) -> None:
    """Dress the whole app in a theme."""
    palette = QPalette(QColor(theme.control), QColor(theme.window))
    for roles, colour in (
        ((_Role.Base, _Role.ToolTipBase, _Role.HighlightedText), theme.panel),
        ((_Role.AlternateBase,), theme.control),
        ((_Role.Text, _Role.WindowText, _Role.ButtonText, _Role.ToolTipText), theme.text),
        ((_Role.PlaceholderText,), theme.muted),
        ((_Role.Highlight, _Role.Link, _Role.Accent), theme.accent),
    ):
        for role in roles:
            palette.setColor(role, QColor(colour))
    faded = QColor(theme.muted)
    faded.setAlpha(130)
    for role in (_Role.Text, _Role.WindowText, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, faded)
    app.setPalette(palette)
    app.setStyleSheet(_STYLE.substitute(vars(theme), icon=QFontMetrics(app.font()).height()))


def _table(ramp: tuple[str, ...]) -> list[int]:
    stops = np.array([QColor(colour).getRgb()[:3] for colour in ramp])
    places = ZERO + np.array([-127, -48, 0, 48, 127])  # most values are small, and should show
    red, green, blue = (np.interp(range(256), places, part).round().astype(int) for part in stops.T)
    return list(map(int, 0xFF000000 | red << 16 | green << 8 | blue))
