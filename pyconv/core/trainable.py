"""A network with all the state that training it leaves: what a `.pyconv` file holds."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import losses, optimizers
from ..engine.state import Counts, TrainingState
from ..engine.storage import Weight
from .history import History
from .network import Network


class TrainableNetwork(Network):
    """What training, the callbacks and the file formats work on. `Model` is its front.

    Attributes:
        history: The scores of all its epochs.
        trained_keys: The sorted keys of the samples that `fit` has trained it on.
        notes: Any JSON values, which are saved with it.
        state: The optimizer's arrays and the counts, as of the last step. See `training_state`.
    """

    is_sequential = False

    def __init__(self, seed: int | None) -> None:
        super().__init__(seed)
        self.history, self.stop_training = History(), False
        self.trained_keys: NDArray[np.uint64] = np.empty(0, np.uint64)
        self.notes: dict[str, Any] = {}
        self.metrics: list[str] = []
        self._optimizer: optimizers.Optimizer = optimizers.Adam()
        self._loss: losses.Loss | None = None
        self.state = self._state_without_slots(Counts())
        self._renewed: tuple[Any, Any] = None, None  # a schedule, and the one that stands in for it
        self._state_made_for: tuple[Any, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_state_made_for": ()}

    @property
    def step(self) -> int:
        """How many updates it has had."""
        return self.state.counters.item(0)

    @step.setter
    def step(self, count: int) -> None:
        self.state.set_counts(step=count)

    @property
    def schedule_step(self) -> int:
        """Where a schedule stands: the updates since `compile`."""
        return self.state.counters.item(1)

    @property
    def schedule(self) -> float | optimizers.Schedule:
        """The optimizer's `learning_rate`, or the curve that `renew_schedule` put in its place."""
        rate, (spent, renewed) = self._optimizer.learning_rate, self._renewed
        return renewed if rate is spent else rate

    @property
    def learning_rate(self) -> float:
        """The rate of the next update."""
        return optimizers.rate_of(self.schedule, self.schedule_step)

    def renew_schedule(self, steps: int | None = None, last_epoch_at: int = 0) -> None:
        """Starts a cosine again over the `steps` of a new `fit`, if that would run at a rate of 0.

        A user's own has to be spent already. One that pyconv planned has only to end before that
        fit's last epoch, and is also renewed, at its own length, for a step outside any fit.
        """
        curve, done = self.schedule, self.schedule_step
        planned = isinstance(curve, optimizers.PlannedDecay)
        if not (done and isinstance(curve, optimizers.CosineDecay) and (steps or planned)):
            return
        if curve.is_spent(done + planned * last_epoch_at):
            with self.lock:  # The optimizer stays as it is, since other models may have it too.
                self._renewed = self._optimizer.learning_rate, curve.over(steps) if steps else curve
                self.state.set_counts(schedule_step=0)

    @property
    def epoch(self) -> int:
        """How many epochs it has finished."""
        return len(self.history.epoch)

    @property
    def optimizer(self) -> optimizers.Optimizer:
        """The rule that updates the weights. It can be set by name."""
        return self._optimizer

    @optimizer.setter
    def optimizer(self, optimizer: str | optimizers.Optimizer) -> None:
        self._optimizer = optimizers.get(optimizer)

    @property
    def loss(self) -> losses.Loss | None:
        """What training lowers. It can be set by name, and None follows the last layer."""
        return self._loss

    @loss.setter
    def loss(self, loss: str | losses.Loss | None) -> None:
        self._loss = None if loss is None else losses.get(loss)

    def _state_without_slots(self, counts: Counts) -> TrainingState:
        return TrainingState([], self._optimizer.rule(), counts)

    def restart(
        self, optimizer: optimizers.Optimizer, loss: losses.Loss | None, metrics: list[str]
    ) -> None:
        """Takes these settings, and starts the optimizer and its schedule afresh."""
        with self.lock:
            self._renewed = None, None
            state = self._state_without_slots(Counts(self.step))
            vars(self).update(
                _optimizer=optimizer, _loss=loss, metrics=metrics, state=state, _state_made_for=()
            )

    def copy_without_optimizer_state(self) -> Self:
        """An independent copy in a third of the memory, as after `compile`."""
        with self.lock:
            return copy.deepcopy(
                self, {id(self.state): self._state_without_slots(Counts(self.step))}
            )

    def _learning_weights(self) -> list[Weight]:
        layers = (layer for layer in self.layers if layer.trainable)
        return [weight for layer in layers for weight in layer.weights if weight.learned]

    def state_goes_on(self) -> bool:
        """Whether the next step would keep the optimizer's arrays, and not start them afresh."""
        same_slots = self.state.rule.shares_slots_with(self._optimizer.rule())
        return same_slots and self.state.weights == self._learning_weights()

    def training_state(self) -> TrainingState:
        """The state for the optimizer and the trainable layers of this moment. Hold `lock`."""
        rule, (graph, _, runner) = self._optimizer.rule(), self.current()
        wanted = (rule, graph, *[layer.trainable for layer in graph.layers])
        if wanted != self._state_made_for:
            if not (weights := self._learning_weights()):
                raise ValueError(
                    "The model has no trainable weights. Set trainable = True on a layer."
                )
            self._state_made_for = ()
            runner.forget_plans()
            if self.state_goes_on():
                self.state.rule = rule
            else:
                self.state = TrainingState(
                    weights, rule, self.state.counts._replace(optimizer_step=0)
                )
            self._state_made_for = wanted
        return self.state
