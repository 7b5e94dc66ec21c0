"""Evidence that mask values are no classes: they number objects, or leave all but strokes blank."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .masks import Mask

_MANY_OBJECTS, _SEVERAL_OBJECTS = 32, 6
_STROKE_REACH = 3


def may_number_objects(held: Sequence[set[int]]) -> bool:
    """Whether the values of each file, without the background, look counted out or made up."""
    files = [values for values in held if values]
    sizes, everything = [len(values) for values in files], set().union(*files)
    counted = sum(values == set(range(1, len(values) + 1)) for values in files) >= 0.9 * len(files)
    made_up = len(files) > 2 and len(everything) > max(_MANY_OBJECTS / 2, 0.6 * sum(sizes))
    return (counted and len(set(sizes)) >= 3) or made_up or max(sizes, default=0) > _MANY_OBJECTS


def numbers_objects(masks: Sequence[Mask], others: Collection[int], suspected: bool) -> bool:
    """Whether each value but the `others` is one object in these masks.

    Organs are single objects too, so unless the values are `suspected`, there must be several in
    a mask, on a wide background, and with no place of their own.
    """
    single: list[bool] = []
    places: dict[int, list[float]] = {}
    covered = 0.0
    for mask in masks:
        codes, counts = mask.tally.codes, mask.tally.counts
        kept = ~np.isin(codes, list(others))
        covered += counts[kept].sum() / counts.sum() / len(masks)
        plane = mask.painted(np.arange(len(codes), dtype=np.int32))
        single += (_pieces(plane, len(codes))[kept] == 1).tolist()
        if len(single) > max(_SEVERAL_OBJECTS, 2 * sum(single)):
            return False
        across = np.broadcast_to(np.linspace(0, 1, plane.shape[1]), plane.shape)
        centres = np.bincount(plane.ravel(), across.ravel()) / counts
        for code, centre in zip(codes[kept].tolist(), centres[kept].tolist(), strict=True):
            places.setdefault(code, []).append(centre)
    if not single or np.mean(single) < 0.75:
        return False
    wandering = np.median([np.std(centres) for centres in places.values()]) > 0.15
    return suspected or bool(
        wandering and covered < 0.5 and len(single) >= _SEVERAL_OBJECTS * len(masks)
    )


def _pieces(plane: NDArray[Any], count: int) -> NDArray[Any]:
    """Each value's pieces less its holes (its Euler number), counted from its corners."""
    padded = np.pad(plane, ((1, 0), (1, 0)), constant_values=-1)
    left, above = plane == padded[1:, :-1], plane == padded[:-1, 1:]
    outer, inner = ~left & ~above, left & above & (plane != padded[:-1, :-1])
    return np.bincount(plane[outer], minlength=count) - np.bincount(plane[inner], minlength=count)


def shows_strokes(image: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Whether class 0 is only what nobody drew on.

    An object's outline is an edge in the image. A stroke looks like the blank pixels beside it,
    though strokes of different classes differ.
    """
    blank = classes == 0
    if blank.mean() < 0.6:
        return False
    inside, beside = [], []
    for number in np.unique(classes[~blank]):
        own, near = classes == number, np.zeros_like(blank)
        for axis in (0, 1):
            near |= np.roll(own, _STROKE_REACH, axis) | np.roll(own, -_STROKE_REACH, axis)
        if own.sum() >= 8 and (near & blank).any():
            inside.append(np.median(image[own], axis=0))
            beside.append(np.median(image[near & blank], axis=0))
    if len(inside) < 2:
        return False
    contrast = np.ptp(inside, axis=0).max()
    return bool(contrast > image.std() and np.abs(np.subtract(inside, beside)).max() < contrast / 4)
