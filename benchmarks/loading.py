"""Loading against a PyTorch DataLoader, and what augmentation costs `fit`.

Run `python -m benchmarks.loading`, with nothing else running. The files are made once, in
.benchmark_cache/, and are in the system's page cache for both sides. Each figure is the best of
a few turns.
"""

import argparse
import json
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import pyconv

from .engines.for_pyconv import Pyconv
from .environment import CACHE, Launcher, describe_machine, install_peers
from .network import Network
from .workloads import STANDARD

TURNS = 3
AUGMENT = pyconv.data.Augment(flip=True, shift=0.1, degrees=15, zoom=0.1, brightness=0.1)
MIN_SHARE = 0.75
STEPS = 100


class Case(NamedTuple):
    """A folder of `count` files of `size` (width, height), loaded at `side`, or 0 for as it is."""

    name: str
    suffix: str
    count: int  # type: ignore[assignment]
    size: tuple[int, int]
    side: int
    target: float


CASES = (
    Case("photos", "jpg", 400, (500, 375), 224, 1),
    Case("tiny-pngs", "png", 60_000, (28, 28), 0, 1),
    Case("large-jpegs", "jpg", 24, (4000, 3000), 224, 2),
)


def make_files(case: Case) -> Path:
    """Write garments, or crops of the cat with a sensor's noise, into four class folders."""
    folder = CACHE / "loading" / case.name
    if len(list(folder.glob("*/*"))) == case.count:
        return folder
    random, garments = np.random.default_rng(0), pyconv.data.load("fashion").images[..., 0]
    cat = Image.fromarray(pyconv.data.photo())
    grain = random.normal(0, 4, (*case.size[::-1], 3)).astype(np.int16)
    for number in range(case.count):
        if case.side:
            left, top = random.uniform(0, 50, 2)
            crop = np.asarray(cat.resize(case.size, box=(left, top, left + 330, top + 248)))
            pixels = (crop + grain).clip(0, 255).astype(np.uint8)
        else:
            pixels = garments[number % len(garments)]
        (folder / str(number % 4)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number % 4}/{number}.{case.suffix}", quality=92)
    return folder


def best_of(*timers: Callable[[], float]) -> list[float]:
    """Run the timers in turns, and return the least seconds of each."""
    return list(np.min([[timer() for timer in timers] for _ in range(TURNS)], axis=0))


def race_loading(case: Case, peer: subprocess.Popen[bytes]) -> bool:
    """Time both sides from the folder's name to its last image."""
    folder = make_files(case)

    def theirs() -> float:
        assert peer.stdin
        assert peer.stdout
        peer.stdin.write(json.dumps([str(folder), case.side]).encode() + b"\n")
        return float(peer.stdout.readline())

    def load() -> None:
        assert len(pyconv.data.load(folder, image_size=case.side or None)) == case.count

    ours, other = best_of(partial(timeit.timeit, load, number=1), theirs)
    print(
        f"{case.name}: {ours:.2f} s against {other:.2f} s, {other / ours:.2f}× "
        f"(target {case.target}×)"
    )
    return other / ours >= case.target


def race_augmenting(network: Network) -> bool:
    """Time an augmented epoch against as many bare steps."""
    model, random = Pyconv(network).model, np.random.default_rng(0)
    x = random.integers(256, size=(STEPS * network.batch, *network.input_dims), dtype=np.uint8)
    y = random.integers(2, size=len(x))
    step = partial(model.train_on_batch, x[: network.batch], y[: network.batch])
    fit = partial(model.fit, x, y, batch_size=network.batch, augment=AUGMENT, verbose=0)
    bare, augmented = best_of(
        partial(timeit.timeit, step, number=STEPS), partial(timeit.timeit, fit, number=1)
    )
    print(f"{network.name}: augmented fit keeps {bare / augmented:.0%} (target {MIN_SHARE:.0%})")
    return bare / augmented >= MIN_SHARE


def main() -> None:
    """Run the races, and fail if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="an interpreter that already has PyTorch and Pillow")
    parser.add_argument("--only", choices=("load", "augment"))
    options = parser.parse_args()
    print(describe_machine())
    missed = []
    if options.only != "augment":
        launcher = Launcher("pytorch", options.python or install_peers())
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with launcher.start("loading_peer", **pipes) as peer:
            missed += [case.name for case in CASES if not race_loading(case, peer)]
    if options.only != "load":
        missed += [network.name for network in STANDARD if not race_augmenting(network)]
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
