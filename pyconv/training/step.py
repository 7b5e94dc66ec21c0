"""One training step."""

from collections.abc import Callable
from typing import NamedTuple

from ..core.trainable import TrainableNetwork
from ..engine.loss import Criterion
from ..engine.planner import UPDATE
from ..engine.runner import Batch
from ..engine.storage import Floats, mark_changed
from ..support.arrays import value_range

_SEED_STRIDE = 0x9E3779B97F4A7C15


class DivergenceError(FloatingPointError):
    """The loss or a gradient stopped being finite. The weights are those from before that step."""


class Outcome(NamedTuple):
    """What a step measured before it changed the weights."""

    loss: float
    right: float  # how many samples or pixels


class Share(NamedTuple):
    """One process's part of a batch: a `fraction` of it, from sample `first` on."""

    fraction: float
    first: int
    ranks: int
    gather: Callable[[Floats, Floats], None]  # puts each process's array in its row of the second
    add_up: Callable[[Floats], None]  # sums the state's measurements in place, before the update


def train_step(
    model: TrainableNetwork,
    batch: Batch,
    criterion: Criterion,
    terms: int,
    *,
    update: bool = True,
    share: Share | None = None,
) -> Outcome:
    """One step on a batch whose loss, over all processes, averages `terms` samples or pixels.

    The weights, the optimizer's arrays and the counts change in one native call, or not at all.
    """
    with model.lock:
        state, runner = model.training_state(), model.runner
        plan = runner.training_plan(batch, criterion, state, share.ranks if share else 1)
        run, workspace = plan.program.run, runner.workspace
        step, _, optimizer_step = state.counters.tolist()
        # The dropout's seed follows the model's own count, which no `compile` resets.
        seed = (model.seed + step * _SEED_STRIDE) % 2**64
        rate = model.learning_rate if update else 0
        controls = (*batch, optimizer_step + 1, seed, rate, 1 / max(1, terms))
        state.fault[0] = 0
        if not update:
            run(workspace, *controls, end=UPDATE)
            return Outcome(*state.totals.tolist())
        mark_changed(plan.updated)
        if share is None:
            run(workspace, *controls)
        else:
            for segment, exchange in enumerate([*plan.exchanges, None]):
                run(workspace, *controls, *share[:2], begin=segment, end=segment + 1)
                if exchange:
                    share.gather(exchange.local, exchange.gathered)
            share.add_up(state.measured)
            run(workspace, *controls, begin=UPDATE)
        if state.fault[0]:
            value_range(batch.images, batch.samples, "x")
            raise DivergenceError(
                f"Training diverged at step {step + 1}: the loss or a gradient is not finite. The "
                "weights are as they were before that step. Lower the learning rate, or scale the "
                "inputs with Rescaling or Normalization."
            )
        return Outcome(*state.totals.tolist())
