"""Emits the tasks of one convolution's three products, whichever algorithm computes them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

from .activations import IDENTITY, RELU, Fused
from .algorithms import CACHED_WEIGHTS, Algorithm, Work, choose, direct, merged_groups, run_taps
from .builder import Builder, Operand
from .program import Program, Workspace
from .shapes import Geometry, ceil_div, round_up
from .storage import Floats, Weight, zeros
from .tasks import Buffer, Task

_MIN_ITEMS = 24  # tiles or pixels that share one reading of the weights
_MIN_DIRECT_PIXELS, _NEAR_WEIGHTS = 96, 1 << 11  # the same for a direct product with more weights
_MAX_PARTIAL_FLOATS = 1 << 21  # of one kernel's gradient, over all slices


def pool_geometry(g: Geometry) -> Geometry:
    """The 2×2 pool over a convolution's output."""
    return Geometry(*g.output, g.out_h // 2, g.out_w // 2, g.out_c, 2, 2, 2, 2)


def spread_pooled(builder: Builder, pool: Geometry, dy: Buffer, winners: Buffer) -> Buffer:
    """Puts each value of dy at its window's winner, and zeros elsewhere."""
    dx = Buffer(pool.input.size)
    arguments = {"dy": dy, "winners": winners, "dx": dx, "geometry": pool}
    cycles = builder.batch * pool.input.pixels * (4 + 2 * ceil_div(pool.in_c, builder.lanes))
    builder.add(Task("max_pool_backward", arguments, cycles, pool.in_h))
    return dx


class Convolver:
    """`values` computes the kernel from `sources`, as (height, width, a group's inputs, outputs).

    `variant` tells apart kernels that are computed from the same sources.
    """

    def __init__(
        self,
        builder: Builder,
        geometry: Geometry,
        sources: Sequence[Weight],
        values: Callable[[], Floats],
        variant: Hashable = None,
    ) -> None:
        self.variant = variant
        self.builder, self.sources, self.values = builder, sources, values
        self.trains = builder.trains(sources[0])
        self.panel = 2 * builder.lanes
        work = Work(True, self.trains, self.trains)
        self.merged = merged_groups(geometry, builder.batch, work, builder.options)
        self.g = geometry._replace(groups=geometry.groups // self.merged)
        if self.trains:
            self.kernel, merging = self._merged_kernel()
            for task in merging:
                builder.add(task, builder.preparing)

    def _regroup(self, kernel: str, x: Operand, y: Operand) -> Task:
        g, groups = self.g, self.g.groups * self.merged
        arguments = {"x": x, "y": y, "taps": g.kernel_h * g.kernel_w, "merged": self.merged}
        arguments |= {"groups": groups, "inputs": g.in_c // groups, "outputs": g.out_c // groups}
        return Task(kernel, arguments, g.patch * g.out_c / 2, channels=g.kernel_h * g.kernel_w)

    def _merged_kernel(self) -> tuple[Operand, list[Task]]:
        """The kernel for `g`, and the tasks that make it."""
        if self.merged == 1:
            return self.values(), []
        merged = Buffer(self.g.patch * self.g.out_c, batched=False)
        return merged, [self._regroup("merge_groups", self.values(), merged)]

    def _partial_gradient(self) -> Buffer:
        builder, kernel, size = self.builder, self.sources[0], self.g.patch * self.g.out_c
        if self.merged == 1:
            return builder.partial_gradient(kernel)
        parts, total = Buffer(size, batched=False, partial=True), Buffer(size, batched=False)
        own = Buffer(kernel.size, batched=False)
        builder.reduce_partials(builder.parts_of(parts), total, builder.reducing)
        builder.add(self._regroup("split_groups", total, own), builder.reducing)
        builder.add_to_gradient(kernel, own)
        return parts

    def forward(
        self,
        x: Buffer,
        bias: Floats,
        activation: Fused,
        pooled: bool,
        winners: Buffer | None,
        *,
        exact_ties: bool = False,
    ) -> Buffer:
        """The convolution, then the bias, a 2×2 max pool if `pooled`, and the activation."""
        g, group = self.g, 2 if pooled else 1
        work = Work(forward=True, pooled=pooled)
        algorithm = self._direct(work) if exact_ties else self._choose(work)
        y = Buffer(g.output.size // group**2)
        arguments = {"x": x, "bias": bias, "y": y}
        self._add(
            "winograd_forward" if algorithm.tile else "conv_forward",
            algorithm,
            {
                **arguments,
                "winners": winners,
                "activation": activation,
                "relu": activation == RELU,
                "pooled": pooled,
                "paired": algorithm.paired,
            },
            rows=g.out_h // group,
            row_grain=max(1, algorithm.tile // group),
            channels=g.out_c,
        )
        if not algorithm.tile or activation in (IDENTITY, RELU):
            return y
        plane, result = (
            g.output._replace(height=g.out_h // group, width=g.out_w // group),
            Buffer(y.size),
        )
        self.builder.pointwise(
            "activate", plane, (y, result), 8, x=y, y=result, activation=activation
        )
        return result

    def backward(
        self,
        x: Buffer | None,
        dy: Buffer,
        winners: Buffer | None,
        *,
        input_gradient: bool,
    ) -> Buffer | None:
        """The kernel's gradient if it trains and `x` is given, and the input's if asked for."""
        g, pooled = self.g, winners is not None
        work = Work(False, input_gradient, self.trains and x is not None, pooled)
        if not (work.input_gradient or work.kernel_gradient):
            return None
        algorithm = self._choose(work)
        dx = Buffer(g.input.size) if input_gradient else None
        arguments: dict[str, Any] = {
            "x": x if work.kernel_gradient else None,
            "dy": dy,
            "winners": winners,
            "pooled": pooled,
            "dx": dx,
            "dkernel": self._partial_gradient() if work.kernel_gradient else None,
            "packed": None,
        }
        if algorithm.tile:
            grain = algorithm.tile * g.stride_h
            self._add(
                "winograd_backward", algorithm, arguments, g.in_h, grain, g.in_c, transposed=True
            )
            return dx
        if work.kernel_gradient:
            product = self._direct(Work(kernel_gradient=True, pooled=pooled))
            subset = {name: arguments[name] for name in ("x", "dy", "winners", "pooled", "dkernel")}
            self._add("conv_kernel_gradient", product, subset, g.out_h // (1 + pooled), 1, g.out_c)
        if input_gradient:
            if winners:
                dy = spread_pooled(self.builder, pool_geometry(g), dy, winners)
            self._add_input_gradient(dy, dx)
        return dx

    def _add_input_gradient(self, dy: Buffer, dx: Buffer | None) -> None:
        g, algorithm = self.g, self._direct(Work(input_gradient=True))
        arguments: dict[str, Any]
        if g.is_pointwise:  # then nothing overlaps, and it is a convolution with the transpose
            arguments = {"x": dy, "y": dx, "bias": zeros(g.in_c), "activation": IDENTITY}
            arguments |= {"winners": None, "pooled": False, "paired": False}
            arguments["geometry"] = g._replace(in_c=g.out_c, out_c=g.in_c)
            self._add("conv_forward", algorithm, arguments, g.in_h, 1, g.in_c, transposed=True)
            return
        grain = 2 * (g.kernel_h - 1) * g.dilation_h + 1
        channels = g.in_c if g.in_c % self.panel == 0 else 1
        arguments = {"dy": dy, "dx": dx}
        self._add(
            "conv_input_gradient", algorithm, arguments, g.in_h, grain, channels, transposed=True
        )

    def _choose(self, work: Work) -> Algorithm:
        builder = self.builder
        return choose(self.g, builder.batch, work._replace(packs=self.trains), builder.options)

    def _direct(self, work: Work) -> Algorithm:
        return direct(self.g, self.builder.batch, work, self.builder.lanes)

    def _add(
        self,
        kernel: str,
        algorithm: Algorithm,
        arguments: dict[str, Any],
        rows: int,
        row_grain: int,
        channels: int,
        transposed: bool = False,
    ) -> None:
        tiling = {"tile": algorithm.tile, "taps": algorithm.taps, "block": algorithm.block}
        task = Task(kernel, {"geometry": self.g, **arguments, **tiling}, algorithm.cycles)
        task.rows, task.row_grain = rows, row_grain
        task.channels, task.channel_grain = channels if self.g.groups == 1 else 1, self.panel
        task.pointwise = self.g.is_pointwise and not arguments.get("pooled")
        small = algorithm.tile or algorithm.weights <= _NEAR_WEIGHTS
        wanted = max(_MIN_ITEMS, algorithm.block * 2 // 3) if small else _MIN_DIRECT_PIXELS
        task.min_images = wanted / algorithm.items
        if algorithm.weights > CACHED_WEIGHTS:
            task.max_slices = self.builder.batch * algorithm.items // _MIN_ITEMS
        if arguments.get("dkernel"):
            task.max_slices = min(task.max_slices, _MAX_PARTIAL_FLOATS // arguments["dkernel"].size)
        sparse = kernel == "conv_kernel_gradient" and arguments["pooled"]
        task.method = "sparse" if sparse else algorithm.name
        if "y" in arguments or arguments.get("dx"):
            self._pack(task, algorithm, transposed)
        self.builder.add(task)

    def _pack(self, task: Task, algorithm: Algorithm, transposed: bool) -> None:
        """Gives a task its packed kernel.

        One that trains is packed by each thread for itself: a shared copy would cross between the
        cores' caches at every step, which costs far more. Any other is kept until it changes.
        """
        packing, size = self._packing(algorithm, transposed)
        options = self.builder.options

        def packing_of(kernel: Operand, packed: Operand) -> Task:
            return replace(
                packing, arguments={**packing.arguments, "kernel": kernel, "packed": packed}
            )

        def fill(packed: Floats) -> None:
            kernel, merging = self._merged_kernel()
            Program([[*merging, packing_of(kernel, packed)]], 1, options).run(Workspace())

        if self.trains:
            task.arguments["packed"] = Buffer(size, batched=False)
            task.setup = packing_of(self.kernel, task.arguments["packed"])
        else:
            key = (packing.kernel, self.variant, *packing.arguments.values())
            task.arguments["packed"] = self.builder.derive(key, size, self.sources, fill)

    def _packing(self, algorithm: Algorithm, transposed: bool) -> tuple[Task, int]:
        g, lanes = self.g, self.builder.lanes
        if algorithm.paired:
            run, shift = g.kernel_w * g.in_c, g.stride_w * g.in_c
            pairs = {"rows": g.kernel_h, "run": run, "shift": shift, "filters": g.out_c}
            return Task("pack_pairs", pairs, g.patch), g.kernel_h * (run + shift) * lanes
        inputs, outputs = g.one_group.in_c, g.one_group.out_c
        depth, columns = (outputs, inputs) if transposed else (inputs, outputs)
        channels = columns
        arguments: dict[str, Any]
        if algorithm.tile:
            # Packing does not depend on the image's size, so plans for all sizes share the result.
            kernel_only = g._replace(in_h=0, in_w=0, out_h=0, out_w=0, top=0, left=0)
            kernel = "winograd_pack"
            arguments = {"geometry": kernel_only, "tile": algorithm.tile, "taps": algorithm.taps}
            matrices, phases = (algorithm.tile + algorithm.taps - 1) ** 2, g.stride_h * g.stride_w
            matrices, depth = (
                (matrices * phases, depth | 1) if transposed else (matrices, depth * phases | 1)
            )
        else:
            if transposed:
                matrices, columns = g.kernel_h * g.kernel_w // run_taps(g), run_taps(g) * inputs
            else:
                matrices, depth = 1, g.patch
            kernel = "pack_panels"
            arguments = {"groups": g.groups, "matrices": matrices, "depth": depth}
            arguments |= {"columns": columns, "channels": channels}
        size = g.groups * matrices * depth * round_up(columns, lanes)
        task = Task(kernel, {**arguments, "transposed": transposed}, size / 2)
        task.channels, task.channel_grain = channels, self.panel
        return task, size
