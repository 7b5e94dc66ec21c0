"""Where the sliding window is, and how it moves."""

from dataclasses import dataclass


@dataclass
class Playhead:
    """A place on an output of `rows` × `columns` cells, counted in reading order."""

    rows: int = 1
    columns: int = 1
    place: float = 0.0
    playing: bool = True
    pinned: bool = False
    pace: float = 0.3  # 0 is one cell a second and 1 is one map a second
    hover: int | None = None

    @property
    def count(self) -> int:
        """How many cells the output has."""
        return self.rows * self.columns

    @property
    def index(self) -> int:
        """The cell in the window: the one under the pointer, unless another is pinned."""
        return int(self.place) if self.hover is None or self.pinned else self.hover

    @property
    def cell(self) -> tuple[int, int]:
        """The row and the column of `index`."""
        return divmod(self.index, self.columns)

    @property
    def uncovered(self) -> int:
        """How many cells of the output are in view. Pointing at the map shows it whole."""
        return self.count if self.pinned or self.hover is not None else self.index + 1

    @property
    def cells_per_second(self) -> float:
        """The speed that `pace` stands for."""
        return float(self.count**self.pace)

    def resize(self, rows: int, columns: int) -> None:
        """Move to an output of another size, staying about as far through it."""
        if (rows, columns) != (self.rows, self.columns):
            share = self.place / self.count
            self.rows, self.columns, self.hover = rows, columns, None
            self.place = float(int(share * self.count))

    def advance(self, seconds: float) -> None:
        """Let time pass."""
        if self.playing and self.hover is None:
            self.place = (self.place + seconds * self.cells_per_second) % self.count

    def toggle(self) -> None:
        """Play or pause."""
        self.playing, self.pinned = not self.playing, False

    def seek(self, index: int) -> None:
        """Pause on a cell; past either end it wraps round."""
        self.place, self.playing, self.pinned = float(index % self.count), False, False
        self.hover = None

    def pin(self, row: int, column: int) -> None:
        """Hold the window on a cell whatever the pointer does."""
        self.seek(row * self.columns + column)
        self.pinned = True
