"""What each layer computes for one image."""

import os
from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ..core import lowering
from ..core.layer import known
from ..core.network import Network
from ..engine.runner import Batch
from ..engine.storage import Floats
from ..support.validation import as_real_array


def one_image(model: Network, image: ArrayLike) -> NDArray[Any]:
    """A batch of that one image, which may already be one."""
    if isinstance(image, str | os.PathLike):
        raise TypeError(f"The image is the path {image!r}; model.prepare(path) gives its array.")
    values = as_real_array("The image", image)
    batched = values.ndim == len(model.input.dims) + 1
    if batched and len(values) != 1:
        raise ValueError(
            f"The image has shape {values.shape}, which is a batch. Give one of them, such as x[0]."
        )
    return model.images_of(values if batched else values[None])


def keys_of(model: Network, before_activation: bool) -> dict[str, Hashable]:
    """The key of each node's step, by the node's name."""
    return {
        node.name: lowering.before_activation(node.name) if before_activation else node.name
        for node in model.nodes
    }


def activations(
    model: Network, image: ArrayLike, before_activation: bool = False
) -> dict[str, Floats]:
    """`{layer name: its output}` for one image, with no batch axis, starting with "input".

    With `before_activation`, a layer that has an activation gives its values before it.
    These are the kernels' own numbers, with nothing fused and every sum taken directly.
    """
    images = one_image(model, image)
    dims = model.dims_for(images.shape[1:])
    keys = keys_of(model, before_activation)
    with model.lock:
        values = model.runner.values(Batch(images), list(keys.values()), plain=True)
        return {name: values[key].reshape(known(dims[name])).copy() for name, key in keys.items()}
