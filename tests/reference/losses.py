"""Each loss as `f(logits, y, ...) -> (loss, gradient of the logits)`.

`logits` is the model's output before its last activation; the `REGRESSIONS` take the output itself.
"""

import numpy as np

from .activations import log_softmax, sigmoid

SMOOTHING = 1e-7
REGRESSIONS = ("mse", "mae", "huber")


def _spread(sample_weight, shape):
    """A weight for each place, from those of the leading axes."""
    return (np.ones(shape).T * np.transpose(1 if sample_weight is None else sample_weight)).T


def _shares(labels, class_weight=None, ignore_class=None, sample_weight=None):
    """Each sample's or pixel's part in the mean. Weights do not change the divisor."""
    counted = labels != ignore_class
    weights = _spread(sample_weight, labels.shape)
    for label, weight in (class_weight or {}).items():
        weights[labels == label] *= weight
    return (weights * counted / max(counted.sum(), 1))[..., None]


def _one_hot(labels, classes):
    return (labels[..., None] == np.arange(classes)).astype(float)


def _mean(penalties, slopes, sample_weight):
    shares = _spread(sample_weight, penalties.shape) / penalties.size
    return (shares * penalties).sum(), shares * slopes


def mse(output, y, sample_weight=None):
    return _mean((output - y) ** 2, 2 * (output - y), sample_weight)


def mae(output, y, sample_weight=None):
    return _mean(abs(output - y), np.sign(output - y), sample_weight)


def huber(output, y, delta=1.0, sample_weight=None):
    error = output - y
    near = abs(error) <= delta
    penalties = np.where(near, error**2 / 2, delta * abs(error) - delta**2 / 2)
    return _mean(penalties, np.where(near, error, delta * np.sign(error)), sample_weight)


def _crossentropy(logits, targets, shares, label_smoothing):
    targets = targets * (1 - label_smoothing) + label_smoothing / targets.shape[-1]
    log_p = log_softmax(logits)
    gradient = np.exp(log_p) * targets.sum(axis=-1, keepdims=True) - targets
    return -(shares * targets * log_p).sum(), shares * gradient


def categorical_crossentropy(logits, y, label_smoothing=0, **weights):
    return _crossentropy(logits, y, _shares(y.argmax(axis=-1), **weights), label_smoothing)


def sparse_categorical_crossentropy(logits, y, label_smoothing=0, **weights):
    targets = _one_hot(y, logits.shape[-1])
    return _crossentropy(logits, targets, _shares(y, **weights), label_smoothing)


def binary_crossentropy(logits, y, label_smoothing=0, **weights):
    y = y.reshape(logits.shape)
    shares = _shares(y, **weights)[..., 0]
    y = y * (1 - label_smoothing) + label_smoothing / 2
    return (shares * (np.logaddexp(0, logits) - y * logits)).sum(), shares * (sigmoid(logits) - y)


def dice(logits, y, ignore_class=None, sample_weight=None):
    """One output is a sigmoid, which stands for two classes; several are a softmax."""
    if logits.shape[-1] == 1:
        both = np.concatenate([0 * logits, logits], axis=-1)
        loss, gradient = dice(both, y, ignore_class, sample_weight)
        return loss, gradient[..., 1:]
    classes, p = logits.shape[-1], np.exp(log_softmax(logits))
    counted = ((y != ignore_class) * _spread(sample_weight, y.shape))[..., None]
    targets = _one_hot(y, classes)
    pixels = tuple(range(logits.ndim - 1))
    overlap = 2 * (counted * p * targets).sum(axis=pixels) + SMOOTHING
    total = (counted * (p + targets)).sum(axis=pixels) + SMOOTHING
    dp = counted * (overlap / total - 2 * targets) / total / classes
    return 1 - (overlap / total).mean(), p * (dp - (dp * p).sum(axis=-1, keepdims=True))
