"""Collects the tasks that steps emit for one plan."""

from collections.abc import Callable, Hashable, MutableMapping, Sequence
from typing import Any

from .options import Options
from .shapes import Plane
from .state import TrainingState
from .storage import LINE, Derived, Floats, Weight
from .tasks import Buffer, Task

Operand = Buffer | Floats


class Builder:
    """Tasks go to three lists, which run in this order: passes, reducing, updating."""

    def __init__(
        self,
        batch: int,
        options: Options,
        cache: MutableMapping[Hashable, Derived],
        state: TrainingState | None = None,
    ) -> None:
        self.batch, self.options, self.lanes, self.state = batch, options, options.lanes, state
        self.passes: list[Task] = []
        self.reducing: list[Task] = []
        self.updating: list[Task] = []
        self.derived: list[Derived] = []
        self.step = self.phase = ""  # what the profile files new tasks under
        self._cache = cache

    def add(self, task: Task, to: list[Task] | None = None) -> None:
        """Appends a task to the passes, or to another of the lists."""
        for each in filter(None, (task, task.setup)):
            each.step, each.phase = self.step, self.phase
        (self.passes if to is None else to).append(task)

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
        return self.state is not None and weight in self.state.measurement

    def partial_gradient(self, weight: Weight) -> Buffer:
        """A buffer for the slices' shares of a weight's gradient, which are then added up."""
        parts = Buffer(weight.value.size, batched=False, partial=True)
        self.reduce_partials(parts, self._measurement(weight), self.reducing)
        return parts

    def whole_measurement(self, weight: Weight) -> Floats:
        """The array to write a weight's finished gradient or batch statistic to."""
        self.reduce_partials(None, self._measurement(weight), self.reducing)
        return self._measurement(weight)

    def _measurement(self, weight: Weight) -> Floats:
        assert self.state is not None
        return self.state.measurement[weight]

    def reduce_partials(
        self, parts: Buffer | None, total: Operand, to: list[Task] | None = None
    ) -> None:
        """Adds up partial sums, if any, and notes a fault if the total is not finite."""
        arguments = {
            "parts": parts,
            "sum": total,
            "fault": self.state.fault if self.state else None,
            "size": total.size,
            **(self.parts_of(parts) if parts else {"count": 0, "stride": 0}),
        }
        cycles = total.size * (2 if parts else 0.25)
        task = Task("reduce_partials", arguments, cycles, channels=total.size, channel_grain=LINE)
        self.add(task, to)

    def parts_of(self, parts: Buffer) -> dict[str, Any]:
        """The arguments that tell a kernel where the copies of a partial buffer lie."""
        return {"count": lambda: parts.parts, "stride": parts.stride(self.batch)}
