"""Race whole scripts on Fashion-MNIST, each in a new process."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .environment import Launcher
from .remote import EngineError
from .results import Result, Row, advantage
from .step_race import ROUNDS


class _Run(NamedTuple):
    seconds: float
    accuracy: float
    megabytes: float


def race_scripts(launchers: Sequence[Launcher], folder: Path) -> Result:
    """Keep each engine's best time and least memory over alternated rounds.

    A peer that took over twice as long as another runs only once: it sets no ratio, and its
    rounds would take minutes.
    """
    runs: dict[str, list[_Run]] = {launcher.engine: [] for launcher in launchers}
    for _ in range(ROUNDS):
        for launcher in launchers:
            runs[launcher.engine].append(_run(launcher, folder, epochs=2))
        ours, *peers = launchers
        best = {peer.engine: min(runs[peer.engine]).seconds for peer in peers}
        launchers = [ours, *(peer for peer in peers if best[peer.engine] <= 2 * min(best.values()))]
    seconds = Row("seconds", {name: min(run.seconds for run in runs[name]) for name in runs})
    memory = Row("peak MB", {name: min(run.megabytes for run in runs[name]) for name in runs})
    seconds.ratio, memory.ratio = advantage(seconds.values), advantage(memory.values)
    accuracy = Row("accuracy", {name: runs[name][0].accuracy for name in runs})
    title = "A whole script: import, two epochs of mnist-convnet on Fashion-MNIST, score"
    return Result(title, [seconds, memory, accuracy], "best peer / pyconv", summarised=False)


def measure_accuracy(launcher: Launcher, folder: Path) -> Result:
    """Score mnist-convnet on the test set after 2 epochs, and after 10."""
    rows = [
        Row(f"{epochs} epochs", {launcher.engine: _run(launcher, folder, epochs).accuracy})
        for epochs in (2, 10)
    ]
    return Result("Test accuracy of mnist-convnet on Fashion-MNIST", rows)


def _run(launcher: Launcher, folder: Path, epochs: int) -> _Run:
    if not (folder / "train-images-idx3-ubyte.gz").exists():
        raise EngineError(
            f"{folder} lacks Fashion-MNIST's gzipped IDX files. Install Debian's "
            "dataset-fashion-mnist, or name their folder with --fashion-mnist."
        )
    start = time.perf_counter()
    process = launcher.start("script", folder.absolute(), epochs, stdout=subprocess.PIPE)
    output, _ = process.communicate()
    seconds = time.perf_counter() - start
    if process.returncode:
        raise EngineError(f"{launcher.engine} failed:\n{launcher.log.read_text()[-2000:]}")
    run = _Run(seconds, *map(float, output.split()[-2:]))
    print(f"{launcher.engine}: {seconds:.1f} s, {run.megabytes:.0f} MB", flush=True)
    return run
