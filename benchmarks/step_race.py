"""Race single steps: verify, then time in alternated rounds, with one process per engine."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import numpy as np

from .environment import Launcher
from .network import Array, Network
from .remote import EngineError, Remote
from .results import Result, Row, advantage

ROUNDS = 3

_MAX_CORES_TAKEN = 0.2
_OUTPUT_TOLERANCE = 1e-4
# Rounding flips a few ReLUs and pool winners among millions, and each flip moves a gradient.
# PyTorch's own float32 gradients of the U-Net are 1.2e-2 from its float64 ones.
_GRADIENT_TOLERANCE = 2e-2


class Contender(NamedTuple):
    """A column of a race: how to start an engine, and the task that it is timed on."""

    launcher: Launcher
    task: str


def race_steps(
    title: str,
    contenders: dict[str, Contender],
    networks: Sequence[Network],
    seconds: float,
    referee: Launcher | None = None,
) -> Result:
    """Time each contender on each network, keeping its best median.

    If there is a referee, the first contender is timed only where the two agree.
    """
    with ExitStack() as stack:
        remotes = {
            name: stack.enter_context(closing(Remote(contender.launcher)))
            for name, contender in contenders.items()
        }
        judge = None
        if referee:
            judge = remotes.get(referee.engine) or stack.enter_context(closing(Remote(referee)))
        versions = {name: remote.call("version") for name, remote in remotes.items()}
        tasks = {name: contender.task for name, contender in contenders.items()}
        rows = [_race(network, remotes, tasks, judge, seconds) for network in networks]
    return Result(f"{title}, ms", rows, versions=versions)


def _race(
    network: Network,
    remotes: dict[str, Remote],
    tasks: dict[str, str],
    judge: Remote | None,
    seconds: float,
) -> Row:
    print(f"{network.name} ({network})", flush=True)
    row = Row(network.name, dict.fromkeys(remotes), network=str(network))
    medians: dict[str, list[tuple[float, float]]] = {name: [] for name in remotes}

    @contextmanager
    def dropping_on_failure(name: str) -> Iterator[None]:
        try:
            yield
        except EngineError as error:
            print(f"{name} failed on {network.name}: {error}", file=sys.stderr)
            del medians[name]

    if judge:
        first = next(iter(remotes))
        expected = judge.call("results", network, tasks[first])
        with dropping_on_failure(first):
            row.error = _compare(remotes[first].call("results", network, tasks[first]), expected)
    for name in medians:
        remotes[name].send("prepare", network, tasks[name])
    for name in list(medians):
        with dropping_on_failure(name):
            remotes[name].receive()
    for _ in range(ROUNDS):
        for name in list(medians):
            with dropping_on_failure(name):
                medians[name].append(remotes[name].call("run_round", seconds))
    for name, rounds in medians.items():
        row.values[name], cores_taken = min(rounds)
        row.disturbed |= cores_taken > _MAX_CORES_TAKEN
    row.ratio = advantage(row.values)
    return row


def _compare(actual: list[Array], expected: list[Array]) -> float:
    """Return the largest error of any array, relative to its norm; raise if one is too large."""
    shapes = [[array.shape for array in arrays] for arrays in (actual, expected)]
    if shapes[0] != shapes[1]:
        raise EngineError(f"Its results have shapes {shapes[0]}, and PyTorch's {shapes[1]}.")
    errors = []
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        # Summed without BLAS, whose threads would spin into the first round.
        error = float(np.sqrt(np.square(ours - theirs).sum() / np.square(theirs).sum()))
        if not error <= (_GRADIENT_TOLERANCE if index else _OUTPUT_TOLERANCE):
            what = f"Gradient {index - 1}, of shape {ours.shape}," if index else "The output"
            raise EngineError(f"{what} differs from PyTorch's by {error:.1e} of its norm.")
        errors.append(error)
    return max(errors)
