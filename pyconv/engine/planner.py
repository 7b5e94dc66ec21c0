"""Turns a lowered graph into a program: for prediction, training or inspection."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from .activations import SQUASHING
from .builder import Builder, Exchange
from .fusion import fuse
from .loss import Criterion, emit_loss
from .program import Program
from .state import TrainingState
from .steps import Activation, Source, Step, ancestors
from .steps.merging import add
from .steps.source import TARGETS
from .storage import LINE, Derived, Floats, Weight, zeros
from .tasks import Buffer, Task

UPDATE = -2  # where the last segment of a program starts: the one that changes the weights


@dataclass
class Plan:
    """A program, and where its results are."""

    program: Program
    derived: list[Derived]
    results: Mapping[Hashable, Buffer] = field(default_factory=dict)
    totals: Floats = field(default_factory=lambda: zeros(2))  # the loss and the right answers
    exchanges: Sequence[Exchange] = ()  # one after each of the first segments
    updated: Sequence[Weight] = ()
    clock: object = None

    def refresh(self) -> None:
        """Brings packed weights and other derived arrays up to date."""
        now = Weight.clock
        for derived in self.derived:
            derived.refresh()
        self.clock = now


def _forward(
    builder: Builder, ends: Sequence[Step], watched: Collection[Step] = ()
) -> tuple[list[Step], list[Step]]:
    """Emits the forward pass. Returns all the steps, and those that now compute `ends`."""
    for step in ancestors(ends):
        trains = step in watched or any(map(builder.trains, step.weights))
        step.wants_gradient = trains or any(x.wants_gradient for x in step.inputs)
    if builder.options.fusion:
        successors = fuse(ancestors(ends), ends, builder)
        ends = [successors[step] for step in ends]
    steps = ancestors(ends)
    # On a flat background a pool's candidates tie. Winograd's rounding would pick the winner, and
    # unpooling would then make the result depend on the batch size.
    for step in ancestors(step for step in steps if step.exact_ties):
        step.exact_ties = True
    builder.phase = "forward"
    for step in steps:
        builder.step = " + ".join(step.names)
        step.y = step.forward(builder)
    return steps, list(ends)


def _backward(builder: Builder, steps: Sequence[Step], dy: Buffer) -> dict[Step, Buffer]:
    """Emits the backward pass from the last step; a result with several readers sums theirs."""
    gradients = {steps[-1]: dy}
    builder.phase = "backward"
    for step in reversed(steps):
        if not step.wants_gradient or step not in gradients:
            continue
        builder.step = " + ".join(step.names)
        for x, dx in zip(step.inputs, step.backward(builder, gradients[step]), strict=True):
            if dx is not None and x.wants_gradient:
                gradients[x] = add(builder, x.plane, gradients[x], dx) if x in gradients else dx
    return gradients


def _drop_unread(segments: Sequence[list[Task]]) -> None:
    """Removes the tasks whose results nothing reads, such as a scaling that its reader applies."""
    read: set[int] = set()
    for tasks in reversed(segments):
        needed = []
        for task in reversed(tasks):
            if any(not isinstance(y, Buffer) or y.kept or id(y) in read for y in task.writes()):
                read.update(map(id, task.reads() + (task.setup.reads() if task.setup else [])))
                needed.append(task)
        tasks[:] = needed[::-1]


def _finish(
    builder: Builder, steps: Sequence[Step], results: Mapping[Hashable, Buffer], *sources: int
) -> Plan:
    """`sources` has how many targets, and then weights, each sample has."""
    for buffer in results.values():
        buffer.kept = True
    measuring = builder.passes + builder.reducing
    cuts = [0, *(exchange.position for exchange in builder.exchanges), len(measuring)]
    segments = [*(measuring[start:end] for start, end in pairwise(cuts)), builder.updating]
    segments[0][:0] = builder.preparing
    _drop_unread(segments)
    program = Program(segments, builder.batch, builder.options, (steps[0].plane.size, *sources))
    return Plan(
        program, builder.derived, results, exchanges=builder.exchanges, updated=builder.updated
    )


def logits_of(output: Step) -> Step:
    """The step before a final softmax or sigmoid, or else the output itself."""
    squashes = isinstance(output, Activation) and output.function in SQUASHING
    return output.inputs[0] if squashes else output


def _scored(output: Step, criterion: Criterion) -> Step:
    """What the loss reads. Cross-entropies take logits, which cannot saturate."""
    if criterion.kernel.endswith("crossentropy"):
        return logits_of(output)
    if criterion.kernel != "dice" or logits_of(output) is not output:
        return output
    return Activation(output, "sigmoid" if output.plane.channels == 1 else "softmax")


def plan_values(builder: Builder, wanted: Mapping[Hashable, Step]) -> Plan:
    """Computes some steps, and keeps their results."""
    steps, ends = _forward(builder, list(wanted.values()))
    return _finish(builder, steps, {key: end.y for key, end in zip(wanted, ends, strict=True)})


def plan_gradients(builder: Builder, output: Step, wanted: Mapping[Hashable, Step]) -> Plan:
    """Carries a gradient, given as the targets, from the output back to some steps."""
    steps, _ = _forward(builder, [output], set(wanted.values()))
    gradients = _backward(builder, steps, Source(output.plane, TARGETS).forward(builder))
    results = {key: gradients[step] for key, step in wanted.items() if step in gradients}
    return _finish(builder, steps, results, output.plane.size)


def plan_evaluation(builder: Builder, output: Step, trained: Step, criterion: Criterion) -> Plan:
    """Computes the output, kept under None, and the loss of the step that is `trained`."""
    steps, (scored, output) = _forward(builder, [_scored(trained, criterion), output])
    totals = zeros(2)
    _, sources = emit_loss(builder, criterion, scored, totals)
    plan = _finish(builder, steps, {None: output.y}, *sources)
    plan.totals = totals
    return plan


def _clip_factor(builder: Builder, state: TrainingState) -> Buffer | None:
    """What the gradients are multiplied by. It is part of the update, so it follows MPI's sum."""
    if state.rule.global_clipnorm is None:
        return None
    norms, factor = Buffer(1, batched=False, partial=True), Buffer(1, batched=False)
    size = state.all_gradients.size
    measuring = {"x": state.all_gradients, "norm": norms, "size": size}
    task = Task("measure_norm", measuring, size / 4, channels=size, channel_grain=LINE)
    builder.add(task, builder.updating)
    clipping = builder.parts_of(norms) | {"factor": factor, "limit": state.rule.global_clipnorm}
    builder.add(Task("clip_factor", clipping, 0), builder.updating)
    return factor


def plan_training(
    builder: Builder, output: Step, criterion: Criterion, state: TrainingState
) -> Plan:
    """Forward, loss and backward in one segment, and the update in the next."""
    steps, (scored,) = _forward(builder, [_scored(output, criterion)])
    builder.step = "loss"
    dy, sources = emit_loss(builder, criterion, scored, state.totals)
    _backward(builder, steps, dy)
    builder.step, builder.phase = state.rule.kernel, "update"
    factor = _clip_factor(builder, state)
    for weight in state.weights:
        size = weight.size
        arguments = {
            **state.rule._asdict(),
            "gradient": state.gradients[weight],
            "factor": factor,
            "fault": state.fault,
            "weight": weight.value,
            "first": state.first.get(weight),
            "second": state.second.get(weight),
            "size": size,
        }
        task = Task(state.rule.kernel, arguments, 1.5 * size, channels=size, channel_grain=LINE)
        builder.add(task, builder.updating)
    builder.updated += state.weights
    counters = {"counters": state.counters, "size": len(state.counters), "fault": state.fault}
    builder.add(Task("count_step", counters, 0), builder.updating)
    return _finish(builder, steps, {}, *sources)
