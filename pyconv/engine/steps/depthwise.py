"""Depthwise convolution: each output channel reads one input channel."""

from typing import Any

from numpy.typing import ArrayLike

from ..activations import IDENTITY
from ..builder import Builder
from ..coefficients import Coefficients
from ..schedule import MIN_CHAINED_BATCH
from ..shapes import Plane, ceil_div
from ..storage import Floats, stored
from ..tasks import Buffer, Task
from .base import Gradients
from .linear import Filtering
from .multiply import multiply

_WIDENED_FLOATS = 1 << 15  # of each strip; two stay in the L2 cache
_SPARED_PRODUCTS = 12  # what writing and reading a vector costs, in multiply-adds


def _renamed(task: Task, **names: str) -> dict[str, Any]:
    return {ours: task.arguments[theirs] for ours, theirs in names.items()}


def _keeps(scaling: Task, plane: Plane) -> bool:
    """Whether a scaling takes and gives this plane, with no pool or change of shape."""
    return bool(scaling.arguments["input"] == plane == scaling.arguments["plane"])


class Depthwise(Filtering):
    """Where a channel has several filters, it is first repeated once for each."""

    @property
    def _repeats(self) -> int:
        return self.geometry.out_c // self.geometry.in_c

    def as_scaling(self, builder: Builder) -> Coefficients | None:
        g = self.geometry
        if not g.is_pointwise or g.in_c != g.out_c or builder.trains(self.kernel):
            return None
        kernel, bias = self.kernel, self.bias_values()

        def compute() -> tuple[ArrayLike, ArrayLike, ArrayLike]:
            return 0, kernel.value.ravel(), bias

        return Coefficients(kernel, list(filter(None, self.weights)), compute)

    def _times_ones(self, builder: Builder, values: Buffer, given: int, wanted: int) -> Buffer:
        """Repeats each of the input's values, or sums each one's repeats."""
        g = self.geometry
        each, ones = Plane(g.in_h, g.in_w * g.in_c, given), Plane(1, 1, self._repeats)
        factor = stored([1.0] * ones.size * builder.batch), ones
        return multiply(builder, (values, each), factor, each._replace(channels=wanted))

    def _source(self, builder: Builder) -> dict[str, Any]:
        """The kernels can scale and activate as they read, so that result need not be written."""
        task, repeats = builder.made_by("scale_forward", self.x), self._repeats
        if task and _keeps(task, self.geometry.input) and repeats == 1:
            return _renamed(task, x="x", coefficients="coefficients", x_activation="activation")
        x = self.x if repeats == 1 else self._times_ones(builder, self.x, 1, repeats)
        return {"x": x, "coefficients": None, "x_activation": IDENTITY}

    def _gradient(self, builder: Builder, dy: Buffer) -> dict[str, Any]:
        """Likewise, the kernel can take dy back through a BatchNorm."""
        task = builder.made_by("scale_backward", dy)
        if task and task.arguments["corrections"] and _keeps(task, self.plane):
            norm = _renamed(task, y="x", y_coefficients="coefficients", y_activation="activation")
            return norm | _renamed(task, dy="dy", corrections="corrections")
        nothing = dict.fromkeys(("y", "y_coefficients", "corrections"))
        return {"dy": dy, "y_activation": IDENTITY, **nothing}

    def _task(
        self, builder: Builder, name: str, rows: int, products: int, **arguments: Any
    ) -> Task:
        g = self.geometry._replace(in_c=self.plane.channels, groups=self.plane.channels)
        each = g.output.pixels * (g.patch / 2 + 2) + 2 * g.input.pixels
        cycles = builder.batch * ceil_div(g.out_c, builder.lanes) * each * products
        return Task(name, {**arguments, "geometry": g}, cycles, rows, method="depthwise")

    def _widening(self, builder: Builder, own: dict[str, Any]) -> Task | None:
        """The task that also computes a widening 1×1 convolution before it, where that pays."""
        task, g = builder.made_by("conv_forward", self.x), self.geometry
        if not task or self.wants_gradient or not self.only_reader or self._repeats > 1:
            return None
        before = task.arguments["geometry"]
        if not task.pointwise or before.groups > 1 or before.output != g.input:
            return None
        # Each band of rows widens its neighbours' edges again.
        edge = max(0, self.axes[0].span - g.stride_h) / g.stride_h
        least_rows = min(g.out_h, max(1, round(edge * before.in_c / _SPARED_PRODUCTS)))
        fitting = _WIDENED_FLOATS // builder.lanes // (g.stride_h * (g.in_w + g.kernel_w))
        if 2 * before.in_c > g.in_c or fitting < least_rows:
            return None
        wide = _renamed(task, x="x", packed="packed", x_bias="bias", x_activation="activation")
        wide |= {"narrow": before.in_c, "strip_floats": _WIDENED_FLOATS}
        both = self._task(builder, "widening_depthwise", g.out_h, 1, **wide, **own)
        both.cycles, both.min_images = both.cycles + task.cycles, task.min_images
        both.channels, both.channel_grain = g.out_c, task.channel_grain
        if builder.batch < MIN_CHAINED_BATCH:
            both.max_slices = builder.batch * (g.out_h // least_rows)
        return both

    def forward(self, builder: Builder) -> Buffer:
        kernel, bias = self.with_folded(builder)

        def fill(values: Floats) -> None:
            values[...] = kernel.values().ravel()

        self.values = self.kernel.value
        if self.folded:
            key = "folded kernel", kernel.variant
            self.values = builder.derive(key, self.kernel.size, kernel.sources, fill)
        y = Buffer(self.plane.size)
        own = {"kernel": self.values, "bias": bias, "y": y, "activation": self.activation}
        builder.add(
            self._widening(builder, own)
            or self._task(
                builder, "depthwise_forward", self.plane.height, 1, **self._source(builder), **own
            )
        )
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dy, g, repeats = self.through_bias(builder, dy), self.geometry, self._repeats
        dx = Buffer(g.input.pixels * g.out_c) if self.inputs[0].wants_gradient else None
        dkernel = builder.partial_gradient(self.kernel) if builder.trains(self.kernel) else None
        arguments = self._source(builder) | self._gradient(builder, dy)
        arguments |= {"kernel": self.values, "dx": dx, "dkernel": dkernel, "sums": None}
        builder.add(self._task(builder, "depthwise_backward", g.in_h, 2, **arguments))
        return [self._times_ones(builder, dx, repeats, 1) if dx and repeats > 1 else dx]
