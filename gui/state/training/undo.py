"""The runs that edits, resets and forks have replaced."""

from typing import NamedTuple

from .design import ShapeMismatch
from .run import TrainingRun
from .snapshots import footprint

_MAX_COUNT = 16
_BUDGET = 512 << 20  # bytes


class UndoEntry(NamedTuple):
    """A run, and the edit of it that could not be built, if there was one."""

    run: TrainingRun
    mismatch: ShapeMismatch | None


class UndoStack:
    """A stack for undo. It keeps whole runs, so undoing restores the weights too."""

    def __init__(self) -> None:
        self.entries: list[UndoEntry] = []

    def push(self, run: TrainingRun, mismatch: ShapeMismatch | None) -> None:
        """Remember a run, and forget the oldest if memory is short."""
        self.entries.append(UndoEntry(run, mismatch))
        for older, _ in self.entries:
            if older is not run:
                older.snapshots.keep_first()
        while len(self.entries) > _MAX_COUNT or (len(self.entries) > 1 and self._bytes > _BUDGET):
            del self.entries[0]

    @property
    def _bytes(self) -> int:
        runs = {entry.run for entry in self.entries}
        return sum(2 * footprint(run.model) for run in runs)  # the model and its first snapshot
