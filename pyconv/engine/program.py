"""Assembles tasks into a native program, and holds the memory that programs run in."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .extension import core
from .memory import Placement, place
from .options import Options
from .schedule import Stage, schedule
from .storage import Floats, allocate
from .tasks import Buffer, Task, fields_of
from .threads import thread_count

_POINTERS = ("In", "Out", "InOut", "Flag", "Counters", "Table")
_ARENA, _THREAD = range(2)  # Binding::Space
_MIN_PARALLEL_CYCLES = 60_000  # waking the other threads costs about as much as this saves


def _slot(value: float) -> int:
    """An argument's 64 bits."""
    return int(
        struct.unpack("q", struct.pack("d", value))[0] if isinstance(value, float) else value
    )


class _Memory(NamedTuple):
    arena: Floats
    threads: Floats
    native: core.Workspace


class Workspace:
    """One arena and the threads' areas, grown to fit the largest program so far."""

    def __init__(self) -> None:
        self._hold(allocate(1), allocate(1))

    def _hold(self, arena: Floats, threads: Floats) -> None:
        # One assignment, so that kernels and readers agree on the arena after any exception.
        self._memory = _Memory(arena, threads, core.Workspace(arena, threads))

    @property
    def arena(self) -> Floats:
        """The memory that all threads share."""
        return self._memory.arena

    @property
    def thread_areas(self) -> Floats:
        """Each thread's own memory, one after another."""
        return self._memory.threads

    def fit(self, arena_floats: int, thread_floats: int) -> core.Workspace:
        """The native workspace, with at least that many floats of each kind."""
        arena, threads, native = self._memory
        if arena_floats <= len(arena) and thread_floats <= len(threads):
            return native
        self._hold(
            arena if arena_floats <= len(arena) else allocate(arena_floats),
            threads if thread_floats <= len(threads) else allocate(thread_floats),
        )
        return self._memory.native


class Program:
    """Segments of tasks, with a barrier between them, as one native program."""

    def __init__(
        self,
        segments: Sequence[Sequence[Task]],
        batch: int,
        options: Options,
        source_sizes: Sequence[int] = (0, 0),
    ) -> None:
        self.batch = batch
        self._instruction_set, self._source_sizes = options.instruction_set, source_sizes
        cycles = sum(task.cycles for segment in segments for task in segment)
        self._parallel = cycles >= _MIN_PARALLEL_CYCLES or options.split is not None
        split = options.split if self._parallel else "none"
        self.segment_starts = [0]
        self.stages: list[Stage] = []
        for segment in segments:
            self.stages += schedule(segment, batch, options.processors, split)
            self.segment_starts.append(len(self.stages))
        self.tasks = [task for stage in self.stages for task in stage.calls]  # these own the arrays
        self.assemble(place(self.stages, batch))

    def assemble(self, placement: Placement) -> None:
        """Makes the native program, with the buffers in those places."""
        self.placement, (_, arena, local) = placement, placement
        self._native = core.Program(
            self._instruction_set, self.batch, self._source_sizes, arena, local
        )
        for stage in self.stages:
            rows = stage.tasks[0].rows if stage.band(self.batch) else None
            for task in stage.calls:
                self._add_call(task, rows)
        allocate(arena)  # fails now, and not after listing the jobs of an impossible size
        first = 0
        for stage in self.stages:
            self._native.add_stage(stage.jobs(first, self.batch), stage.chains_images)
            first += len(stage.calls)
        self.thread_floats = self._native.thread_floats

    def _add_call(self, task: Task, rows: int | None) -> None:
        """`rows` is the images' height, if a local buffer holds only the band in flight."""
        slots: list[int] = []
        bindings = []
        for kind, name in fields_of(task.kernel):
            value = task.arguments[name]
            if isinstance(value, Buffer):
                local, offset = self.placement.places[value]
                per_image = value.size if value.batched and not local else 0
                per_row = -value.size // rows if value.batched and local and rows else 0
                per_part = value.stride(self.batch) if value.partial and kind == "Out" else 0
                bindings.append(
                    (len(slots), _THREAD if local else _ARENA, offset, per_image, per_row, per_part)
                )
                slots.append(0)
            elif kind in _POINTERS:
                slots.append(0 if value is None else value.ctypes.data)
            elif kind == "Real":
                slots.append(_slot(float(value)))
            elif kind == "Index":
                slots.append(int(value() if callable(value) else value))
            else:
                slots += map(_slot, value)
        self._native.add_call(task.kernel, slots, bindings)

    def run(
        self, workspace: Workspace, *arguments: Any, begin: int = 0, end: int = -1, **named: Any
    ) -> None:
        """Runs segments [begin, end), or all. The rest goes to the native `run`."""
        threads = self.threads()
        native = workspace.fit(self.placement.arena, threads * self.thread_floats)
        starts = self.segment_starts
        self._native.run(native, starts[begin], starts[end], threads, *arguments, **named)

    def threads(self) -> int:
        """How many threads a run would use now."""
        return thread_count() if self._parallel else 1

    def read(self, workspace: Workspace, buffer: Buffer) -> Floats:
        """A view of a kept buffer, valid until the workspace's next run."""
        offset = self.placement.places[buffer].offset
        return workspace.arena[offset : offset + self.batch * buffer.size]


SOURCE_TYPES = frozenset(map(np.dtype, ("uint8", "uint16", "int32", "int64", "float32", "float64")))


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself if kernels can read it where it lies, and otherwise a copy that they can."""
    if array.dtype in SOURCE_TYPES and array.flags.c_contiguous and array.flags.aligned:
        return array
    native = np.dtype(np.uint8) if array.dtype == np.bool_ else array.dtype.newbyteorder("=")
    return np.array(array, native.name if native in SOURCE_TYPES else np.float32, order="C")
