"""Places buffers, so that those that are never alive together share memory."""

from bisect import insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from .schedule import Stage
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


def _pack(blocks: Sequence[_Block]) -> int:
    """Gives each block, in order of birth, the lowest free offset; returns the total size."""
    alive: list[_Block] = []
    total = 0
    for block in blocks:
        alive = [other for other in alive if other.last >= block.first]
        for other in alive:
            if block.offset + block.size <= other.offset:
                break
            block.offset = other.offset + other.size
        insort(alive, block, key=lambda other: other.offset)
        total = max(total, block.offset + block.size)
    return total


def place(stages: Sequence[Stage], batch: int) -> Placement:
    """Finds a place for every buffer of the stages.

    A buffer that one chain of tasks both writes and reads is local: it holds only the chunk of
    images in flight, so it stays in the thread's cache. Its life is counted in tasks. A setup's
    result is local too, and lives to the end of its stage. The others
    live for whole stages, since threads pass through a stage's tasks at different times.
    """
    uses: dict[Buffer, list[tuple[int, int]]] = defaultdict(list)
    tasks = [(number, task) for number, stage in enumerate(stages) for task in stage.calls]
    for index, (number, task) in enumerate(tasks):
        for buffer in task.buffers():
            uses[buffer].append((number, index))
    ends = list(accumulate(len(stage.calls) for stage in stages))
    chunks = [stage.chunk(batch) for stage in stages]

    blocks: dict[Buffer, _Block] = {}
    for buffer, ((first_stage, first_task), *_) in uses.items():
        last_stage, last_task = uses[buffer][-1]
        stage, (_, writer) = stages[first_stage], tasks[first_task]
        passing = buffer.batched and not buffer.partial and not buffer.kept
        if any(writer is task.setup for task in stage.tasks):
            block = _Block(True, buffer.stride(1), first_task, ends[first_stage] - 1)
        elif passing and first_stage == last_stage and stage.chains_images:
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
