"""Runs one graph: keeps its recent plans, their packed weights and their memory."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from numpy.typing import NDArray

from . import planner
from .builder import Builder
from .loss import Criterion
from .options import Options, current_options
from .planner import Plan
from .program import Workspace
from .state import TrainingState
from .steps import Step
from .storage import Derived, Floats, Weight

_MAX_PLANS = 8
OUTPUT = None  # the key of the graph's last step
TRAINED = ("trained",)  # and of the one that the loss compares with the targets

# Lowers the graph for samples of some shape, in training or not, and gives its steps by key.
LowerGraph = Callable[[tuple[int, ...], bool, Options], Mapping[Hashable, Step]]


class Batch(NamedTuple):
    """Arrays that kernels can read, and which of their samples to take (None for all)."""

    images: NDArray[Any]
    targets: NDArray[Any] | None = None
    samples: NDArray[Any] | None = None
    weights: NDArray[Any] | None = None

    @property
    def size(self) -> int:
        """How many samples it has."""
        return len(self.images if self.samples is None else self.samples)


def _plan_output(builder: Builder, steps: Mapping[Hashable, Step]) -> Plan:
    return planner.plan_values(builder, {OUTPUT: steps[OUTPUT]})


class Runner:
    """Not thread-safe. Results are flat views of its memory, valid until its next call."""

    def __init__(self, lower: LowerGraph, options: Options | None = None) -> None:
        self.workspace = Workspace()
        self._lower, self._options = lower, options or current_options()
        self._plans: OrderedDict[Hashable, Plan] = OrderedDict()
        self._derived: WeakValueDictionary[Hashable, Derived] = WeakValueDictionary()

    def _plan(
        self,
        purpose: Hashable,
        batch: Batch,
        make: Callable[[Builder, Mapping[Hashable, Step]], Plan],
        state: TrainingState | None = None,
        ranks: int = 1,
        plain: bool = False,
    ) -> Plan:
        images, _, samples, _ = batch
        dims = images.shape[1:]
        key = (purpose, len(images if samples is None else samples), dims, state, ranks, plain)
        plan = self._plans.get(key)
        if plan is None:
            options = self._options
            if plain:
                options = options._replace(algorithm="direct", fusion=False)
            builder = Builder(batch.size, options, self._derived, state, ranks)
            plan = self._plans[key] = make(builder, self._lower(dims, state is not None, options))
            if len(self._plans) > _MAX_PLANS:
                self._plans.popitem(last=False)
        self._plans.move_to_end(key)
        if plan.clock is not Weight.clock:
            plan.refresh()
        return plan

    def _results(self, plan: Plan, batch: Batch, **controls: Any) -> dict[Hashable, Floats]:
        plan.program.run(self.workspace, *batch, **controls)
        return {
            key: plan.program.read(self.workspace, value) for key, value in plan.results.items()
        }

    def inference_plan(self, batch: Batch, keys: Sequence[Hashable], plain: bool = False) -> Plan:
        """The plan behind `values`."""

        def make(builder: Builder, steps: Mapping[Hashable, Step]) -> Plan:
            return planner.plan_values(builder, {key: steps[key] for key in keys})

        return self._plan(("values", *keys), batch, make, plain=plain)

    def values(
        self, batch: Batch, keys: Sequence[Hashable] = (OUTPUT,), plain: bool = False
    ) -> dict[Hashable, Floats]:
        """Some steps' results. With `plain`, nothing is fused and every sum is the direct one."""
        return self._results(self.inference_plan(batch, keys, plain), batch)

    def output(self, batch: Batch) -> Floats:
        """The last step's result, as `values` gives it but with less overhead."""
        plan = self._plan(("values", OUTPUT), batch, _plan_output)
        plan.program.run(self.workspace, *batch)
        return plan.program.read(self.workspace, plan.results[OUTPUT])

    def gradients(
        self, batch: Batch, keys: Sequence[Hashable], start: Hashable = OUTPUT
    ) -> dict[Hashable, Floats]:
        """Carries the batch's targets, as the gradient of step `start`, back to some steps.

        Steps that `start` does not depend on are left out.
        """

        def make(builder: Builder, steps: Mapping[Hashable, Step]) -> Plan:
            builder.options = builder.options._replace(fusion=False)
            return planner.plan_gradients(builder, steps[start], {key: steps[key] for key in keys})

        return self._results(self._plan(("gradients", start, *keys), batch, make), batch)

    def evaluate(
        self, batch: Batch, criterion: Criterion, loss_scale: float
    ) -> tuple[Floats, Floats]:
        """The output, and the loss with the number of right answers."""

        def make(builder: Builder, steps: Mapping[Hashable, Step]) -> Plan:
            return planner.plan_evaluation(builder, steps[OUTPUT], steps[TRAINED], criterion)

        plan = self._plan(("evaluation", criterion), batch, make)
        return self._results(plan, batch, loss_scale=loss_scale)[OUTPUT], plan.totals

    def training_plan(
        self, batch: Batch, criterion: Criterion, state: TrainingState, ranks: int = 1
    ) -> Plan:
        """A plan whose program measures a batch into `state`, and then updates the weights."""

        def make(builder: Builder, steps: Mapping[Hashable, Step]) -> Plan:
            return planner.plan_training(builder, steps[TRAINED], criterion, state)

        return self._plan(criterion, batch, make, state, ranks)

    def forget_plans(self) -> None:
        """Drops the plans, and with them any training state that only they still hold."""
        self._plans.clear()
