"""Places buffers, so that those that are never alive together share memory.

In order of birth, each buffer takes the lowest free offset. Take four buffers in four stages:

    buffer  floats  stages  offset
    a       320     0-1     0
    b       160     1-2     320     a is still alive
    c       160     2-3     0       a has died, and left a gap of 320
    d       320     3       160     the rest of that gap, joined with b's

The arena needs 480 floats in place of 960. Each thread's own area is packed in the same way, with
lives counted in tasks.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import accumulate
from typing import NamedTuple

from .schedule import Stage
from .storage import LINE
from .tasks import Buffer


class Place(NamedTuple):
    """Where a buffer lies: in the arena or, if `local`, in each thread's own area."""

    local: bool
    offset: int


class Placement(NamedTuple):
    """Every buffer's place, and the floats that the arena and each thread's area need."""

    places: dict[Buffer, Place]
    arena: int
    local: int


@dataclass(eq=False)
class _Block:
    local: bool
    size: int
    first: int
    last: int
    offset: int = 0


class _Gaps:
    """The free parts of a range. Each operation takes time logarithmic in the range's length."""

    def __init__(self, length: int) -> None:
        # A sparse binary tree over the offsets. Node n has the children 2n and 2n + 1, and holds
        # the length of the longest gap that starts below it.
        self._first_leaf = 1 << length.bit_length()
        self._longest: dict[int, int] = {}
        self._start_by_end: dict[int, int] = {}
        self.release(0, length)

    def take(self, length: int) -> int:
        """Takes the start of the first gap that is long enough, and returns its offset."""
        node = 1
        while node < self._first_leaf:
            node = 2 * node + (self._longest.get(2 * node, 0) < length)
        start = node - self._first_leaf
        end = start + self._longest[node]
        if start + length < end:
            self._start_by_end[end] = start + length
            self._set(start + length, end - start - length)
        else:
            del self._start_by_end[end]
        self._set(start, 0)
        return start

    def release(self, start: int, length: int) -> None:
        """Frees a part, and joins it with the gaps on either side."""
        end = start + length
        start = self._start_by_end.pop(start, start)
        following = self._longest.get(self._first_leaf + end, 0)
        self._start_by_end[end + following] = start
        self._set(start, end + following - start)
        self._set(end, 0)

    def _set(self, start: int, length: int) -> None:
        node, longest = self._first_leaf + start, self._longest
        while node and longest.get(node, 0) != length:
            longest[node] = length
            length = max(length, longest.get(node ^ 1, 0))
            node //= 2


def _pack(blocks: Sequence[_Block]) -> int:
    """Gives each block, in order of birth, the lowest free offset; returns the total size."""
    gaps = _Gaps(sum(block.size for block in blocks) // LINE)  # sizes are whole cache lines
    alive: list[tuple[int, int, int]] = []  # a heap of (last use, first line, lines)
    for block in blocks:
        while alive and alive[0][0] < block.first:
            gaps.release(*heappop(alive)[1:])
        lines = block.size // LINE
        start = gaps.take(lines)
        block.offset = start * LINE
        heappush(alive, (block.last, start, lines))
    return max((block.offset + block.size for block in blocks), default=0)


def place(stages: Sequence[Stage], batch: int) -> Placement:
    """Finds a place for every buffer of the stages.

    A buffer that one chain of tasks both writes and reads is local: it holds only the images
    or rows in flight, so it stays in the thread's cache. Its life is counted in tasks. A setup's
    result is local too, and lives to the end of its stage. The others live for whole stages, since
    threads pass through a stage's tasks at different times.
    """
    uses: dict[Buffer, list[tuple[int, int]]] = defaultdict(list)
    tasks = [(number, task) for number, stage in enumerate(stages) for task in stage.calls]
    for index, (number, task) in enumerate(tasks):
        for buffer in task.buffers():
            uses[buffer].append((number, index))
    ends = list(accumulate(len(stage.calls) for stage in stages))
    setups = {task.setup for _, task in tasks}
    chunks = [stage.in_flight(batch) for stage in stages]

    blocks: dict[Buffer, _Block] = {}
    for buffer, ((first_stage, first_task), *_) in uses.items():
        last_stage, last_task = uses[buffer][-1]
        stage, (_, writer) = stages[first_stage], tasks[first_task]
        passing = buffer.batched and not buffer.partial and not buffer.kept
        if writer in setups:
            block = _Block(True, buffer.stride(1), first_task, ends[first_stage] - 1)
        elif passing and first_stage == last_stage and stage.cut and stage.cut.blocks == 1:
            block = _Block(True, buffer.stride(chunks[first_stage]), first_task, last_task)
        else:
            end = len(stages) if buffer.kept else last_stage
            block = _Block(False, buffer.stride(batch) * buffer.parts, first_stage, end)
        if writer.in_place and writer.in_place[1] is buffer:
            source = writer.in_place[0]
            # In bands, an earlier task of the stage may still be reading a neighbour's rows.
            safe = stage.chains_images or uses[source][0][0] == first_stage
            free = uses[source][-1][1] == first_task and not source.kept
            if free and (safe or writer is stage.tasks[0]) and blocks[source].local == block.local:
                blocks[source].last = block.last
                block = blocks[source]
        blocks[buffer] = block

    distinct = list(dict.fromkeys(blocks.values()))
    arena = _pack([block for block in distinct if not block.local])
    local = _pack([block for block in distinct if block.local])
    places = {buffer: Place(block.local, block.offset) for buffer, block in blocks.items()}
    return Placement(places, arena, local)
