"""`data.load` against one pass of a two-worker PyTorch DataLoader over class folders.

The files are made once, in .benchmark_cache/, and are in the system's page cache for both sides.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..harness.environment import CACHE
from ..harness.options import PYCONV, Options
from ..harness.process import Remote
from ..harness.results import Result, Row, Target
from ..harness.timing import best_of, time_call

_WORKERS, _BATCH = 2, 64


class Case(NamedTuple):
    """A folder of images of `size` (width, height), loaded at `side`, or 0 for as it is."""

    name: str
    suffix: str
    files: int
    size: tuple[int, int]
    side: int
    min_speed_up: float

    @property
    def folder(self) -> Path:
        """Where its files are."""
        return CACHE / "loading" / self.name


CASES = (
    Case("photos", "jpg", 400, (500, 375), 224, 1),
    Case("tiny-pngs", "png", 60_000, (28, 28), 0, 1),
    Case("large-jpegs", "jpg", 24, (4000, 3000), 224, 2),
)
MANY = Case("many-pngs", "png", 200_000, (28, 28), 0, 1)


def loading(options: Options) -> Iterator[Result]:
    """Time each side from the folder's name to its last image."""
    cases, rows = options.select(CASES), []
    with ExitStack() as stack:
        launchers = options.contenders("train", among=["torch"], variables={})
        remotes = {each.name: stack.enter_context(Remote(each)) for each in launchers}
        for case in cases:
            PYCONV.run(_make_files, case)
            timers = {
                name: partial(remote.call, _theirs if name == "torch" else _ours, case)
                for name, remote in remotes.items()
            }
            rows.append(row := Row.compared(case.name, best_of(timers, options.rounds)))
            if row.ratio:
                row.target = Target(f"{case.min_speed_up}×", row.ratio >= case.min_speed_up)
    yield Result("loading", "Loading a folder of images, s", rows, summarised=False)
    if not options.workloads:
        PYCONV.run(_make_files, MANY)
        row = Row.compared(f"{MANY.files:,} PNGs", PYCONV.run(_split_and_load, options.rounds))
        row.target = Target("1×", (row.ratio or 0) >= 1)
        title = "Finding near-copies and splitting, against loading, s of CPU"
        yield Result("near-copies", title, [row], "load / split", summarised=False)


def _make_files(case: Case) -> None:
    """Write garments, or crops of the cat with a sensor's noise, into four class folders."""
    import pyconv

    folder = case.folder
    if len(list(folder.glob("*/*"))) == case.files:
        return
    random, garments = np.random.default_rng(0), pyconv.data.load("fashion").images[..., 0]
    cat = Image.fromarray(pyconv.data.photo())
    grain = random.normal(0, 4, (*case.size[::-1], 3)).astype(np.int16)
    for number in range(case.files):
        if case.side:
            left, top = random.uniform(0, 50, 2)
            crop = np.asarray(cat.resize(case.size, box=(left, top, left + 330, top + 248)))
            pixels = (crop + grain).clip(0, 255).astype(np.uint8)
        else:
            lap, place = divmod(number, len(garments))  # moved, so that no two files are equal
            pixels = np.roll(garments[place], divmod(lap, 7), (0, 1))
        (folder / str(number % 4)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number % 4}/{number}.{case.suffix}", quality=92)


def _ours(case: Case) -> float:
    from pyconv import data

    def load() -> None:
        assert len(data.load(case.folder, image_size=case.side or None)) == case.files

    return time_call(load)


def _split_and_load(rounds: int) -> dict[str, float]:
    """Each round leaves out one more image, since a search of the same ones is remembered."""
    from pyconv import data

    splits, loads = [], []
    for number in range(rounds):
        start = time.process_time()
        images = data.load(MANY.folder)
        loaded = time.process_time()
        images[number:].split(0.2)
        splits.append(time.process_time() - loaded)
        loads.append(loaded - start)
    return {"split": min(splits), "load": min(loads)}


def _theirs(case: Case) -> float:
    import torch

    def load() -> None:
        folder = _ImageFolder(case)
        # Small sets still give each worker an equal share.
        batch = min(_BATCH, len(folder) // (4 * _WORKERS))
        loader = torch.utils.data.DataLoader(folder, batch, num_workers=_WORKERS)
        assert sum(len(images) for images, _ in loader) == case.files

    return time_call(load)


class _ImageFolder:
    """Images stay 8-bit and, at a side of 0, as they are: the least work that gives a batch."""

    def __init__(self, case: Case) -> None:
        import torch

        classes = enumerate(sorted(case.folder.iterdir()))
        self.samples = [
            (str(file), label) for label, folder in classes for file in folder.iterdir()
        ]
        self.side, self.to_tensor = case.side, torch.from_numpy

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self.samples[index]
        with Image.open(path) as image:
            size = (self.side, self.side)
            pixels = np.array(image.resize(size, Image.Resampling.BILINEAR) if self.side else image)
        return self.to_tensor(pixels), label
