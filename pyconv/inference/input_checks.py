"""Checks that a user's images are on the scale that a model was trained on."""

import warnings
from typing import Any

from numpy.typing import NDArray

from ..data import Recipe
from ..support.arrays import ValueRange

# A dark photo is far fainter than a whole set, but little is much brighter than all of it.
_MAX_FAINTER, _MAX_BRIGHTER = 50, 8
_SAMPLED_VALUES = 12  # evenly spread, these tell the scale of nearly any batch


def check_depth(data: Any, trained: Recipe | None) -> None:
    """Refuses a set that was loaded with 8 bits where training had 16, or the reverse."""
    given = getattr(data, "recipe", None)
    if given and trained and {given.depth, trained.depth} == {"uint8", "uint16"}:
        raise ValueError(
            f"These images were loaded as {given.depth}, but the model's are {trained.depth}, "
            "which is another scale. Load them with the training data's recipe: "
            "data.load(path, recipe=model.recipe)."
        )


def warn_of_scale(images: NDArray[Any], trained: ValueRange | None, stacklevel: int) -> None:
    """Warns if the values are on another scale than the training data's."""
    if trained is None or images.size == 0:
        return
    expected, values = max(-trained[0], trained[1]), images.ravel()
    least, most = expected / _MAX_FAINTER, expected * _MAX_BRIGHTER
    # A sample clears most batches quickly. Only the whole batch can show that all of it is small.
    sample = values[:: values.size // _SAMPLED_VALUES | 1].tolist()
    if least < max(map(abs, sample)) < most:
        return
    span = float(values.min()), float(values.max())
    size = max(-span[0], span[1])
    if expected > 0 and size > 0 and not least < size < most:
        warnings.warn(
            f"These values run from {span[0]:g} to {span[1]:g}, but the model was trained on "
            f"{trained[0]:g} to {trained[1]:g}. Scale them as the training data was scaled.",
            stacklevel=stacklevel + 1,
        )
