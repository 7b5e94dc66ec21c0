"""Where the cells of a map lie on the screen."""

from dataclasses import dataclass

from PyQt6.QtCore import QPointF, QRectF


@dataclass(frozen=True)
class Grid:
    """`rows` × `columns` square cells of side `cell`, from a top left corner."""

    left: float
    top: float
    cell: float
    rows: int
    columns: int
    stretch: float = 1  # widens the cells, for numbers that would not fit a square

    @classmethod
    def within(cls, room: QRectF, rows: int, columns: int, largest: float = 1e9) -> "Grid":
        """The largest grid that fits, in the middle of `room`."""
        cell = max(min(room.width() / columns, room.height() / rows, largest), 0.01)
        if cell >= 8:  # whole pixels make every cell the same size
            cell = float(int(cell))
        centre = room.center()
        left, top = round(centre.x() - cell * columns / 2), round(centre.y() - cell * rows / 2)
        return cls(left, top, cell, rows, columns)

    @property
    def rect(self) -> QRectF:
        """The whole grid."""
        return self.box(0, 0, self.rows, self.columns)

    def box(self, row: float, column: float, rows: float = 1, columns: float = 1) -> QRectF:
        """A cell, or a block of cells. It may lie outside the grid."""
        tall, wide = self.cell, self.cell * self.stretch
        return QRectF(self.left + column * wide, self.top + row * tall, columns * wide, rows * tall)

    def part(self, row: int, column: int, rows: int, columns: int) -> "Grid":
        """A block of cells as a grid of its own."""
        corner = self.box(row, column)
        return Grid(corner.left(), corner.top(), self.cell, rows, columns, self.stretch)

    def cell_at(self, point: QPointF) -> tuple[int, int] | None:
        """The row and the column under a point."""
        row = (point.y() - self.top) // self.cell
        column = (point.x() - self.left) // (self.cell * self.stretch)
        inside = 0 <= row < self.rows and 0 <= column < self.columns
        return (int(row), int(column)) if inside else None
