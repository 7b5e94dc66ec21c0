"""Convolution and pooling on NumPy arrays, through the same kernels as the layers.

Each takes a batch (n, height, width, channels), one image (height, width, channels), or a plain
matrix, and answers in the same form. A matrix goes with a plain matrix as its kernel.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import layers
from .core.batches import batches_of
from .core.layer import Input
from .core.network import Network
from .engine.runner import OUTPUT
from .engine.storage import Floats
from .layers.sliding import Padding
from .support.validation import Pair, as_real_array, check_bool, format_count

__all__ = ["avg_pool2d", "conv2d", "conv2d_transpose", "max_pool2d"]


def _apply(layer: layers.Layer, x: NDArray[Any], kernel: NDArray[Any] | None = None) -> Floats:
    if x.ndim not in (2, 3, 4) or 0 in x.shape[-3:]:
        raise ValueError(
            f"x has shape {x.shape}; expected a matrix, (height, width, channels) or a batch of "
            "those. Write one row as [[1, 2, 3]]."
        )
    batch = x[None, :, :, None] if x.ndim == 2 else x[None] if x.ndim == 3 else x
    source = Input(batch.shape[1:])
    output = layer(source)
    if kernel is not None:
        if kernel.shape != layer.weights[0].shape:
            remedy = (
                " A matrix goes with one channel: for several, take x[..., 0] and so on in turn. "
                "For a batch of grey images, use x[..., None]."
            )
            raise ValueError(
                f"The kernel counts as {kernel.shape}, but for an x of "
                f"{format_count(batch.shape[-1], 'channel')} expected "
                f"{layer.weights[0].shape}." + (remedy if kernel.shape[2:] == (1, 1) else "")
            )
        layer.weights[0].assign(kernel)
    model = Network(seed=0)
    model.connect(source, output)
    y = np.empty((len(batch), *model.output_dims(batch.shape[1:])), np.float32)
    for place, images in batches_of(model.images_of(batch), None):
        # The direct sum keeps small integers exact, and a NaN inside its own windows.
        y[place].reshape(-1)[...] = model.runner.values(images, plain=True)[OUTPUT]
    return y[0, :, :, 0] if x.ndim == 2 and y.shape[-1] == 1 else y[0] if x.ndim < 4 else y


def _kernel(kernel: ArrayLike) -> NDArray[Any]:
    values = as_real_array("kernel", kernel)
    if values.ndim not in (2, 4) or values.size == 0:
        raise ValueError(
            f"The kernel has shape {values.shape}; expected a matrix, or four axes. Write one row "
            "as [[1, 2, 3]], and one filter of several channels as kernel[..., None]."
        )
    return values[:, :, None, None] if values.ndim == 2 else values


def conv2d(
    x: ArrayLike,
    kernel: ArrayLike,
    *,
    strides: int | Pair = 1,
    padding: Padding = "valid",
    dilation_rate: int | Pair = 1,
    flip: bool = False,
) -> Floats:
    """Slides a kernel of (height, width, in, out) over x. `flip` gives the true convolution."""
    taps = _kernel(kernel)
    height, width, _, filters = taps.shape
    layer = layers.Conv2D(
        filters, (height, width), strides, padding, dilation_rate=dilation_rate, use_bias=False
    )
    return _apply(
        layer, as_real_array("x", x), taps[::-1, ::-1] if check_bool("flip", flip) else taps
    )


def conv2d_transpose(
    x: ArrayLike,
    kernel: ArrayLike,
    *,
    strides: int | Pair = 1,
    padding: Padding = "valid",
    dilation_rate: int | Pair = 1,
) -> Floats:
    """Stamps a kernel of (height, width, out, in), scaled by each pixel of x, `strides` apart."""
    taps = _kernel(kernel)
    height, width, filters, _ = taps.shape
    layer = layers.Conv2DTranspose(
        filters, (height, width), strides, padding, dilation_rate=dilation_rate, use_bias=False
    )
    return _apply(layer, as_real_array("x", x), taps)


def max_pool2d(
    x: ArrayLike,
    pool_size: int | Pair = 2,
    *,
    strides: int | Pair | None = None,
    padding: Padding = "valid",
) -> Floats:
    """The largest value of each window. `strides` defaults to `pool_size`."""
    return _apply(layers.MaxPooling2D(pool_size, strides, padding), as_real_array("x", x))


def avg_pool2d(
    x: ArrayLike,
    pool_size: int | Pair = 2,
    *,
    strides: int | Pair | None = None,
    padding: Padding = "valid",
) -> Floats:
    """The mean of each window, padding not counted. `strides` defaults to `pool_size`."""
    return _apply(layers.AveragePooling2D(pool_size, strides, padding), as_real_array("x", x))
