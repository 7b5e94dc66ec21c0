"""Measures the training data for the Normalization layers that were left unset."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import layers
from ..core.trainable import TrainableNetwork
from ..engine.program import readable
from ..engine.runner import Batch

_MAX_ADAPTED_VALUES = 1 << 23  # an even sample of this many gives the statistics to 3 digits
_BATCH_VALUES, _MAX_BATCH = 1 << 22, 256


def adapt_normalizations(
    model: TrainableNetwork,
    samples: NDArray[np.int64],
    images_of: Callable[[NDArray[np.int64]], NDArray[Any]],
) -> None:
    """Gives each unset Normalization the statistics of what reaches it from these samples."""

    def batches() -> Iterator[Batch]:
        size, chosen = images_of(samples[:1]).size, samples
        if len(chosen) > (most := max(1024, _MAX_ADAPTED_VALUES // size)):
            chosen = np.sort(np.random.default_rng(0).choice(chosen, most, replace=False))
        step = min(_MAX_BATCH, max(1, _BATCH_VALUES // size))
        for start in range(0, len(chosen), step):
            yield Batch(readable(images_of(chosen[start : start + step])))

    with model.lock:
        for node in model.nodes:
            if isinstance(node.layer, layers.Normalization) and node.layer.is_unset:
                name = node.inputs[0].name
                node.layer.adapt_to(model.runner.values(batch, [name])[name] for batch in batches())
