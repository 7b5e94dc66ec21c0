"""The step that brings a batch in from the caller's arrays."""

from ..builder import Builder
from ..coefficients import Coefficients
from ..shapes import Plane
from ..tasks import Buffer
from .base import Gradients, Step

IMAGES, TARGETS, WEIGHTS = range(3)


class Source(Step):
    """The batch's images, targets or sample weights, as floats."""

    def __init__(self, plane: Plane, source: int = IMAGES) -> None:
        super().__init__([], plane)
        self.source = source
        self.scaling: Coefficients | None = None

    def absorb(self, follower: Step, builder: Builder) -> bool:
        if self.scaling:
            return False
        self.scaling = follower.as_scaling(builder)
        return self.scaling is not None

    def forward(self, builder: Builder) -> Buffer:
        y, (_, width, channels) = Buffer(self.plane.size), self.plane
        rows = self.scaling.stored(builder, channels, width) if self.scaling else None
        builder.pointwise("read_source", self.plane, coefficients=rows, y=y, source=self.source)
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return []
