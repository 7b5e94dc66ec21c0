"""Each layer as `f(run, layer, *inputs, *weights) -> (y, backward)`.

`backward(dy)` lists the gradients of the inputs, then those of the weights that can be trained.
A layer's `activation` is applied by the caller.

`@twin` names the layer's class and gives its examples, which every test of all layers runs over.
"""

import numpy as np

from . import windows
from .registry import Example, twin

ACTIVATIONS = ["linear", "relu", "leaky_relu", "sigmoid", "tanh", "softmax"]


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)


def activate(run, name, x, slope=0.2):
    """Give the activation of x, and a function from dy to dx."""
    if name in ("relu", "leaky_relu"):
        run.note_kinks(x, x)
        gain = np.where(x > 0, 1.0, 0.0 if name == "relu" else slope)
        return x * gain, lambda dy: dy * gain
    if name == "sigmoid":
        y = sigmoid(x)
        return y, lambda dy: dy * y * (1 - y)
    if name == "tanh":
        y = np.tanh(x)
        return y, lambda dy: dy * (1 - y * y)
    if name == "softmax":
        y = np.exp(log_softmax(x))
        return y, lambda dy: y * (dy - (dy * y).sum(axis=-1, keepdims=True))
    assert name == "linear", name
    return x, lambda dy: dy


def _ramp(channels):
    return list(range(1, channels + 1))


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
)
def conv(run, layer, x, kernel, bias=None):
    result = windows.conv(x, kernel, layer.strides, layer.padding, layer.dilation_rate)
    return _with_bias(*result, bias)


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


@twin("GlobalMaxPooling2D", Example())
def global_max_pool(run, layer, x):
    winners = windows.Winners(x, x.shape[1:3], (1, 1), "valid")
    run.note_kinks(winners.leads, x)
    return winners.largest[:, 0, 0], lambda dy: [winners.place(dy[:, None, None])]


@twin("GlobalAveragePooling2D", Example())
def global_average_pool(run, layer, x):
    share = np.full_like(x, 1 / (x.shape[1] * x.shape[2]))
    return x.mean(axis=(1, 2)), lambda dy: [share * dy[:, None, None]]


def _stretch(side, factor, interpolation):
    """The matrix that enlarges one axis; pixel centres are at the halves."""
    outputs = np.arange(side * factor)
    if interpolation == "nearest":
        return np.eye(side)[outputs // factor]
    centres = np.clip((outputs + 0.5) / factor - 0.5, 0, side - 1)
    return np.maximum(1 - abs(centres[:, None] - np.arange(side)), 0)


@twin("UpSampling2D", Example((2, 3)), Example((3, 2), interpolation="bilinear"))
def upsample(run, layer, x):
    down, across = (_stretch(x.shape[1 + i], layer.size[i], layer.interpolation) for i in (0, 1))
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


def _branches(make, layers, x):
    return make()([x, layers.Conv2D(x.shape[-1], 1)(x), x])


def _unequal_branches(make, layers, x):
    return make()([x, layers.Conv2D(2, (2, 3))(x)])


@twin("Add", Example(connect=_branches))
def add(run, layer, *xs):
    return sum(xs), lambda dy: [dy] * len(xs)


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


@twin("Dropout", Example(0.25))
def dropout(run, layer, x):
    gain = run.kept_by(layer, x.shape) / (1 - layer.rate) if run.training else 1.0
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


@twin("ReLU", Example())
@twin("LeakyReLU", Example(), Example(0.1))
def rectify(run, layer, x):
    y, backward = activate(run, "leaky_relu", x, getattr(layer, "negative_slope", 0.0))
    return y, lambda dy: [backward(dy)]


@twin("Activation", *map(Example, ACTIVATIONS))
def identity(run, layer, x):
    return x, lambda dy: [dy]
