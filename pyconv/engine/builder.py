"""Collects the tasks that steps emit for one plan."""

from collections.abc import Callable, Hashable, MutableMapping, Sequence
from typing import Any, NamedTuple

from .options import Options
from .shapes import Plane
from .state import TrainingState
from .storage import LINE, Derived, Floats, Weight, zeros
from .tasks import Buffer, Task

Operand = Buffer | Floats


class Exchange(NamedTuple):
    """Before pass number `position`, each process's `local` goes to its row of every `gathered`."""

    position: int
    local: Floats
    gathered: Floats


class Builder:
    """Tasks go to four lists, which run in this order: preparing, passes, reducing, updating.

    With several `ranks`, the batch is this process's share of a larger one.
    """

    def __init__(
        self,
        batch: int,
        options: Options,
        cache: MutableMapping[Hashable, Derived],
        state: TrainingState | None = None,
        ranks: int = 1,
    ) -> None:
        self.batch, self.options, self.lanes, self.state = batch, options, options.lanes, state
        self.preparing: list[Task] = []
        self.passes: list[Task] = []
        self.reducing: list[Task] = []
        self.updating: list[Task] = []
        self.exchanges: list[Exchange] = []
        self.derived: list[Derived] = []
        self.updated: list[Weight] = []  # what the updating tasks change
        self.step = self.phase = ""  # what the profile files new tasks under
        self._cache, self._ranks = cache, ranks
        self._writers: dict[Buffer, Task] = {}
        self._with_gradient: set[Weight] = set()

    def add(self, task: Task, to: list[Task] | None = None) -> None:
        """Appends a task to the passes, or to another of the lists."""
        for each in filter(None, (task, task.setup)):
            each.step, each.phase = self.step, self.phase
        (self.passes if to is None else to).append(task)
        self._writers.update((y, task) for y in task.writes() if isinstance(y, Buffer))

    def made_by(self, kernel: str, buffer: Buffer) -> Task | None:
        """The task that writes a buffer, if it is that kernel and may be fused.

        A reader that does that task's work itself leaves it unread, and the planner drops it.
        """
        task = self._writers.get(buffer)
        return task if task and task.kernel == kernel and self.options.fusion else None

    def pointwise(
        self,
        kernel: str,
        plane: Plane,
        in_place: tuple[Buffer, Buffer] | None = None,
        cost: float = 3,
        **arguments: Any,
    ) -> None:
        """Adds a kernel that works within each pixel, at `cost` cycles a vector."""
        cycles = self.batch * plane.size * cost / self.lanes
        arguments["plane"] = plane
        self.add(Task(kernel, arguments, cycles, plane.height, pointwise=True, in_place=in_place))

    def derive(
        self, key: Hashable, size: int, sources: Sequence[Weight], fill: Callable[[Floats], None]
    ) -> Floats:
        """An array that `fill` computes from weights, shared by all plans that give this key."""
        derived = self._cache.get((key, *sources))
        if derived is None:
            derived = self._cache[key, *sources] = Derived(size, sources, fill)
        self.derived.append(derived)
        return derived.value

    def trains(self, weight: Weight | None) -> bool:
        """Whether this plan updates the weight."""
        return self.state is not None and weight in self.state.gradients

    def partial_gradient(self, weight: Weight) -> Buffer:
        """A buffer for the slices' shares of a weight's gradient, which are then added up."""
        return self.add_to_gradient(weight, Buffer(weight.size, batched=False, partial=True))

    def whole_gradient(self, weight: Weight) -> Operand:
        """Where to write a weight's finished gradient."""
        assert self.state is not None
        if weight in self._with_gradient:
            return self.add_to_gradient(weight, Buffer(weight.size, batched=False))
        self._with_gradient.add(weight)
        self.check_finite(self.state.gradients[weight])
        return self.state.gradients[weight]

    def add_to_gradient(self, weight: Weight, parts: Buffer) -> Buffer:
        """A layer that is called several times has a term of its gradient from each call."""
        assert self.state is not None
        total, later = self.state.gradients[weight], weight in self._with_gradient
        self.reduce_partials(self.parts_of(parts), total, self.reducing, accumulate=later)
        self._with_gradient.add(weight)
        return parts

    def check_finite(self, values: Operand) -> None:
        """Stops the update if any value is not finite."""
        nothing = {"parts": None, "count": 0, "stride": 0}
        self.reduce_partials(nothing, values, self.reducing, accumulate=True)

    def reduce_partials(
        self,
        parts: dict[str, Any],
        total: Operand,
        to: list[Task] | None = None,
        *,
        accumulate: bool = False,
    ) -> None:
        """Adds up what `parts_of` describes, and notes a fault if the total is not finite."""
        fault = self.state.fault if self.state else None
        arguments = parts | {
            "sum": total,
            "size": total.size,
            "accumulate": accumulate,
            "fault": fault,
        }
        cycles = total.size * (2 if parts["count"] else 0.25)
        self.add(
            Task("reduce_partials", arguments, cycles, channels=total.size, channel_grain=LINE), to
        )

    def parts_of_whole_batch(self, parts: Buffer, merge: str = "reduce_partials") -> dict[str, Any]:
        """As `parts_of`, over all processes. The kernel `merge` makes one part of each one's."""
        if self._ranks == 1:
            return self.parts_of(parts)
        stride = parts.stride(1)
        local, gathered = zeros(stride), zeros(self._ranks * stride)
        arguments = {"sum": local, "size": parts.size, "accumulate": False, "fault": None}
        self.add(
            Task(
                merge,
                self.parts_of(parts) | arguments,
                parts.size,
                channels=parts.size,
                channel_grain=parts.size,
            )
        )
        self.exchanges.append(Exchange(len(self.passes), local, gathered))
        return {"parts": gathered, "count": self._ranks, "stride": stride}

    def parts_of(self, parts: Buffer) -> dict[str, Any]:
        """The arguments that tell a kernel where the copies of a partial buffer lie."""
        return {"parts": parts, "count": lambda: parts.parts, "stride": parts.stride(self.batch)}
