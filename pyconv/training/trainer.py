"""Single training steps, and the state that carries from one to the next."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import layers
from ..engine.loss import Criterion
from ..engine.planner import UPDATE
from ..engine.program import readable
from ..engine.runner import Batch
from ..engine.state import TrainingState
from ..engine.storage import Floats, mark_changed
from ..inference.input_checks import centres, span_of

if TYPE_CHECKING:
    from ..models.model import Model

_MAX_ADAPTED_VALUES = 1 << 23  # an even sample of this many gives the statistics to 3 digits


class DivergenceError(FloatingPointError):
    """The loss or a gradient stopped being finite. The weights are those from before that step."""


class Outcome(NamedTuple):
    """What a step measured before it changed the weights."""

    loss: float
    right: float  # how many samples or pixels


def adapt_normalizations(
    model: Model,
    images: NDArray[Any],
    rows: NDArray[np.int64] | None,
    crop: tuple[int, ...] | None = None,
) -> None:
    """Gives each unset Normalization the statistics of what reaches it from these images.

    A model that trains on crops may take no other size, and so is shown the images' centres.
    """
    for tensor in model.graph:
        layer = tensor.layer
        if not isinstance(layer, layers.Normalization) or not layer.is_unset:
            continue
        span_of(images, rows, "x")
        chosen = np.arange(len(images)) if rows is None else rows
        most = max(1024, _MAX_ADAPTED_VALUES // images[0].size)
        if len(chosen) > most:
            chosen = np.sort(np.random.default_rng(0).choice(chosen, most, replace=False))
        name = tensor.inputs[0].name
        with model.lock:
            batches = model.batches(images, chosen)
            if crop is not None:
                batches = model.batches(readable(centres(images, crop)[chosen]), None)
            layer.adapt_to(model.runner.values(batch, [name])[name] for _, batch in batches)


class Trainer:
    """The optimizer's state since `compile`. It starts over if other layers are to train."""

    def __init__(self) -> None:
        self.steps = 0  # where a schedule stands
        self.state: TrainingState | None = None
        self._made_for: tuple[Any, ...] = ()

    def state_for(self, model: Model) -> TrainingState:
        """The state for the layers that are trainable now."""
        rule = model.optimizer.rule()
        wanted = (rule, *[layer.trainable for layer in model.layers])
        if self.state is None or wanted != self._made_for:
            trainable = (layer for layer in model.layers if layer.trainable)
            weights = [
                weight
                for layer in trainable
                for weight in layer.weights
                if weight.learned or isinstance(layer, layers.BatchNormalization)
            ]
            if not any(weight.learned for weight in weights):
                raise ValueError(
                    "The model has no trainable weights. Set trainable = True on a layer."
                )
            model.runner.forget_plans()
            if self.state and self.state.weights == weights and self.state.rule[:3] == rule[:3]:
                self.state.rule = rule
            else:
                self.state = TrainingState(weights, rule)
            self._made_for = wanted
        return self.state

    def step(
        self,
        model: Model,
        batch: Batch,
        criterion: Criterion,
        terms: int,
        *,
        update: bool = True,
        share: float = 1.0,
        combine: Callable[[Floats], None] | None = None,
        rank: int = 0,
    ) -> Outcome:
        """One step on a batch whose loss averages over `terms` samples or pixels.

        Across processes, the batch is a `share` of the whole, `terms` counts the whole, and
        `combine` sums the state's measurements in place before the update. Each `rank` drops
        out other units.
        """
        with model.lock:
            state = self.state_for(model)
            program, workspace = (
                model.runner.training_plan(batch, criterion, state).program,
                model.runner.workspace,
            )
            # The dropout's seed follows the model's own count, which no `compile` resets.
            seed = (
                model.seed + model.step * 0x9E3779B97F4A7C15 + rank * 0xD1B54A32D192ED03
            ) % 2**64
            rate = model.optimizer.rate_at(self.steps)
            controls = (*batch, state.updates + 1, seed, rate, 1 / max(1, terms), share)
            state.fault[0] = 0
            if not update:
                program.run(workspace, *controls, end=UPDATE)
                return Outcome(*state.totals.tolist())
            # Ctrl-C strikes as the native call returns, so the books are kept before it.
            mark_changed(state.weights)
            self._count(model, state, 1)
            try:
                if combine is None:
                    program.run(workspace, *controls)
                else:
                    program.run(workspace, *controls, end=UPDATE)
                    combine(state.measured)
                    program.run(workspace, *controls, begin=UPDATE)
                if state.fault[0]:
                    span_of(batch.images, batch.samples, "x")
                    raise DivergenceError(
                        f"Training diverged at step {model.step}: the loss or a gradient is not "
                        "finite. The weights are as they were before that step. Lower the learning "
                        "rate, or scale the inputs with Rescaling or Normalization."
                    )
            except Exception:
                self._count(model, state, -1)
                raise
            return Outcome(*state.totals.tolist())

    def _count(self, model: Model, state: TrainingState, steps: int) -> None:
        model.step += steps
        state.updates += steps
        self.steps += steps
