"""The interface of a step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from numpy.typing import ArrayLike

from ...support.validation import Pair
from ..builder import Builder
from ..coefficients import Coefficients
from ..onnx_graph import OnnxGraph
from ..shapes import Plane
from ..storage import Floats, Weight
from ..tasks import Buffer

_RECOMPUTED_FLOATS = 1 << 18
_births = count()

Gradients = Sequence[Buffer | None]
TapOperation = Literal["sum", "max", "average", "copy"]


@dataclass(frozen=True)
class Taps:
    """One output value reads `x[rows, columns, channels]`; a position outside x is padding.

    Several inputs lie side by side in x, as channels.
    """

    operation: TapOperation
    rows: ArrayLike
    columns: ArrayLike
    channels: ArrayLike
    weights: ArrayLike = 1.0  # broadcast to (rows, columns, channels)
    bias: float = 0.0


TapRule = Callable[[int, int, int], Taps]  # of the output's row, column and channel
ValuesOf = Callable[["Step"], Floats]  # a layer's input on one image, as (height, width, channels)


def copied(row: int, column: int, channel: int) -> Taps:
    """The taps of a value that is one input value."""
    return Taps("copy", [row], [column], [channel])


class Step:
    """One operation of a lowered graph, made anew for each plan.

    The planner calls `forward` and stores the result in `y`, so a step finds its inputs' values
    in their `y`. It sets `wants_gradient` on every step that leads back to something that trains.
    `reach`, `taps` and `to_onnx` describe the step as it was made, before any fusion.
    """

    y: Buffer

    def __init__(self, inputs: Sequence["Step"], plane: Plane, *weights: Weight | None) -> None:
        self.inputs, self.plane, self.weights = list(inputs), plane, weights
        self.birth = next(_births)  # inputs are always older
        self.names: list[str] = []  # of the layers that it computes
        self.wants_gradient = False
        self.only_reader = False  # of its one input, as fusion finds
        self.exact_ties = False  # equal inputs must give equal outputs, to the bit
        self._again: Buffer | None = None

    @property
    def x(self) -> Buffer:
        """The first input's values."""
        return self.inputs[0].y

    def forward(self, builder: Builder) -> Buffer:
        """Emits the tasks that compute this step, and returns their result."""
        raise NotImplementedError

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        """Emits the tasks for the weights' gradients, and returns those of the inputs."""
        raise NotImplementedError

    def recompute(self, builder: Builder) -> Buffer:
        """This step's result for a later step's backward pass: kept or, if large, made again."""
        large = builder.batch * self.plane.size >= _RECOMPUTED_FLOATS
        if self._again is None and large and self.wants_gradient:
            self._again = self.repeat(builder)
        return self._again or self.y

    def repeat(self, builder: Builder) -> Buffer | None:
        """Emits the result again, if that costs less than a trip to memory."""
        return None

    def absorb(self, follower: "Step", builder: Builder) -> bool:
        """Takes over the work of the only step that reads this one, if it can."""
        return False

    def as_scaling(self, builder: Builder) -> Coefficients | None:
        """Its coefficients, if all that it does in this plan is to scale and shift each channel."""
        return None

    def reach(self, axis: int, span: Pair) -> Pair:
        """The first and last input row (axis 0) or column that a span of the output reads.

        Either span may pass the border.
        """
        raise self._lacks("reach", "its receptive field is unknown")

    def reach_in(self, x: "Step", axis: int, span: Pair) -> Pair:
        """As `reach`, for one of the inputs."""
        return self.reach(axis, span)

    def taps(self, values_of: ValuesOf) -> TapRule:
        """Which inputs each output reads, and with what weights. The rule keeps its own copies."""
        raise self._lacks("taps", "its arithmetic cannot be shown")

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        """Adds the ONNX operations of this step, and returns their result."""
        raise self._lacks("to_onnx", "it has no form in ONNX")

    def _lacks(self, method: str, consequence: str) -> NotImplementedError:
        return NotImplementedError(
            f"Layer {' + '.join(self.names)} uses the step {type(self).__name__}, which has no "
            f"{method} method, so {consequence}. Give the step that method."
        )


class Pointwise(Step):
    """A step that works within each pixel."""

    def reach(self, axis: int, span: Pair) -> Pair:
        return span


def ancestors(ends: Iterable[Step]) -> list[Step]:
    """These steps and all that they depend on, in an order that they can run in."""
    found, pending = set(), list(ends)
    while pending:
        step = pending.pop()
        if step not in found:
            found.add(step)
            pending += step.inputs
    return sorted(found, key=lambda step: step.birth)
