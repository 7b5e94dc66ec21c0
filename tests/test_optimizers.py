"""Optimizers against the twin, and schedules against their formulas."""

import numpy as np
import pytest
from compare import INSTRUCTION_SETS, assert_close, assert_same_arrays, chain, randomize, running_on
from networks import classifier, stripes
from reference import Twin
from reference import optimizers as twins

from pyconv import layers, optimizers

SETTINGS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9}),
    ("SGD", {"momentum": 0.8, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"learning_rate": 0.05, "beta_1": 0.7, "beta_2": 0.9, "epsilon": 0.01}),
    ("AdamW", {"learning_rate": 0.05}),
    ("AdamW", {"learning_rate": 0.05, "weight_decay": 0.5}),
    ("RMSprop", {}),
    ("RMSprop", {"learning_rate": 0.01, "rho": 0.7, "epsilon": 0.01}),
    ("RMSprop", {"momentum": 0.5}),
]


def check_training(optimizer, make_twin, rates=None, set_rates=False):
    """Two epochs of batches of 4, 4 and 2, on a smooth network with a frozen layer inside."""
    rng = np.random.default_rng(0)
    model = chain(
        (5, 4, 2),
        layers.Conv2D(7, 3, activation="tanh"),
        layers.Dense(3, trainable=False),
        layers.Flatten(),
        layers.Dense(5),
    )
    randomize(model, rng).compile(optimizer, "mse")
    x, y = rng.normal(size=(10, 5, 4, 2)), rng.normal(size=(10, 5))
    twin, start, states = Twin(model), model.get_weights(), {}
    for step, record in enumerate(model.fit_steps(x, y, epochs=2, batch_size=4, shuffle=False)):
        batch = slice(step % 3 * 4, step % 3 * 4 + 4)
        loss, gradients = twin.loss_and_gradients(x[batch], y[batch])
        assert_close(record.loss, loss)
        flat = [part for parts in gradients.values() for part in parts]
        factor = twins.clip_factor(flat, model.optimizer.global_clipnorm)
        for name, parts in gradients.items():
            for index, gradient in enumerate(parts):
                state = states.setdefault((name, index), make_twin())
                if rates:
                    state.learning_rate = rates[step]
                weights = twin.weights[name]
                weights[index] = state.update(weights[index], factor * gradient)
        if set_rates and step < 5:
            model.optimizer.learning_rate = rates[step + 1]
    assert model.step == 6
    expected = [weight for weights in twin.weights.values() for weight in weights]
    for ours, theirs, first in zip(model.get_weights(), expected, start, strict=True):
        assert_close(ours - first, theirs - first, floor=0.005)


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_optimizer(name, settings, instruction_set):
    with running_on(instruction_set, threads=2):
        check_training(
            getattr(optimizers, name)(**settings), lambda: getattr(twins, name)(**settings)
        )


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize("limit", [0.3, 100])
@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop"])
def test_global_clipnorm(name, limit, instruction_set):
    with running_on(instruction_set, threads=2):
        check_training(getattr(optimizers, name)(global_clipnorm=limit), getattr(twins, name))


@pytest.mark.parametrize("size", [1, 1e18], ids=["plain", "too large for a float's sum"])
def test_a_clipped_step_has_that_length_on_any_number_of_threads(size):
    x, results = np.random.default_rng(0).normal(size=(1, 600)) * size, []
    for threads in 1, 2, 3:
        with running_on(threads=threads):
            model = chain((600,), layers.Dense(500, "softmax", kernel_initializer="zeros"))
            model.compile(optimizers.SGD(1.0, global_clipnorm=0.25))
            model.train_on_batch(x, np.array([3]))
            results.append(model.get_weights())
        assert_same_arrays(results[-1], results[0])
    assert_close(np.sqrt(sum((weight.astype(float) ** 2).sum() for weight in results[0])), 0.25)


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop"])
def test_optimizers_go_by_name(name):
    check_training(name.lower(), getattr(twins, name))


def test_the_learning_rate_can_change_mid_run():
    rates = [0.01, 0.03, 0.001, 0.02, 0.02, 0.05]
    check_training(optimizers.SGD(0.01, momentum=0.9), lambda: twins.SGD(momentum=0.9), rates, True)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (optimizers.StepDecay(0.04, 2, 0.5), [0.04, 0.04, 0.02, 0.02, 0.01, 0.01]),
        (optimizers.CosineDecay(0.04, 3), [0.04, 0.03, 0.01, 0, 0, 0]),
        (
            optimizers.CosineDecay(0.01, 2, alpha=0.2, warmup_target=0.05, warmup_steps=2),
            [0.01, 0.03, 0.05, 0.03, 0.01, 0.01],
        ),
    ],
)
def test_schedule(schedule, rates):
    check_training(optimizers.Adam(schedule), twins.Adam, rates)


@pytest.mark.parametrize("change", ["thaw", "compile"])
def test_adam_starts_afresh(change):
    """Its first step moves each weight by the learning rate."""
    x, y = stripes()
    model = classifier()
    model.layers[0].trainable = change != "thaw"
    model.fit(x, y, epochs=20, verbose=0)
    model.layers[0].trainable = True
    if change == "compile":
        model.compile("adam")
    kernel = model.get_weights()[0]
    model.train_on_batch(x, y)
    assert abs(model.get_weights()[0] - kernel).max() == pytest.approx(0.001, rel=0.001)
