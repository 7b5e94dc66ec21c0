"""Each layer as `f(run, layer, *inputs, *weights) -> (y, backward)`.

`backward(dy)` lists the gradients of the inputs, then those of the weights that can be trained.
A layer's `activation` is applied by the caller.

`@twin` names the layer's class and gives its examples, which every test of all layers runs over.
"""

import math

import numpy as np

from . import windows
from .activations import ACTIVATIONS, activate
from .registry import Example, twin


def _ramp(channels):
    return list(range(1, channels + 1))


def _same(channels):
    return channels


def _behind(channels):
    return lambda make, layers, x: make()(layers.Conv2D(channels, 1)(x))


def _rows(x):
    return x.reshape(-1, x.shape[-1])


def _with_bias(y, backward, bias):
    if bias is None:
        return y, backward
    return y + bias, lambda dy: [*backward(dy), _rows(dy).sum(axis=0)]


@twin(
    "Conv2D",
    Example(2, 3, activation="relu"),
    Example(2, (2, 3), strides=(2, 3), padding="same", activation="tanh", use_bias=False),
    Example(2, (3, 2), dilation_rate=(2, 3), padding=((1, 0), (2, 3)), activation="relu"),
    Example(6, 3, groups=2, padding="same", activation="relu6", connect=_behind(4)),
    Example(40, (1, 2), strides=2, groups=2, activation="silu", connect=_behind(38)),
    Example(9, 1, groups=3, connect=_behind(6)),
    Example(_same, 3, groups=_same, activation="gelu"),
)
def conv(run, layer, x, kernel, bias=None):
    result = windows.grouped_conv(x, kernel, layer.strides, layer.padding, layer.dilation_rate)
    return _with_bias(*result, bias)


def _by_channel(layer, x, kernel):
    filters = kernel.reshape(*kernel.shape[:2], 1, -1)
    y, backward = windows.grouped_conv(
        x, filters, layer.strides, layer.padding, layer.dilation_rate
    )

    def reshaped(dy):
        dx, dfilters = backward(dy)
        return dx, dfilters.reshape(kernel.shape)

    return y, reshaped


@twin(
    "DepthwiseConv2D",
    Example(3, padding="same", activation="relu6"),
    Example((2, 5), strides=2, padding="same", activation="hard_silu", use_bias=False),
    Example((3, 2), dilation_rate=(2, 3), depth_multiplier=3, padding=((1, 0), (2, 3))),
    Example(1, trainable=False),
)
def depthwise(run, layer, x, kernel, bias=None):
    return _with_bias(*_by_channel(layer, x, kernel), bias)


@twin(
    "SeparableConv2D",
    Example(2, 3, padding="same", activation="relu"),
    Example(5, (2, 3), strides=2, depth_multiplier=2, use_bias=False),
)
def separable(run, layer, x, depthwise_kernel, pointwise_kernel, bias=None):
    middle, through_first = _by_channel(layer, x, depthwise_kernel)
    y, through_second = windows.conv(middle, pointwise_kernel)

    def backward(dy):
        dmiddle, dpointwise = through_second(dy)
        return *through_first(dmiddle), dpointwise

    return _with_bias(y, backward, bias)


@twin(
    "Conv2DTranspose",
    Example(2, 3, strides=2, padding="same", activation="tanh"),
    Example(2, (3, 1), strides=2, activation="leaky_relu"),
    Example(2, (2, 3), strides=(3, 1)),
    Example(2, (3, 4), strides=(2, 3), padding="same", use_bias=False),
    Example(2, 3, dilation_rate=2, padding=1),
)
def conv_transpose(run, layer, x, kernel, bias=None):
    result = windows.conv_transpose(x, kernel, layer.strides, layer.padding, layer.dilation_rate)
    return _with_bias(*result, bias)


@twin("Dense", Example(4, activation="softmax"), Example(4, use_bias=False))
def dense(run, layer, x, kernel, bias=None):
    return _with_bias(x @ kernel, lambda dy: [dy @ kernel.T, _rows(x).T @ _rows(dy)], bias)


@twin("MaxPooling2D", Example(2), Example(3, strides=2, padding="same"))
def max_pool(run, layer, x):
    winners = windows.Winners(x, layer.pool_size, layer.strides, layer.padding)
    run.winners[run.node.name] = winners
    run.note_kinks(winners.leads, x)
    return winners.largest, lambda dy: [winners.place(dy)]


def _behind_a_pool(size):
    def connect(make, layers, x):
        pool = layers.MaxPooling2D(size)
        return make(pool)(layers.Conv2D(x.shape[-1], 1)(pool(x)))

    return connect


@twin("MaxUnpooling2D", Example(connect=_behind_a_pool(2)), Example(connect=_behind_a_pool(3)))
def max_unpool(run, layer, x):
    winners = run.winners[run.node.references[0].name]
    return winners.place(x), lambda dy: [winners.pick(dy)]


