"""Each loss as `f(logits, y, ...) -> (loss, gradient of the logits)`.

`logits` is the model's output before its last activation; `mse` takes the output itself.
"""

import numpy as np

from .activations import log_softmax, sigmoid

SMOOTHING = 1e-7


def _shares(labels, class_weight, ignore_class):
    """Each sample's or pixel's part in the mean. Class weights do not change the divisor."""
    counted = labels != ignore_class
    weights = np.ones(labels.shape)
    for label, weight in (class_weight or {}).items():
        weights[labels == label] = weight
    return (weights * counted / max(counted.sum(), 1))[..., None]


def _one_hot(labels, classes):
    return (labels[..., None] == np.arange(classes)).astype(float)


def mse(output, y):
    error = output - y
    return (error**2).mean(), 2 * error / error.size


def _crossentropy(logits, targets, shares):
    log_p = log_softmax(logits)
    gradient = np.exp(log_p) * targets.sum(axis=-1, keepdims=True) - targets
    return -(shares * targets * log_p).sum(), shares * gradient


def categorical_crossentropy(logits, y, class_weight=None):
    return _crossentropy(logits, y, _shares(y.argmax(axis=-1), class_weight, None))


def sparse_categorical_crossentropy(logits, y, class_weight=None, ignore_class=None):
    shares = _shares(y, class_weight, ignore_class)
    return _crossentropy(logits, _one_hot(y, logits.shape[-1]), shares)


def binary_crossentropy(logits, y, class_weight=None, ignore_class=None):
    y = y.reshape(logits.shape)
    shares = _shares(y, class_weight, ignore_class)[..., 0]
    return (shares * (np.logaddexp(0, logits) - y * logits)).sum(), shares * (sigmoid(logits) - y)


def dice(logits, y, ignore_class=None):
    """One output is a sigmoid, which stands for two classes; several are a softmax."""
    if logits.shape[-1] == 1:
        loss, gradient = dice(np.concatenate([0 * logits, logits], axis=-1), y, ignore_class)
        return loss, gradient[..., 1:]
    classes, p = logits.shape[-1], np.exp(log_softmax(logits))
    counted = (y != ignore_class)[..., None]
    targets = counted * _one_hot(y, classes)
    pixels = tuple(range(logits.ndim - 1))
    overlap = 2 * (p * targets).sum(axis=pixels) + SMOOTHING
    total = (p * counted + targets).sum(axis=pixels) + SMOOTHING
    dp = counted * (overlap / total - 2 * targets) / total / classes
    return 1 - (overlap / total).mean(), p * (dp - (dp * p).sum(axis=-1, keepdims=True))
