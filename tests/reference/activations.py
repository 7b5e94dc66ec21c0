"""The activation functions."""

import math

import numpy as np

ACTIVATIONS = ["linear", "relu", "leaky_relu", "sigmoid", "tanh", "softmax"]
ACTIVATIONS += ["relu6", "elu", "hard_sigmoid", "hard_silu", "silu", "gelu"]


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)


def _ramp(run, x):
    run.note_kinks(abs(x) - 3, x)
    return np.clip(x / 6 + 0.5, 0, 1), (abs(x) < 3) / 6


def _logistic(run, x):
    return sigmoid(x), sigmoid(x) * sigmoid(-x)


def _normal(run, x):
    below = np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2
    return below, np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


# Each gives a factor from 0 to 1, and its derivative.
_GATES = {"hard_sigmoid": _ramp, "hard_silu": _ramp, "silu": _logistic, "gelu": _normal}


def activate(run, name, x, slope=0.2, ceiling=6.0):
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
    if name in ("relu6", "clipped_relu"):
        run.note_kinks(np.minimum(abs(x), abs(x - ceiling)), x)
        return np.clip(x, 0, ceiling), lambda dy: dy * ((x > 0) & (x < ceiling))
    if name == "elu":
        below = np.minimum(x, 0)
        return np.maximum(x, 0) + np.expm1(below), lambda dy: dy * np.exp(below)
    if name in _GATES:
        gate, rate = _GATES[name](run, x)
        if name == "hard_sigmoid":
            return gate, lambda dy: dy * rate
        return x * gate, lambda dy: dy * (gate + x * rate)
    assert name == "linear", name
    return x, lambda dy: dy
