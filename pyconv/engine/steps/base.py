"""The interface of a step."""

from collections.abc import Sequence
from itertools import count

from ..builder import Builder
from ..shapes import Plane
from ..storage import Weight
from ..tasks import Buffer

_births = count()

Gradients = Sequence[Buffer | None]


class Step:
    """A node of a lowered graph, made anew for each plan.

    The planner calls `forward` and stores the result in `y`, so a step finds its inputs' values
    in their `y`. It sets `wants_gradient` on every step that leads back to something that trains.
    """

    y: Buffer

    def __init__(self, inputs: Sequence["Step"], plane: Plane, *weights: Weight | None) -> None:
        self.inputs, self.plane, self.weights = list(inputs), plane, weights
        self.birth = next(_births)  # inputs are always older
        self.names: list[str] = []  # of the layers that it computes
        self.wants_gradient = False
        self.exact_ties = False  # equal inputs must give equal outputs, to the bit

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
        """This step's result again, for a later step's backward pass."""
        return self.y

    def absorb(self, follower: "Step", builder: Builder) -> bool:
        """Takes over the work of the only step that reads this one, if it can."""
        return False
