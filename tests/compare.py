"""Compares the engine with its float64 twin."""

from contextlib import contextmanager

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from reference import Twin

import pyconv
from pyconv import _core, layers

INSTRUCTION_SETS = _core.instruction_sets()
TOLERANCE = 1e-4
# A case is drawn again if it comes this near a ReLU's corner or a tie in a max pool.
MARGIN = 1e-5


def assert_close(actual, expected, what="", floor=0.0):
    """Agree in shape, and to TOLERANCE of the largest value or of `floor`."""
    assert np.shape(actual) == np.shape(expected), what
    scale = max(np.abs(expected).max(), floor)
    assert_allclose(actual, expected, rtol=0, atol=TOLERANCE * scale, equal_nan=False, err_msg=what)


def assert_same_arrays(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


def assert_gradients_close(actual, by_layer):
    expected = [(name, part) for name, parts in by_layer.items() for part in parts]
    largest = max(np.abs(part).max() for _, part in expected)
    for ours, (name, theirs) in zip(actual, expected, strict=True):
        # Where terms cancel, as for a bias before BatchNorm, their rounding is all that is left.
        cancels = np.abs(theirs).max() < 1e-9 * largest
        floor = largest if cancels else largest / 100
        assert_close(ours, theirs, f"gradient of {name}, {theirs.shape}", floor)


@contextmanager
def running_on(instruction_set=INSTRUCTION_SETS[0], threads=1):
    before = pyconv.info()
    _core.use_instruction_set(instruction_set)
    pyconv.set_num_threads(threads)
    try:
        yield
    finally:
        _core.use_instruction_set(before.instruction_set)
        pyconv.set_num_threads(before.threads)


def chain(shape, *stack, seed=0):
    return pyconv.Sequential([pyconv.Input(shape), *stack], seed=seed)


def behind_a_conv(shape, *stack):
    """The gradient of a leading 1×1 convolution shows the input gradient of what follows it."""
    return chain((*shape[:2], 3), layers.Conv2D(shape[2], 1), *stack)


def randomize(model, rng):
    """Leave no bias at zero and no gamma at one; some gammas are negative."""
    for layer in model.layers:
        weights = [
            rng.normal(
                0, np.prod(weight.shape[:-1]) ** -0.5 if weight.ndim > 1 else 0.3, weight.shape
            )
            for weight in layer.get_weights()
        ]
        if isinstance(layer, layers.BatchNormalization):
            weights[0] += np.copysign(0.5, weights[0])
            weights[-1] = 0.5 + abs(weights[-1])
        if isinstance(layer, layers.Normalization) and weights:
            weights[1] = 0.5 + abs(weights[1])
        if weights:
            layer.set_weights(weights)
    return model


class Case:
    """A network with random weights and batches, and the twin's results for them.

    `build` makes the network afresh, since a model keeps the kernels that it first ran on. The loss
    is the mean squared error from random targets, which sends a random gradient in.
    """

    def __init__(self, build, batches=(3,), seed=0, shape=None):
        self.build = build
        rng = np.random.default_rng(seed)
        model = randomize(build(), rng)
        self.weights, self.twin = model.get_weights(), Twin(model)
        drawn = [self.draw((n, *(shape or model.input_shape[1:])), rng) for n in batches]
        self.batches = [
            (x, y, self.twin.predict(x), *self.twin.loss_and_gradients(x, y)) for x, y in drawn
        ]

    def draw(self, shape, rng):
        """Give inputs of that shape, and targets."""
        for _ in range(300):
            x = rng.standard_normal(shape, np.float32)
            run = self.twin.run(x, training=True)
            if run.margin > MARGIN:
                return x, rng.standard_normal(run.output.shape, np.float32)
        raise AssertionError("every draw came too near a kink: make the case smaller")

    def model(self, optimizer="adam"):
        model = self.build()
        model.set_weights(self.weights)
        model.compile(optimizer, "mse")
        return model

    def check(self, model=None):
        """Compare predictions, loss and gradients, and return the engine's."""
        model = model or self.model()
        results = []
        for x, y, prediction, loss, gradients in self.batches:
            ours = model.predict(x, verbose=0)
            assert_close(ours, prediction, "prediction")
            our_loss, our_gradients = model.loss_and_gradients(x, y)
            assert_close(our_loss, loss, "loss")
            assert_gradients_close(our_gradients, gradients)
            results += [ours, our_loss, *our_gradients]
        return results

    def check_threads(self, instruction_set=INSTRUCTION_SETS[0], counts=(2, 3)):
        """Compare with the twin on one thread, and expect the same bits on more."""
        with running_on(instruction_set, threads=1):
            model = self.model()
            alone = self.check(model)
            for threads in counts:
                pyconv.set_num_threads(threads)
                assert_same_arrays(self.check(model), alone)

    def check_everywhere(self):
        for instruction_set in INSTRUCTION_SETS:
            try:
                self.check_threads(instruction_set)
            except AssertionError as error:
                error.add_note(f"on {instruction_set}")
                raise

    def check_step(self):
        """Compare the weights after a step of plain descent, then what the model predicts."""
        x, y, prediction, loss, gradients = self.batches[0]
        model = self.model(pyconv.optimizers.SGD(learning_rate=0.5))
        model.predict(x, verbose=0)
        assert_close(model.train_on_batch(x, y), loss, "loss")
        statistics = self.twin.run(x, training=True).statistics
        for layer in model.layers:
            expected = list(self.twin.weights[layer.name])
            for index, gradient in enumerate(gradients.get(layer.name, [])):
                expected[index] = expected[index] - 0.5 * gradient
            for index, value in enumerate(statistics.get(layer.name, []), start=-2):
                expected[index] = 0.9 * expected[index] + 0.1 * value
            for ours, theirs in zip(layer.get_weights(), expected, strict=True):
                assert_close(ours, theirs, f"weights of {layer.name}", floor=0.1)
        # A step may leave a ReLU almost shut, and its output tiny beside the sums behind it.
        floor = np.abs(prediction).max()
        assert_close(model(x), Twin(model).predict(x), "prediction after a step", floor)
