"""Cuts tasks into slices, and chains them into stages.

Slices follow from the shapes and the machine, never from the number of threads. Partial sums
belong to slices, so results are the same, bit for bit, on any number of threads.

Take a convolution and a BatchNorm in training, on 32 small images and two processors:

    stage  cut     tasks
    0      Cut(4)  read_source, conv_forward, batch_norm_measure
    1      None    finalize_stats
    2      Cut(4)  scale_forward, ...

Stage 0 has four jobs. Each takes eight images through all three tasks, and writes its own copy of
the moments. `finalize_stats` reads all four copies, so it starts a stage, and every slice of
`scale_forward` needs its result. A batch of one large image would be cut into bands of rows, as
Cut(1, 4). A convolution reads its neighbours' rows, so it would then start a stage too.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

from .options import Split
from .shapes import ceil_div
from .tasks import Buffer, Task
from .threads import MAX_USEFUL_THREADS

_MIN_SLICE_CYCLES = 8_000  # below this, handing a slice to another core costs more than it saves
_CYCLES_PER_PARTIAL_FLOAT = 3
MIN_CHAINED_BATCH = 4  # a smaller batch is cut into bands of rows too
_MAX_BAND_FLOATS = 1 << 22  # larger images are always cut into bands, to bound scratch memory
_CACHED_FLOATS = 1 << 16  # what a chunk of images may keep in the L2 cache, beside the weights
_ALL = (0, 1 << 62)


class Cut(NamedTuple):
    """Into how many groups of images, bands of rows and blocks of channels."""

    groups: int
    bands: int = 1
    blocks: int = 1


class Job(NamedTuple):
    """A range of tasks on one slice, as the runner takes it."""

    setup: int
    first: int
    last: int
    image_begin: int
    image_end: int
    chunk: int
    band: int
    rows: tuple[int, int]
    channels: tuple[int, int]
    part: int


def _shares(total: int, count: int, grain: int = 1) -> list[tuple[int, int]]:
    units = ceil_div(total, grain)
    return list(pairwise(min(total, units * index // count * grain) for index in range(count + 1)))


def _slice_count(processors: int) -> int:
    """About two for each processor: every slice costs a copy of the partial sums."""
    return min(MAX_USEFUL_THREADS, max(4, 1 << processors.bit_length()))


def _worthwhile_slices(task: Task, slices: int) -> int:
    """A power of two, so that it divides evenly among the usual numbers of cores."""
    return min(slices, 1 << max(0, int(task.cycles // _MIN_SLICE_CYCLES).bit_length() - 1))


def _max_blocks(task: Task) -> int:
    return ceil_div(task.channels, task.channel_grain)


def _block_count(task: Task, slices: int) -> int:
    return min(_max_blocks(task), _worthwhile_slices(task, slices))


def _cut(task: Task, rows: int, batch: int, slices: int, split: Split | None) -> Cut:
    if split == "none":
        return Cut(1)
    max_bands = ceil_div(rows, task.row_grain)
    if split == "rows" and max_bands > 1:
        return Cut(batch, min(3, max_bands))
    if split:
        return Cut(min(batch, 3), 1, min(3, _max_blocks(task)) if split == "channels" else 1)
    largest = max((buffer.size for buffer in task.buffers() if buffer.batched), default=0)
    min_bands = min(max_bands, ceil_div(largest, _MAX_BAND_FLOATS))
    # Heavy weights want many pixels in each slice, so channels make up the number of slices.
    spatial, blocks = slices, 1
    while spatial > max(1, task.max_slices) and 2 * blocks <= _max_blocks(task):
        spatial, blocks = spatial // 2, blocks * 2
    if batch >= max(MIN_CHAINED_BATCH, slices // 2) and min_bands <= 1:
        return Cut(min(batch, spatial), 1, blocks)
    blocks = min(blocks, _worthwhile_slices(task, slices))
    spatial = min(spatial, _worthwhile_slices(task, slices) // blocks)
    bands = min(max_bands, max(min_bands, ceil_div(spatial, batch)))
    if bands == 1:
        return Cut(min(batch, spatial) if blocks > 1 else batch, 1, blocks)
    return Cut(batch, bands - bands % 2 if bands > max(2, min_bands) else bands, blocks)


@dataclass
class Stage:
    """Tasks with no barrier between them.

    With a `cut`, each slice passes through all of them in turn. Without one they are independent,
    each needs the whole batch, and each is cut into blocks of its own.
    """

    cut: Cut | None
    slices: int  # how many suit the machine
    tasks: list[Task] = field(default_factory=list)
    written: set[int] = field(default_factory=set)

    def add(self, task: Task) -> None:
        """Appends a task, and notes what it writes."""
        self.tasks.append(task)
        self.written.update(map(id, task.writes()))

    def admits(self, task: Task, cut: Cut | None) -> bool:
        """Whether every slice of the task would find its inputs complete."""
        inputs = [value for value in task.reads() if id(value) in self.written]
        if self.cut is None or cut is None:
            return self.cut == cut and not inputs
        if not all(isinstance(value, Buffer) and not value.partial for value in inputs):
            return False
        if self.cut.blocks > 1:
            return False
        if self.cut.bands == 1:
            return self.cut == cut
        same_rows = task.rows == self.tasks[0].rows
        return same_rows and (task.pointwise or (self.cut == cut and not inputs))

    @property
    def calls(self) -> list[Task]:
        """The tasks, after their setups."""
        return [task.setup for task in self.tasks if task.setup] + self.tasks

    @property
    def chains_images(self) -> bool:
        """Whether each slice is some whole images, from the first task to the last."""
        return self.cut is not None and self.cut.bands == self.cut.blocks == 1

    def refine(self, batch: int) -> None:
        """Cuts finer where partial sums are cheap, so that threads finish closer together."""
        partial = sum(
            {b: b.size for task in self.tasks for b in task.buffers() if b.partial}.values()
        )
        cycles = sum(task.cycles for task in self.tasks)
        min_chunk = math.ceil(self.min_images)
        while self.cut and self.chains_images:
            groups = 2 * self.cut.groups
            overhead = groups * (_CYCLES_PER_PARTIAL_FLOAT * partial + _MIN_SLICE_CYCLES / 4)
            if groups > min(4 * self.slices, batch // min_chunk) or overhead > cycles / 100:
                break
            self.cut = Cut(groups)

    def chunk(self, batch: int) -> int:
        """How many images pass through the tasks together."""
        if self.cut is None:
            return batch
        group = ceil_div(batch, self.cut.groups)
        if not self.chains_images:
            return group
        fitting, min_chunk = max(1, int(self.cached_images)), math.ceil(self.min_images)
        return ceil_div(group, max(1, min(group // min_chunk, ceil_div(group, fitting))))

    def band(self, batch: int) -> int | None:
        """How many rows pass together, if not all.

        That is a job's own, or else as many as fit in the cache if no task needs more at once.
        """
        lead = self.tasks[0]
        rows = lead.rows or 1
        if self.cut and self.cut.bands > 1:
            return max(end - begin for begin, end in _shares(rows, self.cut.bands, lead.row_grain))
        if not self.chains_images or self.chunk(batch) > 1:
            return None
        if not all(task.pointwise and task.rows == rows for task in self.tasks):
            return None
        bands = min(rows, int(1 / max(self.cached_images, self.min_images)))
        return ceil_div(rows, bands) if bands > 1 else None

    def in_flight(self, batch: int) -> Fraction:
        """How many images pass through the tasks together. It may be a part of one."""
        band = self.band(batch)
        return Fraction(band, self.tasks[0].rows) if band else Fraction(self.chunk(batch))

    @cached_property
    def cached_images(self) -> float:
        """How many fit in the cache."""
        touched = {buffer for task in self.tasks for buffer in task.buffers() if buffer.batched}
        return _CACHED_FLOATS / max(1, sum(buffer.size for buffer in touched))

    @cached_property
    def min_images(self) -> float:
        """The most that a task wants at a time, of those that would cost much without."""
        cycles = sum(task.cycles for task in self.tasks)
        wanted = (t.min_images for t in self.tasks if t.cycles * max(1, t.min_images) > cycles / 20)
        return max([*wanted, 1e-6])

    def jobs(self, first: int, batch: int) -> Iterator[Job]:
        """The slices, given the number of the stage's first call."""
        if self.cut is None:
            placed = []
            for index, task in enumerate(self.tasks, first):
                blocks = _block_count(task, self.slices)
                for part, block in enumerate(_shares(task.channels, blocks, task.channel_grain)):
                    job = Job(index, index, index + 1, 0, batch, batch, _ALL[1], _ALL, block, part)
                    placed.append(((part + 0.5) / blocks, job))
            # In this order a thread meets the same part of a weight in every stage.
            yield from (job for _, job in sorted(placed))
            return
        lead, (groups, bands, blocks) = self.tasks[0], self.cut
        rows = _shares(lead.rows or 1, bands, lead.row_grain) if bands > 1 else [_ALL]
        channels = _shares(lead.channels, blocks, lead.channel_grain) if blocks > 1 else [_ALL]
        last, chunk = first + len(self.calls), self.chunk(batch)
        if (band := self.band(batch)) and bands == 1:
            rows = [(0, lead.rows or 1)]
        for block in channels:
            for part, (images, own_rows) in enumerate(product(_shares(batch, groups), rows)):
                calls = first, last - len(self.tasks), last
                yield Job(*calls, *images, chunk, band or _ALL[1], own_rows, block, part)


def schedule(
    tasks: Sequence[Task], batch: int, processors: int, split: Split | None
) -> list[Stage]:
    """Groups tasks, in their order, into as few stages as their inputs allow."""
    slices = _slice_count(processors)
    stages: list[Stage] = []
    cuts = [_cut(task, task.rows, batch, slices, split) if task.rows else None for task in tasks]
    for index in reversed(range(len(tasks) - 1)):
        # Alone, a cheap task would draw all the rows into one core's cache, just before they part.
        own, later = cuts[index : index + 2]
        leads = all(t.pointwise and t.rows == tasks[index].rows for t in tasks[index : index + 2])
        if leads and own and later and later.blocks == own.blocks == 1 and later.bands > own.bands:
            cuts[index] = later
    for task, cut in zip(tasks, cuts, strict=True):
        if not stages or not stages[-1].admits(task, cut):
            stages.append(Stage(cut, slices))
        stages[-1].add(task)
    for stage in stages:
        if not split:
            stage.refine(batch)
        for task in stage.tasks:
            for output in task.writes():
                if isinstance(output, Buffer) and output.partial:
                    cut = stage.cut
                    output.parts = cut.groups * cut.bands if cut else _block_count(task, slices)
    return stages
