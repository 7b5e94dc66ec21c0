"""Race single steps: verify, then time in alternated rounds, with one process per contender."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from ..engines.workload import Array, Workload
from . import step_timer
from .machine import peak_megabytes
from .options import Options
from .process import BenchmarkError, Launcher, Remote
from .results import Result, Row

_MAX_CORES_TAKEN = 0.2
_OUTPUT_TOLERANCE = 1e-4
# Rounding flips a few ReLUs and pool winners among millions, and each flip moves a gradient.
# PyTorch's own float32 gradients of the U-Net are 1.2e-2 from its float64 ones.
_GRADIENT_TOLERANCE = 2e-2


def race_engines(
    key: str,
    title: str,
    workloads: Sequence[Workload],
    task: str,
    options: Options,
    variables: Mapping[str, str] = {},
) -> Result:
    """Check pyconv, then race it against the baseline and the peers. All get the `variables`."""
    contenders = [(each.with_variables(**variables), task) for each in options.contenders(task)]
    if referee := options.referee():
        referee = referee.with_variables(**variables)
    return race_steps(key, title, workloads, contenders, options, referee)


def race_steps(
    key: str,
    title: str,
    workloads: Sequence[Workload],
    contenders: Sequence[tuple[Launcher, str]],
    options: Options,
    referee: Launcher | None = None,
) -> Result:
    """Time each launcher at its task on each workload, keeping its best median.

    If there is a referee, the first contender is timed only where the two agree.
    """
    with ExitStack() as stack:
        remotes = {each.name: stack.enter_context(Remote(each)) for each, _ in contenders}
        judge = None
        if referee:
            judge = remotes.get(referee.name) or stack.enter_context(Remote(referee))
        versions = {
            name: remote.call(step_timer.version, remote.launcher.engine)
            for name, remote in remotes.items()
        }
        tasks = {launcher.name: task for launcher, task in contenders}
        rows = [_race(workload, remotes, tasks, judge, options) for workload in workloads]
    return Result(key, f"{title}, ms", rows, versions=versions)


def race_memory(
    key: str, title: str, workloads: Sequence[Workload], contenders: Sequence[tuple[Launcher, str]]
) -> Result:
    """Measure the peak of a fresh process that builds each workload and takes two steps.

    The launchers should not keep freed memory, which makes PyTorch faster but raises its peak.
    """
    rows = []
    for workload in workloads:
        peaks = {}
        for launcher, task in contenders:
            with Remote(launcher) as remote:
                remote.call(step_timer.prepare, launcher.engine, workload, task)
                peaks[launcher.name] = remote.call(peak_megabytes)
        rows.append(Row.compared(workload.name, peaks))
    return Result(key, f"{title}, MB", rows, "saving", summarised=False)


def _race(
    workload: Workload,
    remotes: dict[str, Remote],
    tasks: dict[str, str],
    judge: Remote | None,
    options: Options,
) -> Row:
    print(f"{workload.name} ({workload})", flush=True)
    medians: dict[str, list[tuple[float, float]]] = {name: [] for name in remotes}

    @contextmanager
    def dropping_on_failure(name: str) -> Iterator[None]:
        try:
            yield
        except BenchmarkError as failure:
            print(f"{name} failed on {workload.name}: {failure}", file=sys.stderr)
            del medians[name]

    def results(remote: Remote, task: str) -> list[Array]:
        return remote.call(step_timer.first_results, remote.launcher.engine, workload, task)

    error = None
    if judge:
        first = next(iter(remotes))
        expected = results(judge, tasks[first])
        with dropping_on_failure(first):
            error = _compare(results(remotes[first], tasks[first]), expected, judge.launcher.name)
    for name in medians:
        remotes[name].send(step_timer.prepare, remotes[name].launcher.engine, workload, tasks[name])
    for name in list(medians):
        with dropping_on_failure(name):
            remotes[name].receive()
    for _ in range(options.rounds):
        for name in list(medians):
            with dropping_on_failure(name):
                medians[name].append(remotes[name].call(step_timer.run_round, options.seconds))

    best = {name: min(rounds) for name, rounds in medians.items()}
    values = {name: best[name][0] if name in best else None for name in remotes}
    row = Row.compared(workload.name, values)
    row.network, row.error = str(workload), error
    row.disturbed = any(cores_taken > _MAX_CORES_TAKEN for _, cores_taken in best.values())
    return row


def _compare(actual: list[Array], expected: list[Array], referee: str) -> float:
    """Return the largest error of any array, relative to its norm; raise if one is too large."""
    shapes = [[array.shape for array in arrays] for arrays in (actual, expected)]
    if shapes[0] != shapes[1]:
        raise BenchmarkError(f"Its results have shapes {shapes[0]}, and {referee}'s {shapes[1]}.")
    errors = []
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        # Summed without BLAS, whose threads would spin into the first round.
        error = float(np.sqrt(np.square(ours - theirs).sum() / np.square(theirs).sum()))
        if not error <= (_GRADIENT_TOLERANCE if index else _OUTPUT_TOLERANCE):
            what = f"Gradient {index - 1}, of shape {ours.shape}," if index else "The output"
            raise BenchmarkError(f"{what} differs from {referee}'s by {error:.1e} of its norm.")
        errors.append(error)
    return max(errors)
