"""Tells the values that masks were drawn with from the blends that smoothing left between them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import MAX_MASK_VALUES
from .mask_values import BLEND, COLOUR, TRANSPARENT, channels_of
from .masks import FEW_VALUES, MAX_SMALL, Codes, Tally, between, not_classes
from .picture import UnreadableError

_NEAR = 0.06  # of the whole range: the ringing of a filter, or the noise of a JPEG
_RIM = 2  # pixels


def sharpened(tally: Tally, known: Collection[int] = ()) -> Codes:
    """For each of the tally's codes, that of the value which it stands for.

    Between two values a blend counts as the nearer. Among more it could be of any pair, and is
    BLEND. The `known` codes are values that were drawn with.
    """
    codes, counts = tally.codes, tally.counts
    given = np.isin(codes, [*known, TRANSPARENT])
    # Among thousands of blends, a few fill a speck by chance.
    solid = tally.solid & (counts > 0.002 * counts[~tally.solid].sum()) | given
    if solid.all() or not 0 < solid.sum() <= MAX_MASK_VALUES:
        return codes
    top = 255 if codes[-1] >= COLOUR else max([int(codes[-1]), *(c for c in known if c < COLOUR)])
    places = channels_of(codes).astype(np.float32) / max(1, top)
    sloping = ~solid & (tally.sloping >= 0.3 * counts)
    near = _nearest(places, places[solid])[1] <= _NEAR
    # Thin classes lie between others too, but they are few, and have no values right beside white.
    if top <= MAX_SMALL or codes[-2] <= MAX_SMALL:
        smoothed = (
            sloping.sum() > max(FEW_VALUES, solid.sum()) and counts[~solid].sum() < counts.sum() / 4
        )
    else:
        ringing = near.all() and solid[-1] and not solid[-2] and solid.sum() <= FEW_VALUES
        smoothed = ringing or sloping.sum() > solid.sum()
    if not smoothed:
        return codes

    thin = ~solid & (tally.sloping < 0.2 * counts) & (counts > 0.05 * counts[~solid].sum())
    tones: list[int] = np.flatnonzero(given & (codes != TRANSPARENT)).tolist()
    candidates = np.flatnonzero((solid | thin) & ~given)
    for index in candidates[np.argsort(-counts[candidates])]:
        if not tones or _nearest(places[index, None], places[tones])[1] > _NEAR:
            tones.append(index)
        elif tally.flat[index] > max(0.8 * counts[index], 0.25 * counts[~solid].sum()):
            raise UnreadableError(not_classes(len(codes)))  # two classes, as close as two shades
    targets = np.union1d(codes[tones], [code for code in known if code != TRANSPARENT]).astype(int)
    if len(targets) < 2 - (TRANSPARENT in codes):
        raise UnreadableError(not_classes(len(codes)))
    which, distances = _nearest(places, channels_of(targets).astype(np.float32) / max(1, top))
    result = np.where((distances <= _NEAR) | (len(targets) <= 2), targets[which], BLEND)
    return np.where(codes == TRANSPARENT, codes, result)


def have_rims(planes: Sequence[NDArray[Any]]) -> bool:
    """Whether smoothing has put class numbers between others, as a rim of 1 between 0 and 2.

    A class that truly lies between two is thicker than a rim, or else it is thin everywhere.
    """
    values = np.concatenate([plane.ravel() for plane in planes]).astype(np.int16)
    starts = np.flatnonzero(np.diff(values, prepend=-1))
    runs, lengths = values[starts], np.diff(starts, append=len(values))
    steps, thin = np.diff(runs), lengths[1:-1] <= _RIM
    sloping = steps[:-1] * steps[1:] > 0
    rims = sloping & thin
    rivals = (20, 0.3 * np.sum(np.abs(steps) > 1), 0.5 * sloping.sum(), np.sum(thin & ~sloping))
    if rims.sum() <= max(rivals):
        return False
    commonest = np.bincount(runs[1:-1][rims]).argmax()
    inside = 0
    for plane in planes:
        around = np.array([plane, *_neighbours(plane)])
        inside += int((around == commonest).all(axis=0).sum())
    return bool(inside > np.sum(values == commonest) / 4)


def rims_of(plane: NDArray[Any]) -> NDArray[np.bool_]:
    """The pixels that lie closely between a lower and a higher value."""
    left, right, above, below = _neighbours(plane)
    return between(plane, left, right) | between(plane, above, below)


def _neighbours(plane: NDArray[Any]) -> list[NDArray[Any]]:
    """The values at a rim's width to the left and right of each pixel, and above and below it."""
    wide, inner = np.pad(plane, _RIM, "edge"), slice(_RIM, -_RIM)
    before, after = slice(-2 * _RIM), slice(2 * _RIM, None)
    return [wide[inner, before], wide[inner, after], wide[before, inner], wide[after, inner]]


def _nearest(places: NDArray[Any], targets: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each place the number of the nearest target, and the distance to it."""
    which, least = np.zeros(len(places), np.intp), np.full(len(places), np.inf)
    for number, target in enumerate(targets):
        distances = np.abs(places - target).max(axis=1)
        which[distances < least] = number
        least = np.minimum(least, distances)
    return which, least
