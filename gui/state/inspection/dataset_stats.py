"""What a data set holds: its classes' sizes, and an order in which to show its images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyconv.data import Augment, Dataset
from pyconv.metrics import COLUMN_TASKS, classes_of

from ..jobs import BackgroundJob
from ..training.catalogue import Data
from . import overlays
from .overlays import Rgb, Span

_COUNTED_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class SplitStats:
    """One side of the split. `counts` has each class's or tag's images, or each class's pixels.

    `classes` has each image's class, if it has one. In `order` the classes take turns.
    """

    images: Dataset
    counts: NDArray[np.int64]
    classes: NDArray[np.int64] | None
    order: NDArray[np.int64]
    columns: NDArray[Any] | None = None  # each image's tags or numbers

    @property
    def void(self) -> int:
        """How many pixels of its masks have no class."""
        if self.images.ignore_class is None:
            return 0
        return int(len(self.images) * self.images.labels[0].size - self.counts.sum())

    def listed(self, number: int | None) -> NDArray[np.int64]:
        """The places of one class's or tag's images, of all from a number's lowest, or of all."""
        if number is not None and self.columns is not None:
            values, tags = self.columns[:, number], self.images.task == "tags"
            return np.flatnonzero(values) if tags else np.argsort(values, kind="stable")
        if number is None or self.classes is None:
            return self.order
        return np.flatnonzero(self.classes == number)


@dataclass(frozen=True, eq=False)
class DatasetStats:
    """`span` is the one scale on which all the images are shown."""

    data: Data
    train: SplitStats
    validation: SplitStats
    span: Span
    reading: list[tuple[str, str]]  # titled lines on how it was read, apart from the skipped files

    @property
    def background(self) -> int | None:
        """With masks, the commonest class, which overlays leave clear."""
        return int(self.train.counts.argmax()) if self.data.has_masks else None

    def picture(self, image: NDArray[np.generic], label: NDArray[np.generic]) -> Rgb:
        """An image, under its mask if it has one."""
        plain, clear = overlays.plain(image, self.span), self.background
        if clear is None:
            return plain
        masked = overlays.masked(plain, label, clear)
        return overlays.striped(masked, label, self.data.train.ignore_class)


def compute_stats(data: Data, job: BackgroundJob) -> DatasetStats:
    """Count both parts."""
    parts = (_part(images, data, job) for images in (data.train, data.validation))
    return DatasetStats(data, next(parts), next(parts), overlays.span_of(data.train), _lines(data))


def _lines(data: Data) -> list[tuple[str, str]]:
    if (reading := data.train.reading) is None:
        return []
    skipped = dict(data.train.skipped)
    unused = [(name, reason) for name, reason in reading.unused if name not in skipped]
    return list(replace(reading, unused=unused).lines())


def _part(images: Dataset, data: Data, job: BackgroundJob) -> SplitStats:
    count, order = len(data.class_names), np.arange(len(images))
    counts = np.zeros(count, np.int64)
    if data.has_masks:
        step = max(1, _COUNTED_AT_ONCE // images.labels[0].size)
        for start in range(0, len(images), step):
            job.report(start, len(images))
            counts += _counted(images.labels[images.rows[start : start + step]], count)
        return SplitStats(images, counts, None, order)
    labels = images.labels[images.rows].reshape(len(images), -1)
    if data.task in COLUMN_TASKS:
        found = np.count_nonzero(labels, axis=0) if data.task == "tags" else counts
        return SplitStats(images, found, None, order, labels)
    if labels.shape[1] > 1 and (labels.sum(axis=1) == 1).all():
        labels = classes_of(labels)[:, None]
    if labels.shape[1] > 1 or (labels != labels.astype(np.int64)).any():
        return SplitStats(images, counts, None, order)
    classes = labels.ravel().astype(np.int64)
    grouped = np.argsort(classes, kind="stable")
    turn = order - np.searchsorted(classes[grouped], classes[grouped])
    return SplitStats(
        images, _counted(classes, count), classes, grouped[np.argsort(turn, kind="stable")]
    )


def _counted(labels: NDArray[np.generic], classes: int) -> NDArray[np.int64]:
    numbers = labels.ravel().astype(np.int64)
    return np.bincount(numbers[(numbers >= 0) & (numbers < classes)], minlength=classes)


def variants(
    stats: DatasetStats, images: Dataset, place: int, augment: Augment, count: int, seed: int
) -> list[Rgb]:
    """One image as it is, then as `count` batches might see it."""
    row = images.rows[place]
    changed = augment.apply(
        images.images, images.labels, [row] * count, np.random.default_rng(seed)
    )
    pairs = [(images.images[row], images.labels[row]), *zip(*changed, strict=True)]
    return [stats.picture(image, label) for image, label in pairs]
