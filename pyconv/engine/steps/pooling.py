"""Max pooling and its inverse."""

from ..builder import Builder
from ..convolver import pool_geometry, spread_pooled
from ..shapes import Geometry, ceil_div
from ..tasks import Buffer, Task
from .base import Gradients, Step


def _add_scan(
    builder: Builder, kernel: str, g: Geometry, x: Buffer, winners: Buffer | None
) -> Buffer:
    y = Buffer(g.output.size)
    vectors = g.output.pixels * g.kernel_h * g.kernel_w * ceil_div(g.in_c, builder.lanes)
    arguments = {"x": x, "y": y, "winners": winners, "geometry": g}
    builder.add(Task(kernel, arguments, 3 * builder.batch * vectors, g.out_h))
    return y


class MaxPool(Step):
    """The largest value of each window."""

    def __init__(self, x: Step, geometry: Geometry) -> None:
        super().__init__([x], geometry.output)
        self.geometry = geometry
        self.winners = Buffer(self.plane.size)
        self.is_unpooled = False  # then ties matter, and the pool must run exactly as written

    def forward(self, builder: Builder) -> Buffer:
        winners = self.winners if self.wants_gradient or self.is_unpooled else None
        return _add_scan(builder, "max_pool_forward", self.geometry, self.x, winners)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [spread_pooled(builder, self.geometry, dy, self.winners)]


def is_plain_pool(step: Step) -> bool:
    """Whether it is the 2×2 max pool that kernels can apply as they store their results."""
    if not isinstance(step, MaxPool) or step.is_unpooled:
        return False
    return step.geometry == pool_geometry(Geometry(*step.geometry.input, *step.geometry.input))


class Unpool(Step):
    """Puts each value where the same window of `pool` found its largest."""

    def __init__(self, x: Step, pool: MaxPool) -> None:
        super().__init__([x], pool.geometry.input)
        self.pool = pool
        pool.is_unpooled = pool.exact_ties = True

    def forward(self, builder: Builder) -> Buffer:
        return spread_pooled(builder, self.pool.geometry, self.x, self.pool.winners)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [_add_scan(builder, "pick_winners", self.pool.geometry, dy, self.pool.winners)]
