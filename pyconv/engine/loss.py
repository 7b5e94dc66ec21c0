"""Emits a loss and its gradient."""

import math
from typing import Literal, NamedTuple

from .builder import Builder
from .shapes import Plane
from .steps import Source, Step
from .steps.source import TARGETS, WEIGHTS
from .storage import Floats, stored
from .tasks import Buffer


class Criterion(NamedTuple):
    """A loss as the kernels see it. With `sparse`, targets are labels and not whole rows."""

    kernel: str
    sparse: bool
    ignored: int | None = None
    class_weights: tuple[float, ...] | None = None
    smoothing: float = 0.0
    delta: float = 0.0
    weighs: Literal["samples", "pixels"] | None = None  # what a batch has a weight for


def emit_loss(
    builder: Builder, criterion: Criterion, x: Step, totals: Floats
) -> tuple[Buffer, tuple[int, int]]:
    """Returns the gradient of x, and how many targets and weights each sample has."""
    targets = Source(x.plane._replace(channels=1) if criterion.sparse else x.plane, TARGETS)
    weighed = x.plane._replace(channels=1) if criterion.weighs == "pixels" else Plane(1, 1, 1)
    by_class = criterion.class_weights
    shared = {
        "x": x.y,
        "targets": targets.forward(builder),
        "class_weights": None if by_class is None else stored(by_class),
        "weights": Source(weighed, WEIGHTS).forward(builder) if criterion.weighs else None,
        "weight_span": x.plane.pixels // weighed.size,
        "smoothing": criterion.smoothing,
        "delta": criterion.delta,
        "sparse": criterion.sparse,
        "ignored": math.nan if criterion.ignored is None else criterion.ignored,
    }
    dx, parts = Buffer(x.plane.size), Buffer(2, batched=False, partial=True)
    cost = 30 + 200 / x.plane.channels

    def add(kernel: str, **outputs: Buffer | None) -> None:
        unused = dict.fromkeys(["batch_sums", "dx", "totals", "sums"])
        builder.pointwise(kernel, x.plane, None, cost, **(shared | unused | outputs))

    batch_sums = None
    if criterion.kernel == "dice":
        sums = Buffer(2 * (x.plane.channels + 1), batched=False, partial=True)
        batch_sums = Buffer(sums.size, batched=False)
        add("dice_sums", sums=sums)
        builder.reduce_partials(builder.parts_of_whole_batch(sums), batch_sums)
    add(criterion.kernel, batch_sums=batch_sums, dx=dx, totals=parts)
    builder.reduce_partials(builder.parts_of(parts), totals, builder.reducing)
    return dx, (targets.plane.size, weighed.size if criterion.weighs else 0)
