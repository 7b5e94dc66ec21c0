"""The checking mode, which sees what AddressSanitizer cannot: the inside of a program's memory.

A program is first searched for races. Then each run happens twice, on memory full of NaN: once with
every buffer apart from the others and between guards, and once as planned. The guards must be
intact, and the two results the same to the bit.
"""

import copy
import ctypes
from weakref import WeakKeyDictionary

import numpy as np
from races import accesses, races

from pyconv.engine.memory import Place, Placement
from pyconv.engine.program import Program, Workspace
from pyconv.engine.tasks import Buffer

POISON = 0x7FA5A5A5  # a signalling NaN, so even adding zero to a guard changes its bits
GUARD = 64  # floats; a register tile is narrower
SCRATCH_GUARD = 1024  # a thread's area ends in at least this many unused floats

unchecked_run = Program.run
_checkers = WeakKeyDictionary()


def checked_run(program, workspace, *arguments, **named):
    """Stands in for `Program.run`."""
    if program not in _checkers:
        found = list(races(program))
        assert not found, "\n".join(["The plan has races:", *found])
        _checkers[program] = _Checker(program)
    _checkers[program].run(program, workspace, arguments, named)


def _bits(floats):
    return floats.view(np.uint32)


class _Layout:
    """Buffers one after another, with guards around each of their parts."""

    def __init__(self):
        self.size, self.guards, self.owners = GUARD, [np.arange(GUARD)], ["the start"] * GUARD

    def add(self, buffer, images, owner):
        offset, stride = self.size, buffer.stride(images)
        used = buffer.floats(images)
        for part in range(1, buffer.parts + 1):
            end = self.size + stride + GUARD * (part == buffer.parts)
            self.guards.append(np.arange(self.size + used, end))
            self.owners += [owner] * len(self.guards[-1])
            self.size = end
        return offset

    def check(self, floats):
        if len(self.guards) > 1:
            self.guards = [np.concatenate(self.guards)]
        broken = _bits(floats)[self.guards[0]] != POISON
        assert not broken.any(), (
            f"A kernel wrote to the guard after {self.owners[broken.argmax()]}."
        )


class _Checker:
    """A program's guarded copy. It keeps no reference to the program, so that both can be freed."""

    def __init__(self, program):
        self.arena, self.local = _Layout(), _Layout()
        self.inputs, self.results, places = [], {}, {}  # the caller fills `inputs` before a run
        for stage in program.stages:
            chunk = stage.in_flight(program.batch)
            for task in stage.calls:
                for name, buffer in task.arguments.items():
                    if not isinstance(buffer, Buffer) or buffer in places:
                        continue
                    owner = f"{name} of {task.kernel} ({task.step})"
                    local = program.placement.places[buffer].local
                    layout, images = (self.local, chunk) if local else (self.arena, program.batch)
                    places[buffer] = Place(local, layout.add(buffer, images, owner))
                    if buffer.kept:
                        self.results[buffer] = owner
                    if not any(buffer is output for output in task.writes()):
                        assert buffer.kept, f"Nothing has written {owner}."
                        self.inputs.append(buffer)
        self.outputs = {
            (access.start, access.end - access.start): str(access)
            for task in program.tasks
            for access in accesses(program, task)
            if not access.in_arena and access.mode != "read"
        }
        self.guarded, self.workspace = copy.copy(program), Workspace()
        self.guarded.assemble(Placement(places, self.arena.size, self.local.size))

    def run(self, program, workspace, arguments, named):
        both = (self.guarded, self.workspace), (program, workspace)
        threads = program.threads()
        for each, memory in both:
            memory.fit(each.placement.arena, threads * each.thread_floats)
        inputs = {buffer: program.read(workspace, buffer).copy() for buffer in self.inputs}
        for each, memory in both:
            _bits(memory.thread_areas).fill(POISON)
            if not named.get("begin"):  # A later segment reads what the earlier ones left.
                _bits(memory.arena).fill(POISON)
                for buffer, values in inputs.items():
                    each.read(memory, buffer)[:] = values

        before = [ctypes.string_at(*span) for span in self.outputs]
        unchecked_run(self.guarded, self.workspace, *arguments, **(named | {"seconds": None}))
        self._check_guards(threads)
        expected = self._outcome(self.guarded, self.workspace, named)
        for (address, size), values in zip(self.outputs, before, strict=True):
            ctypes.memmove(address, values, size)

        unchecked_run(program, workspace, *arguments, **named)
        outcome = self._outcome(program, workspace, named)
        for (what, ours), (_, theirs) in zip(outcome, expected, strict=True):
            same = ours == theirs
            assert same, f"The result differs when buffers share memory: {what}."

    def _check_guards(self, threads):
        self.arena.check(self.workspace.arena)
        floats = self.guarded.thread_floats
        for area in self.workspace.thread_areas[: threads * floats].reshape(threads, floats):
            self.local.check(area)
            intact = (_bits(area[-SCRATCH_GUARD:]) == POISON).all()
            assert intact, "A kernel wrote past its scratch memory."

    def _outcome(self, program, workspace, named):
        outcome = [(what, ctypes.string_at(*span)) for span, what in self.outputs.items()]
        if "end" not in named:  # Until its result is written, a place may serve other buffers.
            for buffer, what in self.results.items():
                outcome.append((what, program.read(workspace, buffer).tobytes()))
        return outcome
