"""Merges steps, so that their intermediate results never reach memory."""

from collections import Counter
from collections.abc import Collection, Sequence

from .builder import Builder
from .steps import Activation, MaxPool, Step


def fuse(steps: Sequence[Step], kept: Collection[Step], builder: Builder) -> dict[Step, Step]:
    """Fuses in place, and returns the step that now computes each step's result.

    A result with several readers, or one that is `kept`, stays as it is.
    """
    readers = Counter([*kept, *(x for step in steps for x in step.inputs)])
    successors: dict[Step, Step] = {}

    def attach(step: Step) -> Step:
        """Offers a step to its input; returns whichever of the two ends up computing it."""
        if len(step.inputs) != 1 or readers[step.inputs[0]] != 1:
            return step
        (leader,), step.only_reader = step.inputs, True
        if not leader.absorb(step, builder):
            return step
        leader.names += step.names
        readers[leader] = readers[step]
        return leader

    pools = _pools_after_activations(steps, readers)
    for step in steps:
        if step in successors:
            continue
        step.inputs = [successors[x] for x in step.inputs]
        pool = pools.get(step)
        if pool is None:
            successors[step] = attach(step)
            continue
        # An activation that never decreases commutes with the maximum. Pooling first leaves it a
        # quarter of the values, and lets the pool ride on the step before.
        readers[step], readers[pool] = readers[pool], 1
        pool.inputs, pool.birth, step.birth = step.inputs, step.birth, pool.birth
        step.inputs, step.plane = [attach(pool)], pool.plane
        successors[step] = successors[pool] = attach(step)
    for step in steps:
        step.names = list(dict.fromkeys(step.names))
    return successors


def _pools_after_activations(steps: Sequence[Step], readers: Counter[Step]) -> dict[Step, Step]:
    return {
        step.inputs[0]: step
        for step in steps
        if isinstance(step, MaxPool)
        and not step.is_unpooled
        and isinstance(step.inputs[0], Activation)
        and step.inputs[0].facts.monotonic
        and readers[step.inputs[0]] == 1
    }