@twin(
    "AveragePooling2D",
    Example(2),
    Example(3, strides=2, padding="same"),
    Example((2, 3), strides=(1, 2), padding=1),
)
def average_pool(run, layer, x):
    y, backward = windows.average_pool(x, layer.pool_size, layer.strides, layer.padding)
    return y, lambda dy: [backward(dy)]


@twin("GlobalMaxPooling2D", Example(), Example(keepdims=True))
def global_max_pool(run, layer, x):
    winners = windows.Winners(x, x.shape[1:3], (1, 1), "valid")
    run.note_kinks(winners.leads, x)
    y = winners.largest
    return y if layer.keepdims else y[:, 0, 0], lambda dy: [winners.place(dy.reshape(y.shape))]


@twin("GlobalAveragePooling2D", Example(), Example(keepdims=True))
def global_average_pool(run, layer, x):
    share = np.full_like(x, 1 / (x.shape[1] * x.shape[2]))
    y = x.mean(axis=(1, 2), keepdims=layer.keepdims)
    return y, lambda dy: [share * dy.reshape(len(x), 1, 1, -1)]


def _stretch(side, factor, layer):
    """The matrix that enlarges one axis; pixel centres are at the halves."""
    outputs = np.arange(side * factor)
    if layer.interpolation == "nearest":
        return np.eye(side)[outputs // factor]
    centres = np.clip((outputs + 0.5) / factor - 0.5, 0, side - 1)
    if layer.align_corners:
        centres = np.linspace(0, side - 1, len(outputs))
    return np.maximum(1 - abs(centres[:, None] - np.arange(side)), 0)


@twin(
    "UpSampling2D",
    Example((2, 3)),
    Example((3, 2), interpolation="bilinear"),
    Example((2, 3), interpolation="bilinear", align_corners=True),
)
def upsample(run, layer, x):
    down, across = (_stretch(x.shape[1 + i], layer.size[i], layer) for i in (0, 1))
    y = np.einsum("ih,jw,nhwc->nijc", down, across, x, optimize=True)
    return y, lambda dy: [np.einsum("ih,jw,nijc->nhwc", down, across, dy, optimize=True)]


def _pad(x, amounts):
    return np.pad(x, [(0, 0), *windows.sides(amounts), (0, 0)])


def _crop(x, amounts):
    (top, bottom), (left, right) = windows.sides(amounts)
    return x[:, top : x.shape[1] - bottom, left : x.shape[2] - right]


@twin("ZeroPadding2D", Example(((1, 0), (2, 3))))
def zero_pad(run, layer, x):
    return _pad(x, layer.padding), lambda dy: [_crop(dy, layer.padding)]


@twin("Cropping2D", Example(((1, 0), (2, 1))), Example(((0, 2), (1, 3))))
def crop(run, layer, x):
    return _crop(x, layer.cropping), lambda dy: [_pad(dy, layer.cropping)]


@twin("Flatten", Example(fixed_size=True))
def flatten(run, layer, x):
    return x.reshape(len(x), -1), lambda dy: [dy.reshape(x.shape)]


@twin(
    "Reshape",
    Example(lambda channels: (-1, channels), fixed_size=True),
    Example((-1, 1, 1), fixed_size=True),
    Example((-1,), fixed_size=True),
)
def reshape(run, layer, x):
    return x.reshape(len(x), *layer.target_shape), lambda dy: [dy.reshape(x.shape)]


def _branches(make, layers, x):
    return make()([x, layers.Conv2D(x.shape[-1], 1)(x), x])


def _unequal_branches(make, layers, x):
    return make()([x, layers.Conv2D(2, (2, 3))(x)])


@twin("Add", Example(connect=_branches))
def add(run, layer, *xs):
    return sum(xs), lambda dy: [dy] * len(xs)


def _gated(keepdims):
    def connect(make, layers, x):
        gate = layers.GlobalAveragePooling2D(keepdims=keepdims)(x)
        return make()([x, layers.Dense(x.shape[-1], "sigmoid")(gate)])

    return connect


def _pixels_times_channels(make, layers, x):
    return make()([layers.GlobalMaxPooling2D(keepdims=True)(x), layers.Conv2D(1, 1)(x)])


@twin(
    "Multiply",
    *(Example(connect=f) for f in (_branches, _gated(True), _gated(False), _pixels_times_channels)),
)
def multiply(run, layer, *xs):
    rank = max(x.ndim for x in xs)
    factors = [x.reshape(len(x), *[1] * (rank - x.ndim), *x.shape[1:]) for x in xs]

    def gradient(dy, index):
        full = dy * math.prod(factors[:index] + factors[index + 1 :])
        spread = tuple(axis for axis in range(1, rank) if factors[index].shape[axis] == 1)
        return full.sum(axis=spread).reshape(xs[index].shape)

    return math.prod(factors), lambda dy: [gradient(dy, index) for index in range(len(xs))]


@twin("Concatenate", Example(connect=_branches), Example(crop=True, connect=_unequal_branches))
def concatenate(run, layer, *xs):
    ends = np.cumsum([x.shape[-1] for x in xs])
    shared = np.min([x.shape for x in xs], axis=0)[:-1]
    corner = tuple(map(slice, shared)) if layer.crop else ...

    def backward(dy):
        dxs = [np.zeros_like(x) for x in xs]
        for dx, part in zip(dxs, np.split(dy, ends[:-1], axis=-1), strict=True):
            dx[corner] = part
        return dxs

    return np.concatenate([x[corner] for x in xs], axis=-1), backward


@twin(
    "BatchNormalization",
    Example(),
    Example(epsilon=0.1, trainable=False),
    Example(scale=False),
    Example(center=False),
)
def batch_norm(run, layer, x, *weights):
    *learned, mean, variance = weights
    gamma, beta = learned[0] if layer.scale else 1.0, learned[-1] if layer.center else 0.0
    from_batch = run.training and layer.trainable
    if from_batch:
        mean, variance = _rows(x).mean(axis=0), _rows(x).var(axis=0)
        run.statistics[layer.name] = mean, variance
    deviation = np.sqrt(variance + layer.epsilon)
    unit = (x - mean) / deviation

    def backward(dy):
        dgamma, dbeta = _rows(dy * unit).sum(axis=0), _rows(dy).sum(axis=0)
        if from_batch:
            dy = dy - (dbeta + unit * dgamma) / len(_rows(x))
        return [dy * gamma / deviation, *[dgamma] * layer.scale, *[dbeta] * layer.center]

    return unit * gamma + beta, backward


def _standardize(layer, x, grouped, axes, learned):
    gamma, beta = learned[0] if layer.scale else 1.0, learned[-1] if layer.center else 0.0

    def mean(values):
        means = values.reshape(grouped).mean(axis=axes, keepdims=True)
        return np.broadcast_to(means, grouped).reshape(x.shape)

    deviation = np.sqrt(mean((x - mean(x)) ** 2) + layer.epsilon)
    unit = (x - mean(x)) / deviation

    def backward(dy):
        dgamma, dbeta, dunit = _rows(dy * unit).sum(axis=0), _rows(dy).sum(axis=0), dy * gamma
        dx = (dunit - mean(dunit) - unit * mean(dunit * unit)) / deviation
        return [dx, *[dgamma] * layer.scale, *[dbeta] * layer.center]

    return unit * gamma + beta, backward


@twin("LayerNormalization", Example(), Example(epsilon=0.1, scale=False), Example(center=False))
def layer_norm(run, layer, x, *learned):
    return _standardize(layer, x, x.shape, -1, learned)


@twin(
    "GroupNormalization",
    Example(-1),
    Example(1, epsilon=0.1, center=False),
    Example(2, connect=_behind(38)),
)
def group_norm(run, layer, x, *learned):
    groups = layer.groups if layer.groups > 0 else x.shape[-1]
    grouped = len(x), x[0].size // x.shape[-1], groups, x.shape[-1] // groups
    return _standardize(layer, x, grouped, (1, 3), learned)


@twin("SpatialDropout2D", Example(0.25))
@twin("Dropout", Example(0.25))
def dropout(run, layer, x):
    shape = (len(x), 1, 1, x.shape[-1]) if type(layer).__name__ != "Dropout" else x.shape
    gain = run.kept_by(layer, shape) / (1 - layer.rate) if run.training else 1.0
    return x * gain, lambda dy: [dy * gain]


@twin("Rescaling", Example(-0.5, offset=2), Example(_ramp, offset=_ramp))
def rescale(run, layer, x):
    scale = np.asarray(layer.scale)
    return x * scale + np.asarray(layer.offset), lambda dy: [dy * scale]


@twin("Normalization", Example(), Example(mean=_ramp, variance=_ramp))
def normalize(run, layer, x, *adapted):
    mean, variance = adapted[:2] or (np.asarray(layer.mean), np.asarray(layer.variance))
    deviation = np.maximum(np.sqrt(variance), 1e-7)
    return (x - mean) / deviation, lambda dy: [dy / deviation]


@twin("ReLU", Example(), Example(6), Example(0.5))
@twin("LeakyReLU", Example(), Example(0.1))
def rectify(run, layer, x):
    slope, ceiling = (getattr(layer, name, None) for name in ("negative_slope", "max_value"))
    y, backward = activate(run, layer.activation, x, slope, ceiling)
    return y, lambda dy: [backward(dy)]


@twin("Softmax", Example())
@twin("Activation", *map(Example, ACTIVATIONS))
def identity(run, layer, x):
    return x, lambda dy: [dy]
