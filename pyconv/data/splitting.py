"""Which samples a split holds out."""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Marks = NDArray[np.bool_]

_MIN_LONE_VALUES = 10
_SALT = 0x73706C6974


def strata_of(labels: NDArray[Any], task: str | None) -> Numbers:
    """A number for each sample's class, be the labels `(n,)`, `(n, 1)` or one-hot.

    A sample with tags counts under its rarest. Numbers, and targets that mostly differ
    from all others are not classes: they form one stratum.
    """
    if labels.size and task != "numbers":
        values = np.ascontiguousarray(labels).reshape(len(labels), -1)
        if task == "tags":
            present = values > 0.5
            rarity = np.where(present, present.sum(axis=0), len(values) + 1)
            return np.where(present.any(axis=1), rarity.argmin(axis=1) + 1, 0)
        whole_rows = values.view(np.dtype((np.void, values[0].nbytes))).ravel()
        _, classes, sizes = np.unique(whole_rows, return_inverse=True, return_counts=True)
        if np.sum(sizes == 1) <= len(values) / 2:
            return classes
    return np.zeros(len(labels), np.int64)


def luck_of(rows: Numbers, seed: int, of_numbers: bool) -> NDArray[np.uint64]:
    """A random number for each row, which later rows do not change."""
    # Unsalted, this is the stream of default_rng(seed), and would sort targets drawn from that.
    # Only the usual split of classes and masks is left so, since saved models are scored on it.
    entropy = [seed, _SALT] if seed or of_numbers else seed
    # NumPy keeps a bit generator's raw stream the same in every version, unlike its shuffles.
    return np.random.PCG64(entropy).random_raw(int(rows.max()) + 1)[rows]


def _filling(sizes: Numbers, quota: int, most: int) -> list[int]:
    """The first sizes that fit in the quota, and the smallest other if that comes nearer to it."""
    taken: list[int] = []
    for place, size in enumerate(sizes.tolist()):
        if quota == 0 or len(taken) == most:
            return taken
        if size <= quota:
            taken.append(place)
            quota -= size
    if len(taken) < most:
        others = np.delete(np.arange(len(sizes)), taken)
        smallest = int(others[sizes[others].argmin()])
        if not taken or sizes[smallest] < 2 * quota:
            taken.append(smallest)
    return taken


class Units:
    """Samples in bundles that a split keeps whole. Equal numbers in `bundles` make one.

    A bundle's size is the sum of its samples' `weights`, and its stratum the rarest of theirs.
    """

    def __init__(
        self, bundles: Numbers, strata: Numbers, weights: Marks, luck: NDArray[np.uint64]
    ) -> None:
        _, firsts, self.of_sample = np.unique(bundles, return_index=True, return_inverse=True)
        self.luck, self.sizes = luck[firsts], np.bincount(self.of_sample[weights])
        by_rarity = np.argsort(np.bincount(strata), kind="stable")
        rarest = np.full(len(firsts), len(by_rarity))
        np.minimum.at(rarest, self.of_sample, np.argsort(by_rarity)[strata])
        self.strata = by_rarity[rarest]
        # Such as an age for each patient: as with single samples, those are not classes.
        if np.sum(np.bincount(self.strata) == 1) > max(len(firsts) / 2, _MIN_LONE_VALUES):
            self.strata = np.zeros_like(self.strata)

    def __len__(self) -> int:
        return len(self.sizes)

    def held_out(self, fraction: float, barred: Marks | None = None) -> Marks:
        """Mark about `fraction` of the samples, in proportion from each stratum.

        A stratum of two bundles or more lands on both sides, and one of a single bundle is not
        held out. Nor is a bundle with a `barred` sample, even if that leaves too few.
        """
        closed = np.zeros(len(self), np.bool_)
        if barred is not None:
            closed[self.of_sample[barred]] = True
        order = np.lexsort((self.luck, closed, self.strata))
        quotas, held = self._quotas(fraction, order, closed), np.zeros(len(self), np.bool_)
        for members in self._by_stratum(order):
            free = members[~closed[members]]
            most = min(len(free), len(members) - 1)
            held[free[_filling(self.sizes[free], quotas[self.strata[members[0]]], most)]] = True
        return held[self.of_sample]

    def _by_stratum(self, order: Numbers) -> list[Numbers]:
        return np.split(order, np.flatnonzero(np.diff(self.strata[order])) + 1)

    def _quotas(self, fraction: float, order: Numbers, closed: Marks) -> Numbers:
        """How many samples each stratum would give if they were not bundled."""
        units = order.repeat(self.sizes[order])
        strata = self.strata[units]
        totals = np.bincount(strata)
        rank = np.arange(len(units)) - (totals.cumsum() - totals)[strata]
        # Each stratum is spread evenly along one queue, so any head of it has them in proportion.
        place = (rank + 0.5) / totals[strata]
        place[rank == 0] = 0
        place[(rank == totals[strata] - 1) | closed[units]] = 1
        count = np.clip(round(fraction * len(units)), np.sum(place == 0), np.sum(place < 1))
        head = np.lexsort((self.luck[units], place))[:count]
        return np.bincount(strata[head], minlength=len(totals))

    def folds(self, count: int) -> Numbers:
        """Each sample's fold. A bundle joins the one with least of its stratum, then of all."""
        fold, totals = np.empty(len(self), np.int64), [0] * count
        order = np.lexsort((self.luck, -self.sizes, self.strata))
        for members in self._by_stratum(order):
            queue = sorted((0, total, number) for number, total in enumerate(totals))
            for unit, size in zip(members.tolist(), self.sizes[members].tolist(), strict=True):
                share, _, number = queue[0]
                fold[unit] = number
                totals[number] += size
                heapq.heapreplace(queue, (share + size, totals[number], number))
        return fold[self.of_sample]
