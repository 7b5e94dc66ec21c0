"""Fonts and laid-out text, kept between frames, since most of a frame's text is the last's."""

from functools import lru_cache
from typing import NamedTuple

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QFont, QFontMetricsF, QStaticText


class Face(NamedTuple):
    """A font, by the values that make it."""

    family: str
    pixels: int
    bold: bool


@lru_cache(maxsize=128)
def font(face: Face) -> tuple[QFont, QFontMetricsF, float]:
    """The font, its metrics and the height of a line."""
    made = QFont(face.family)
    made.setPixelSize(face.pixels)
    made.setBold(face.bold)
    metrics = QFontMetricsF(made)
    return made, metrics, metrics.height()


@lru_cache(maxsize=4096)
def width(face: Face, text: str) -> float:
    """How wide the text is."""
    return font(face)[1].horizontalAdvance(text)


@lru_cache(maxsize=1024)
def shortened(face: Face, text: str, room: int) -> str:
    """The text, cut to fit and ending in an ellipsis."""
    return font(face)[1].elidedText(text, Qt.TextElideMode.ElideRight, room)


@lru_cache(maxsize=2048)
def laid_out(face: Face, text: str) -> QStaticText:
    """Plain text that is ready to draw. It remembers its layout for one face."""
    static = QStaticText(text)
    static.setTextFormat(Qt.TextFormat.PlainText)
    return static
