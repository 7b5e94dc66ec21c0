"""Finds tasks of one stage that could race, from their kernels' declarations and their memory."""

from typing import Any, NamedTuple

from pyconv.engine.tasks import Buffer, Task, fields_of

MODES = {
    "In": "read",
    "Table": "read",
    "Out": "write",
    "InOut": "write",
    "Counters": "write",
    "Flag": "set",  # any number of tasks may set it, but none may read it meanwhile
}


class Access(NamedTuple):
    """An argument's bytes: addresses, or for a buffer its place in the arena."""

    in_arena: bool
    start: int
    end: int
    mode: str
    task: Task
    name: str
    value: Any

    def __str__(self):
        return f"{self.task.kernel} ({self.task.step}) {self.mode}s {self.name}"

    @property
    def per_image(self):
        return self.in_arena and self.value.batched and not self.value.partial


def accesses(program, task):
    """All but those to a thread's own area."""
    for kind, name in fields_of(task.kernel):
        value = task.arguments[name]
        if isinstance(value, Buffer):
            local, offset = program.placement.places[value]
            if not local:
                end = offset + value.stride(program.batch) * value.parts
                yield Access(True, 4 * offset, 4 * end, MODES[kind], task, name, value)
        elif kind in MODES and value is not None:
            start = value.ctypes.data
            yield Access(False, start, start + value.nbytes, MODES[kind], task, name, value)


def _overlapping(found):
    reaching = []
    for access in sorted(found, key=lambda access: access[:2]):
        reaching = [other for other in reaching if (other.in_arena, other.end) > access[:2]]
        yield from ((other, access) for other in reaching)
        reaching.append(access)


def _stay_in_one_job(stage, first, second):
    """Whether each float that two accesses share is touched by one job alone."""
    if not (first.per_image and second.per_image):
        return False
    if (first.start, first.value.size) != (second.start, second.value.size):
        return False
    if first.task is second.task:
        return first.task.pointwise
    if stage.cut is None or stage.cut.blocks > 1:
        return False
    # Every task writes only its own band, but only a pointwise one reads only that.
    return stage.cut.bands == 1 or (
        first.task.rows == second.task.rows
        and all(access.mode == "write" or access.task.pointwise for access in (first, second))
    )


def races(program):
    """Describes each conflict within a stage."""
    for number, stage in enumerate(program.stages):
        found = [access for task in stage.calls for access in accesses(program, task)]
        for first, second in _overlapping(found):
            harmless = first.mode == second.mode != "write"
            if not harmless and not _stay_in_one_job(stage, first, second):
                yield f"stage {number}: {first} while {second}"
        if stage.cut and stage.cut.groups * stage.cut.bands > 1:
            for access in found:
                divided = access.in_arena and (access.value.batched or access.value.partial)
                if access.mode == "write" and not divided:
                    yield f"stage {number}: every slice of {access}"
        if stage.cut and stage.cut.bands > 1:
            for task in (task for task in stage.tasks if not task.pointwise):
                for x in task.reads():
                    if isinstance(x, Buffer) and x.batched and program.placement.places[x].local:
                        yield f"stage {number}: {task.kernel} reads rows that another thread holds"
