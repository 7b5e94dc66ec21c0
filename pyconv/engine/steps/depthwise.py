"""Depthwise convolution: each output channel reads one input channel."""

from typing import Any

from numpy.typing import ArrayLike

from ..activations import IDENTITY
from ..builder import Builder
from ..coefficients import Coefficients
from ..shapes import Plane, ceil_div
from ..storage import Floats, stored
from ..tasks import Buffer, Task
from .base import Gradients
from .linear import Filtering
from .multiply import multiply


class Depthwise(Filtering):
    """Where a channel has several filters, it is first repeated once for each."""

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
        each, ones = Plane(g.in_h, g.in_w * g.in_c, given), Plane(1, 1, g.out_c // g.in_c)
        factor = stored([1.0] * ones.size * builder.batch), ones
        return multiply(builder, (values, each), factor, each._replace(channels=wanted))

    def _source(self, builder: Builder) -> dict[str, Any]:
        """The kernels can scale and activate as they read, so that result need not be written."""
        scaling, repeats = (
            builder.made_by("scale_forward", self.x),
            self.plane[2] // self.geometry.in_c,
        )
        if scaling and scaling["input"] == self.geometry.input == scaling["plane"] and repeats == 1:
            x, coefficients, activation = map(scaling.get, ("x", "coefficients", "activation"))
            return {"x": x, "coefficients": coefficients, "x_activation": activation}
        x = self.x if repeats == 1 else self._times_ones(builder, self.x, 1, repeats)
        return {"x": x, "coefficients": None, "x_activation": IDENTITY}

    def _add(self, builder: Builder, name: str, rows: int, products: int, **arguments: Any) -> None:
        g = self.geometry._replace(in_c=self.plane.channels, groups=self.plane.channels)
        each = g.output.pixels * (g.patch / 2 + 2) + 2 * g.input.pixels
        cycles = builder.batch * ceil_div(g.out_c, builder.lanes) * each * products
        builder.add(Task(name, {**arguments, "geometry": g}, cycles, rows, method="depthwise"))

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
        self._add(
            builder, "depthwise_forward", self.plane.height, 1, **self._source(builder), **own
        )
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dy, g = self.through_bias(builder, dy), self.geometry
        repeats, trains = g.out_c // g.in_c, builder.trains(self.kernel)
        dx = Buffer(g.input.pixels * g.out_c) if self.inputs[0].wants_gradient else None
        arguments = self._source(builder) | self._gradient(builder, dy)
        arguments |= {"kernel": self.values, "dx": dx, "sums": None}
        arguments["dkernel"] = builder.partial_gradient(self.kernel) if trains else None
        self._add(builder, "depthwise_backward", g.in_h, 2, **arguments)
        return [self._times_ones(builder, dx, repeats, 1) if dx and repeats > 1 else dx]

    def _gradient(self, builder: Builder, dy: Buffer) -> dict[str, Any]:
        """As `_source`: the kernel can take dy back through a BatchNorm as it reads."""
        norm = builder.made_by("scale_backward", dy)
        if norm and norm["corrections"] and norm["input"] == self.plane == norm["plane"]:
            renamed = {"y": "x", "y_coefficients": "coefficients", "y_activation": "activation"}
            renamed |= {"dy": "dy", "corrections": "corrections"}
            return {ours: norm[theirs] for ours, theirs in renamed.items()}
        nothing = dict.fromkeys(("y", "y_coefficients", "corrections"))
        return {"dy": dy, "y_activation": IDENTITY, **nothing}
