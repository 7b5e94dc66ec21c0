"""The ONNX nodes of each layer. A new layer needs a function here, and a row in `WRITERS`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import layers
from ...core.graph import Dims
from ...layers.activation import LEAKY_SLOPE
from ...support.validation import MAX_SIZE
from .draft import Draft
from .windows import add_window, flat_pads

_ACTIVATIONS = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh"}


def activated(draft: Draft, layer: layers.Layer, x: str) -> str:
    """Applies the layer's activation, if it has one."""
    name = getattr(layer, "activation", "linear")
    if name == "leaky_relu":
        return draft.add("LeakyRelu", x, alpha=getattr(layer, "negative_slope", LEAKY_SLOPE))
    if name == "softmax":
        return draft.add("Softmax", x, axis=1)
    return x if name == "linear" else draft.add(_ACTIVATIONS[name], x)


def _parameters(draft: Draft, layer: layers.Layer) -> list[str]:
    # Reversing a kernel's channel axes suits both kinds of convolution.
    return [
        draft.floats(w.name, w.value.transpose(3, 2, 0, 1) if w.value.ndim == 4 else w.value)
        for w in layer.weights
    ]


def _per_channel(draft: Draft, stem: str, values: ArrayLike, dims: Dims) -> str:
    return draft.floats(stem, np.reshape(values, (-1, *[1] * (len(dims) - 1))))


def _unchanged(draft: Draft, layer: layers.Layer, dims: Dims, x: str) -> str:
    return x


def _convolution(draft: Draft, layer: layers.Conv2D, dims: Dims, x: str) -> str:
    return add_window(draft, "Conv", [x, *_parameters(draft, layer)], layer.axes, dims)[0]


def _transposed(draft: Draft, layer: layers.Conv2DTranspose, dims: Dims, x: str) -> str:
    # Its padding is the same at every size, so one pixel stands for all.
    axes = layer.axes
    pads = [axis.pads(axis.covered(1)) for axis in axes]
    return draft.add(
        "ConvTranspose",
        x,
        *_parameters(draft, layer),
        kernel_shape=[axis.size for axis in axes],
        strides=[axis.stride for axis in axes],
        dilations=[axis.dilation for axis in axes],
        pads=flat_pads(pads),
        output_padding=[a.covered(1) - a.span + sum(p) for a, p in zip(axes, pads, strict=True)],
    )


def _max_pool(draft: Draft, layer: layers.MaxPooling2D, dims: Dims, x: str) -> str:
    y, *indices = add_window(draft, "MaxPool", [x], layer.axes, dims, layer in draft.unpooled)
    if indices:
        draft.winners[layer] = indices[0], x
    return y


def _average_pool(draft: Draft, layer: layers.AveragePooling2D, dims: Dims, x: str) -> str:
    return add_window(draft, "AveragePool", [x], layer.axes, dims)[0]


def _global_pool(draft: Draft, layer: layers.Layer, dims: Dims, x: str) -> str:
    operator = type(layer).__name__.removesuffix("ing2D")
    return draft.add("Flatten", draft.add(operator, x))


def _unpool(draft: Draft, layer: layers.MaxUnpooling2D, dims: Dims, x: str) -> str:
    # Not MaxUnpool, which loses values where windows overlap, and which odd sizes confuse.
    indices, pooled = draft.winners[layer.pool_layer]
    line = draft.integers(-1)
    whole, places, values = (draft.add("Reshape", value, line) for value in (pooled, indices, x))
    zeros = draft.add("ConstantOfShape", draft.add("Shape", whole))
    spread = draft.add("ScatterElements", zeros, places, values, reduction="add")
    return draft.add("Reshape", spread, draft.add("Shape", pooled))


def _upsample(draft: Draft, layer: layers.UpSampling2D, dims: Dims, x: str) -> str:
    scales = draft.floats("scales", [1, 1, layer.length(0, 1), layer.length(1, 1)])
    mode = "linear" if layer.interpolation == "bilinear" else "nearest"
    return draft.add("Resize", x, "", scales, mode=mode)


