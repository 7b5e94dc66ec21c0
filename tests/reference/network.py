"""Runs a model's graph forward and backward in float64."""

from collections import defaultdict

import numpy as np

from . import dropout, layers, losses, signals  # noqa: F401
from .registry import TWINS


class ForwardPass:
    """One forward pass, with what the backward pass needs of it."""

    def __init__(self, graph, weights, x, training, kept, seed):
        self.graph, self.training, self.kept, self.seed = graph, training, kept, seed
        self.winners, self.statistics, self._backward = {}, {}, {}
        # How near the pass came to a ReLU's corner or a tie in a max pool, as a fraction of the
        # layer's largest value. Within rounding of one, float32 may rightly take the other branch.
        self.margin = np.inf
        self.values = {graph[0].name: np.asarray(x, float)}
        for tensor in graph[1:]:
            self.node, layer = tensor, tensor.layer
            inputs = [self.values[source.name] for source in tensor.inputs]
            forward = TWINS[type(layer).__name__]
            self.logits, through_layer = forward(self, layer, *inputs, *weights[tensor.name])
            activation = "linear" if forward is layers.rectify else _activation(layer)
            self.output, through_activation = layers.activate(self, activation, self.logits)
            self.values[tensor.name] = self.output
            self._backward[tensor.name] = through_activation, through_layer

    def kept_by(self, layer, shape):
        """A Dropout's mask: the one that was given, or else that of the model's first step."""
        if self.kept:
            return self.kept[layer.name]
        position = [node.name for node in self.graph[1:]].index(layer.name)
        return dropout.kept(shape, layer.rate, self.seed, step=1, salt=position)

    def note_kinks(self, distances, x):
        """Exact ties do not count: both sides settle them by the same rule."""
        distances = abs(distances) / (abs(x).max() or 1)
        self.margin = distances.min(where=distances > 1e-13, initial=self.margin)

    def backward(self, gradient, of_logits):
        """Give {layer name: its weights' gradients} for the layers that are trainable.

        It leaves the gradient of each layer's output in `gradients`.
        """
        last = self.graph[-1]
        incoming, found = defaultdict(float, {last.name: gradient}), {}
        for tensor in reversed(self.graph[1:]):
            through_activation, through_layer = self._backward[tensor.name]
            dy = incoming[tensor.name]
            parts = through_layer(dy if of_logits and tensor is last else through_activation(dy))
            for source, dx in zip(tensor.inputs, parts, strict=False):
                incoming[source.name] = incoming[source.name] + dx
            if tensor.layer.trainable:
                found[tensor.name] = list(parts[len(tensor.inputs) :])
        self.gradients = dict(incoming)
        return dict(reversed(found.items()))


def _activation(layer):
    return getattr(layer, "activation", "linear")


class Twin:
    """A model's graph with a float64 copy of its weights, as {layer name: arrays}."""

    def __init__(self, model):
        self.graph, self.layers, self.seed = model.nodes, model.layers, model.seed
        self.weights = {
            tensor.name: [np.array(weight, float) for weight in tensor.layer.get_weights()]
            for tensor in self.graph[1:]
        }

    def run(self, x, training=False, kept=None):
        """`kept` may map each Dropout's name to its mask, for a training pass."""
        return ForwardPass(self.graph, self.weights, x, training, kept, self.seed)

    def predict(self, x):
        return self.run(x).output

    def loss_and_gradients(self, x, y, loss="mse", kept=None, **settings):
        """Give a training pass's loss, and {layer name: gradients} in the order of `layers`."""
        run = self.run(x, training=True, kept=kept)
        of_logits = loss not in losses.REGRESSIONS
        scores = run.logits if of_logits else run.output
        value, gradient = getattr(losses, loss)(scores, np.asarray(y, float), **settings)
        by_call, by_layer = run.backward(gradient, of_logits), {}
        for layer in (layer for layer in self.layers if layer.trainable):
            calls = [by_call[n.name] for n in self.graph if n.layer.original is layer.original]
            by_layer[layer.name] = [sum(terms) for terms in zip(*calls, strict=True)]
        return value, by_layer
