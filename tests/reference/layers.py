"""Each layer as `f(run, layer, *inputs, *weights) -> (y, backward)`.

`backward(dy)` lists the gradients of the inputs, then those of the weights that can be trained.
A layer's `activation` is applied by the caller.
"""

import numpy as np

from . import windows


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


def _rows(x):
    return x.reshape(-1, x.shape[-1])


def _with_bias(y, backward, bias):
    if bias is None:
        return y, backward
    return y + bias, lambda dy: [*backward(dy), _rows(dy).sum(axis=0)]


def conv(run, layer, x, kernel, bias=None):
    slide = windows.conv_transpose if type(layer).__name__ == "Conv2DTranspose" else windows.conv
    return _with_bias(*slide(x, kernel, layer.strides, layer.padding, layer.dilation_rate), bias)


def dense(run, layer, x, kernel, bias=None):
    return _with_bias(x @ kernel, lambda dy: [dy @ kernel.T, _rows(x).T @ _rows(dy)], bias)


def max_pool(run, layer, x):
    winners = windows.Winners(x, layer.pool_size, layer.strides, layer.padding)
    run.winners[layer.name] = winners
    run.note_kinks(winners.leads, x)
    return winners.largest, lambda dy: [winners.place(dy)]


def max_unpool(run, layer, x):
    winners = run.winners[layer.pool_layer.name]
    return winners.place(x), lambda dy: [winners.pick(dy)]


def average_pool(run, layer, x):
    y, backward = windows.average_pool(x, layer.pool_size, layer.strides, layer.padding)
    return y, lambda dy: [backward(dy)]


def global_max_pool(run, layer, x):
    winners = windows.Winners(x, x.shape[1:3], (1, 1), "valid")
    run.note_kinks(winners.leads, x)
    return winners.largest[:, 0, 0], lambda dy: [winners.place(dy[:, None, None])]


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


def upsample(run, layer, x):
    down, across = (_stretch(x.shape[1 + i], layer.size[i], layer.interpolation) for i in (0, 1))
    y = np.einsum("ih,jw,nhwc->nijc", down, across, x, optimize=True)
    return y, lambda dy: [np.einsum("ih,jw,nijc->nhwc", down, across, dy, optimize=True)]


def _pad(x, amounts):
    return np.pad(x, [(0, 0), *windows.sides(amounts), (0, 0)])


def _crop(x, amounts):
    (top, bottom), (left, right) = windows.sides(amounts)
    return x[:, top : x.shape[1] - bottom, left : x.shape[2] - right]


def zero_pad(run, layer, x):
    return _pad(x, layer.padding), lambda dy: [_crop(dy, layer.padding)]


def crop(run, layer, x):
    return _crop(x, layer.cropping), lambda dy: [_pad(dy, layer.cropping)]


def flatten(run, layer, x):
    return x.reshape(len(x), -1), lambda dy: [dy.reshape(x.shape)]


def add(run, layer, *xs):
    return sum(xs), lambda dy: [dy] * len(xs)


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


def dropout(run, layer, x):
    """The twin draws nothing: a training pass is told which values were kept."""
    gain = run.kept[layer.name] / (1 - layer.rate) if run.training else 1.0
    return x * gain, lambda dy: [dy * gain]


def rescale(run, layer, x):
    scale = np.asarray(layer.scale)
    return x * scale + np.asarray(layer.offset), lambda dy: [dy * scale]


def normalize(run, layer, x, *adapted):
    mean, variance = adapted[:2] or (np.asarray(layer.mean), np.asarray(layer.variance))
    deviation = np.maximum(np.sqrt(variance), 1e-7)
    return (x - mean) / deviation, lambda dy: [dy / deviation]


def rectify(run, layer, x):
    y, backward = activate(run, "leaky_relu", x, getattr(layer, "negative_slope", 0.0))
    return y, lambda dy: [backward(dy)]


def identity(run, layer, x):
    return x, lambda dy: [dy]


BY_CLASS_NAME = {
    "Activation": identity,
    "Add": add,
    "AveragePooling2D": average_pool,
    "BatchNormalization": batch_norm,
    "Concatenate": concatenate,
    "Conv2D": conv,
    "Conv2DTranspose": conv,
    "Cropping2D": crop,
    "Dense": dense,
    "Dropout": dropout,
    "Flatten": flatten,
    "GlobalAveragePooling2D": global_average_pool,
    "GlobalMaxPooling2D": global_max_pool,
    "LeakyReLU": rectify,
    "MaxPooling2D": max_pool,
    "MaxUnpooling2D": max_unpool,
    "Normalization": normalize,
    "ReLU": rectify,
    "Rescaling": rescale,
    "UpSampling2D": upsample,
    "ZeroPadding2D": zero_pad,
}
