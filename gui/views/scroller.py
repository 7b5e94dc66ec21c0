"""Lets a deep network be wider than the window."""

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtWidgets import QScrollArea

from .network_canvas import NetworkCanvas


class Scroller(QScrollArea):
    """Scrolls a network's canvas sideways."""

    def __init__(self, canvas: NetworkCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.setWidget(canvas)
        self.setWidgetResizable(True)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def reveal(self, layer: str) -> None:
        """Scroll until the layer is in view."""
        for block in self._canvas.blocks:
            if block.node.name == layer:
                self.ensureVisible(int(block.room.center().x()), 0, int(block.room.width()), 0)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """Any wheel scrolls sideways."""
        if event and (bar := self.horizontalScrollBar()):
            bar.setValue(bar.value() - event.angleDelta().x() - event.angleDelta().y())
