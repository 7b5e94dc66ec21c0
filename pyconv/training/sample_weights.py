"""Checks `sample_weight`, and ties it to the samples so that it follows them through a split."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data import Dataset
from ..engine.program import readable
from ..support.arrays import value_range
from ..support.validation import as_real_array


def checked_weights(given: Any, count: int) -> NDArray[Any] | None:
    """The weights of that many samples, as kernels can read them. None stays None."""
    if given is None:
        return None
    weights = as_real_array("sample_weight", given)
    if weights.shape[:1] != (count,) or not weights.size:
        raise ValueError(
            f"x has {count} samples, but sample_weight has shape {weights.shape}. Give a weight "
            "for each sample."
        )
    if (least := value_range(weights, None, "sample_weight")[0]) < 0:
        raise ValueError(f"sample_weight holds {least:g}; expected numbers of at least 0.")
    return readable(weights)


def weighted(data: Dataset, given: Any) -> Dataset:
    """The set with those weights, which are in the order of its own samples."""
    if (weights := checked_weights(given, len(data))) is None:
        return data
    if not weights.any():
        raise ValueError("Every value of sample_weight is 0; expected at least one above it.")
    result = copy.copy(data)
    if np.array_equal(data.rows, np.arange(len(data.images))):
        result.sample_weight = weights
        return result
    result.sample_weight = np.zeros((len(data.images), *weights.shape[1:]), weights.dtype)
    result.sample_weight[data.rows] = weights
    if not np.array_equal(result.sample_weight[data.rows], weights):
        raise ValueError(
            "The Dataset lists a sample twice, and sample_weight gives it two weights. Give it one."
        )
    return result
