"""The middle of the window view: patch × kernel = products, for each featured channel."""

import numpy as np
from PyQt6.QtCore import QPointF, QRectF

from pyconv import explain

from ..state.inspection.scene import Scene
from .grid import Grid
from .sketch import Sketch, above, below

_WIDTH_SHARE = 0.54
_READABLE_CELL = 2.05  # em
_EMS_A_TERM = 15


class TermGrids:
    """Features as many channels as have room for readable numbers, and all three of a colour image.

    `ports` are the points where each channel's line comes in and goes out.
    """

    def __init__(
        self, scene: Scene, window: explain.Window, stage: QRectF, em: float, *, moving: bool
    ) -> None:
        self._scene, self._window = scene, window
        rows, columns, channels = window.patch.shape
        self._parts = 3 if window.operation == "sum" else 1
        self._sign = 1.3 * em
        gap = 0.5 * em
        fitting = int(stage.height() / (rows * _READABLE_CELL * em + gap))
        maximum = max(2, int(stage.width() / (_EMS_A_TERM * em)))  # for the equation to fit
        count = channels if channels <= 3 else min(max(fitting, 1), maximum, channels)
        self.featured = scene.featured(window, count, moving=moving)

        band = stage.height() / count
        share = _WIDTH_SHARE if self._parts == 3 else 0.25
        roomy = max(3.2 * em, min(stage.height() / 8, 4.6 * em))
        # On a tall stage, one channel's three grids stand in a column and leave the maps more room.
        self._upright = count == 1 and self._parts == 3 and stage.width() < 2.8 * stage.height()
        if self._upright:
            room = QRectF(0, 0, 0.25 * stage.width(), (stage.height() - 4.4 * em) / 3)
        else:
            wide = (share * stage.width() - (self._parts - 1) * self._sign) / self._parts
            room = QRectF(0, 0, wide, band - gap)
        size = Grid.within(room, rows, columns, roomy).rect
        cell, stretch = size.width() / columns, 1.0
        wanted = round(_READABLE_CELL * 1.15 * em)
        if em <= cell < wanted <= room.width() / columns and cell < _READABLE_CELL * em:
            stretch = wanted / cell
            size.setWidth(wanted * columns)
        pitch = (
            QPointF(0, size.height() + 2.6 * em)
            if self._upright
            else QPointF(size.width() + self._sign, 0)
        )
        self._grids: list[list[Grid]] = []
        for place in range(count):
            middle = QPointF(stage.center().x(), stage.top() + (place + 0.5) * band)
            grids = []
            for part in range(self._parts):
                size.moveCenter(middle + pitch * (part - (self._parts - 1) / 2))
                grids.append(
                    Grid(round(size.left()), round(size.top()), cell, rows, columns, stretch)
                )
            self._grids.append(grids)
        self.rect = self._grids[0][0].rect.united(self._grids[-1][-1].rect)
        self.ports = [
            (
                QPointF(self.rect.left(), grids[0].rect.center().y()),
                QPointF(self.rect.right(), grids[-1].rect.center().y()),
            )
            for grids in self._grids
        ]

    def draw(self, sketch: Sketch) -> None:
        """Draw the grids, their signs and their captions."""
        scene, window, theme, em = self._scene, self._window, sketch.theme, sketch.em
        weight_limit = float(np.abs(window.kernel).max())
        slides = scene.scan.geometry is not None
        parts = (
            ("patch", window.patch, scene.x_limit, sketch.table(photo=scene.x_photo)),
            ("kernel", window.kernel, weight_limit, theme.weights),
            ("products", window.products, scene.x_limit * weight_limit, theme.values),
        )
        for channel, grids in zip(self.featured, self._grids, strict=True):
            for grid, (role, values, limit, table) in zip(grids, parts, strict=False):
                zero_padded = window.operation == "sum" and not scene.scan.transposed
                shown = None if role == "kernel" or zero_padded else window.inside
                sketch.cells(grid, values[..., channel], limit, table, role, shown)
                if role != "kernel":
                    for row, column in np.argwhere(~window.inside).tolist():
                        sketch.hatch(grid.box(row, column), 0.35)
                sketch.outline(grid.rect, theme.marker if role == "patch" else None)
            for grid, sign in zip(grids[:-1], "" if self._upright else "×=", strict=False):
                rect = grid.rect
                sketch.text(QRectF(rect.right(), rect.top(), self._sign, rect.height()), sign)
            if window.winner:
                sketch.outline(grids[0].box(*window.winner).adjusted(1, 1, -1, -1), theme.marker, 4)

        single = window.patch.shape[:2] == (1, 1)
        names = (
            ("value", "weight", "product")
            if single and not slides
            else ("window", "kernel", "products")
        )
        for grid, name, sign in zip(self._grids[0], names, ("", "× ", "= "), strict=False):
            sketch.note(above(grid.rect, 1.5 * em, 2 * em), sign * self._upright + name)
        if self._parts == 3:
            sketch.legend(
                below(self._grids[-1][1].rect, 1.3 * em, 2 * em), weight_limit, theme.weights
            )
