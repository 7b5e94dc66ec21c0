"""Which samples belong together: those of one group, and the versions of one picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .likeness import Part, near_copies
from .splitting import Marks, Numbers

# A family with more of its class than this is what the class looks like, and not one picture.
_MAX_SHARE, _MAX_VERSIONS = 0.8, 10
_LIMITS = (0.5, 0.25, 0.125, -1)  # of distance; each is tried on what the last left chained


def joined(families: Numbers, first: Numbers, second: Numbers) -> Numbers:
    """Unite the families of each pair of samples. A family's number is its first sample's place."""
    families = families.copy()
    while (apart := families[first] != families[second]).any():
        first, second = first[apart], second[apart]
        one, other = families[first], families[second]
        np.minimum.at(families, np.maximum(one, other), np.minimum(one, other))
        while not np.array_equal(families, roots := families[families]):
            families = roots
    return families


def firsts_of(values: NDArray[np.generic]) -> Numbers:
    """For each value, the place of the first that equals it."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts[inverse]


def united(families: Numbers, values: NDArray[np.generic] | None) -> Numbers:
    """The families, with those united whose samples have equal values."""
    if values is None:
        return families
    return joined(families, np.arange(len(families)), firsts_of(values))


class Families:
    """The copies and near-copies among the samples of some parts, counted through them all.

    Attributes:
        exact: For each sample, the place of the first with its key.
        near: The same for the first version of its picture.
        chained: The samples of families that took up most of a class, and so were broken up.
    """

    def __init__(self, parts: Sequence[Part], keys: NDArray[np.uint64], strata: Numbers) -> None:
        self.exact, self._strata = firsts_of(keys), strata
        self._distinct = self.exact == np.arange(len(keys))
        marks = np.split(
            self._distinct, np.cumsum([len(rows) for _, rows in parts[:-1]], dtype=int)
        )
        parts = [(images, rows[kept]) for (images, rows), kept in zip(parts, marks, strict=True)]
        first, second, distance = near_copies(parts, keys[self._distinct])
        first, second = np.flatnonzero(self._distinct)[np.stack([first, second])]
        self.near = joined(self.exact, first, second)
        self.chained = chained = self._too_large()
        for limit in _LIMITS:
            if not chained.any():
                break
            kept = ~chained[first] | (distance <= limit)
            first, second, distance = first[kept], second[kept], distance[kept]
            self.near = joined(self.exact, first, second)
            chained = self._too_large()

    def _too_large(self) -> Marks:
        families, strata = self.near[self._distinct], self._strata[self._distinct]
        totals = np.bincount(strata)
        cells, sizes = np.unique(families * len(totals) + strata, return_counts=True)
        family, stratum = np.divmod(cells, len(totals))
        return np.isin(
            self.near, family[sizes > np.maximum(_MAX_SHARE * totals[stratum], _MAX_VERSIONS)]
        )

    def in_stretches(self, count: int) -> Numbers:
        """`near`, with each class's chain in that many runs of consecutive samples.

        If it is a film, only the frames at the cuts then have a neighbour on the other side.
        """
        places = np.flatnonzero(self.chained)
        families = self.near[places]
        strata = self._strata[families]
        order = np.lexsort((families, strata))
        places, families, strata = places[order], families[order], strata[order]
        start, totals = firsts_of(strata), np.bincount(strata)
        stretch = (firsts_of(families) - start) * count // totals[strata]
        return joined(self.near, places, places[firsts_of(strata * count + stretch)])
