"""Emits a loss and its gradient."""

import math
from typing import NamedTuple

from .builder import Builder
from .steps import Source, Step
from .steps.source import TARGETS
from .storage import Floats, stored
from .tasks import Buffer


class Criterion(NamedTuple):
    """A loss as the kernels see it. With `sparse`, targets are labels and not whole rows."""

    kernel: str
    sparse: bool
    ignored: int | None = None
    class_weights: tuple[float, ...] | None = None


def emit_loss(
    builder: Builder, criterion: Criterion, x: Step, totals: Floats
) -> tuple[Buffer, int]:
    """Returns the gradient of x, and how many values the targets have for each sample."""
    targets = Source(x.plane._replace(channels=1) if criterion.sparse else x.plane, TARGETS)
    weights = criterion.class_weights
    shared = {
        "x": x.y,
        "targets": targets.forward(builder),
        "class_weights": None if weights is None else stored(weights),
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
        sums = Buffer(3 * x.plane.channels, batched=False, partial=True)
        batch_sums = Buffer(sums.size, batched=False)
        add("dice_sums", sums=sums)
        builder.reduce_partials(builder.parts_of_whole_batch(sums), batch_sums)
    add(criterion.kernel, batch_sums=batch_sums, dx=dx, totals=parts)
    builder.reduce_partials(builder.parts_of(parts), totals, builder.reducing)
    return dx, targets.plane.size
