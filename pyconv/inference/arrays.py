"""A model's outputs for a batch of samples."""

from typing import Any

import numpy as np

from ..core.batches import as_images, batches_of
from ..core.network import Network
from ..engine.runner import Batch
from ..engine.storage import Floats
from .input_checks import check_scale
from .matching import check_scorable, with_scaled_images


def predict(
    model: Network, x: Any, batch_size: int | None = None, verbose: int = 0, checked: bool = False
) -> Floats:
    """The outputs for an array or a `Dataset`. `checked` says that its scale is the right one."""
    rows = getattr(x, "rows", None)
    if rows is not None:
        check_scorable(model, x)
        x = with_scaled_images(model, x).images
    try:
        graph, lock, runner = model.current()
    except ValueError:
        model.images_of(x)  # which builds a Sequential that waits for its first data
        graph, lock, runner = model.current()
    images = as_images(x, graph.input_dims)
    if not checked:
        check_scale(images, model.input_range)
    count = len(images if rows is None else rows)
    shape = (count, *graph.output_dims(images.shape[1:]))
    if count == 1 and batch_size is None and not verbose:  # where microseconds show
        with lock:
            return runner.output(Batch(images, None, rows)).reshape(shape).copy()
    outputs = np.empty(shape, np.float32)
    batches = batches_of(images, rows, batch_size)
    if verbose:
        from ..support.terminal import tracked

        batches = tracked(batches, "Predicting", count, lambda item: item[1].size)
    for place, batch in batches:
        with lock:
            outputs[place].reshape(-1)[...] = runner.output(batch)
    return outputs