def _pad(draft: Draft, layer: layers.ZeroPadding2D, dims: Dims, x: str) -> str:
    pads = flat_pads([(0, 0), (0, 0), layer.margins(0), layer.margins(1)])
    return draft.add("Pad", x, draft.integers(*pads))


def _crop(draft: Draft, layer: layers.Cropping2D, dims: Dims, x: str) -> str:
    (top, bottom), (left, right) = layer.margins(0), layer.margins(1)
    ends = draft.integers(bottom or MAX_SIZE, right or MAX_SIZE)
    return draft.sliced(x, draft.integers(-top, -left), ends)


def _flatten(draft: Draft, layer: layers.Flatten, dims: Dims, x: str) -> str:
    return draft.add("Flatten", draft.channels_last(x, len(dims)))


def _dense(draft: Draft, layer: layers.Dense, dims: Dims, x: str) -> str:
    kernel, *bias = _parameters(draft, layer)
    if len(dims) == 1:
        return draft.add("Gemm", x, kernel, *bias)
    y = draft.add("MatMul", draft.channels_last(x, len(dims)), kernel)
    return draft.channels_first(draft.add("Add", y, *bias) if bias else y, len(dims))


def _dropout(draft: Draft, layer: layers.Dropout, dims: Dims, x: str) -> str:
    return draft.add("Dropout", x, draft.floats("rate", layer.rate))


def _batch_norm(draft: Draft, layer: layers.BatchNormalization, dims: Dims, x: str) -> str:
    ones = np.ones_like(layer.weights[-1].value)
    values = {"gamma": ones, "beta": 0 * ones} | {w.name: w.value for w in layer.weights}
    inputs = [draft.floats(name, value) for name, value in values.items()]
    return draft.add(
        "BatchNormalization", x, *inputs, epsilon=layer.epsilon, momentum=layer.momentum
    )


def _rescale(draft: Draft, layer: layers.Rescaling, dims: Dims, x: str) -> str:
    y = draft.add("Mul", x, _per_channel(draft, "scale", layer.scale, dims))
    if np.any(layer.offset):
        return draft.add("Add", y, _per_channel(draft, "offset", layer.offset, dims))
    return y


def _normalize(draft: Draft, layer: layers.Normalization, dims: Dims, x: str) -> str:
    mean, deviation = layer.statistics()
    y = draft.add("Sub", x, _per_channel(draft, "mean", mean, dims))
    return draft.add("Div", y, _per_channel(draft, "deviation", deviation, dims))


def _add(draft: Draft, layer: layers.Add, dims: Dims, *xs: str) -> str:
    return draft.add("Add" if len(xs) == 2 else "Sum", *xs)


def _concatenate(draft: Draft, layer: layers.Concatenate, dims: Dims, *xs: str) -> str:
    if layer.crop and len(dims) == 3:
        least = draft.add("Min", *(draft.add("Shape", x, start=2) for x in xs))
        xs = tuple(draft.sliced(x, draft.integers(0, 0), least) for x in xs)
    return draft.add("Concat", *xs, axis=1)


# Each takes the draft, the layer, its first input's dims and its inputs. `activated` follows.
WRITERS: dict[Any, Callable[..., str]] = {
    layers.Activation: _unchanged,
    layers.Add: _add,
    layers.AveragePooling2D: _average_pool,
    layers.BatchNormalization: _batch_norm,
    layers.Concatenate: _concatenate,
    layers.Conv2D: _convolution,
    layers.Conv2DTranspose: _transposed,
    layers.Cropping2D: _crop,
    layers.Dense: _dense,
    layers.Dropout: _dropout,
    layers.Flatten: _flatten,
    layers.GlobalAveragePooling2D: _global_pool,
    layers.GlobalMaxPooling2D: _global_pool,
    layers.LeakyReLU: _unchanged,
    layers.MaxPooling2D: _max_pool,
    layers.MaxUnpooling2D: _unpool,
    layers.Normalization: _normalize,
    layers.ReLU: _unchanged,
    layers.Rescaling: _rescale,
    layers.UpSampling2D: _upsample,
    layers.ZeroPadding2D: _pad,
}
