"""The defaults that differ from Keras's on purpose."""

import numpy as np
import pytest
from compare import assert_close, assert_same_arrays, chain
from networks import classifier, stripes
from reference import Twin

import pyconv
from pyconv import layers, models, optimizers


def trained_on(labels, seed):
    """Each sample has a kernel row of its own, which moves only if the sample is trained on."""
    model = chain((len(labels),), layers.Dense(3, activation="softmax"), seed=seed)
    before = model.get_weights()[0]
    for _ in range(2):
        model.fit(np.eye(len(labels)), labels, validation_split=0.2, verbose=0)
    return (model.get_weights()[0] != before).any(axis=1)


def test_validation_split_is_stratified_and_the_same_at_every_fit_and_seed():
    labels = np.repeat([0, 1, 2], [30, 20, 10])
    used = trained_on(labels, seed=0)
    assert np.bincount(labels[~used]).tolist() == [6, 4, 2]
    assert (trained_on(labels, seed=1) == used).all()


def test_validation_split_is_stratified_for_labels_in_any_form():
    labels = np.repeat([0, 1, 2], [30, 20, 10])
    for y in labels[:, None], np.eye(3)[labels], labels.astype(float):
        assert (trained_on(y, seed=0) == trained_on(labels, seed=0)).all()


@pytest.mark.parametrize(
    ("units", "activation", "loss"),
    [
        (3, "softmax", "sparse_categorical_crossentropy"),
        (3, None, "sparse_categorical_crossentropy"),
        (1, "sigmoid", "binary_crossentropy"),
        (1, None, "binary_crossentropy"),
    ],
)
def test_the_loss_follows_the_last_layer(units, activation, loss):
    x, y = stripes(classes=max(units, 2))
    model = classifier(classes=units, activation=activation)
    expected, _ = Twin(model).loss_and_gradients(x, y, loss)
    assert_close(model.train_on_batch(x, y), expected)
    assert_close(model(x), Twin(model).predict(x))


@pytest.mark.parametrize(
    "loss", [None, "sparse_categorical_crossentropy", "categorical_crossentropy"]
)
def test_labels_may_be_a_row_a_column_or_one_hot(loss):
    x, y = stripes()
    results = []
    for labels in y, y[:, None], np.eye(3)[y], y.astype(np.uint8), y.astype(float), y.tolist():
        model = classifier()
        model.compile("sgd", loss)
        results.append(model.fit(x, labels, epochs=2, verbose=0).history)
    for history in results[1:]:
        assert_close(history["loss"], results[0]["loss"])
        assert history["accuracy"] == results[0]["accuracy"]


def test_regression_names_its_loss():
    x, y = stripes()
    model = classifier(classes=1, activation=None)
    with pytest.raises(ValueError, match="mse"):
        model.fit(x, y + 0.37, verbose=0)
    model.compile("adam", "mse")
    expected = ((model(x)[:, 0] - y - 0.37) ** 2).mean()
    assert_close(model.train_on_batch(x, y + 0.37), expected)
    assert set(model.fit(x, y + 0.37, verbose=0).history) == {"loss"}


def test_divergence_names_the_step_and_leaves_the_last_good_weights():
    x, y = stripes()
    model = classifier(layers.BatchNormalization(), classes=1, activation=None)
    model.compile(optimizers.SGD(100.0), "mse")
    good = []
    with pytest.raises(pyconv.DivergenceError) as caught:
        good.extend(model.get_weights() for _ in model.fit_steps(x, y, epochs=50))
    assert f"step {len(good) + 1}" in str(caught.value)
    assert model.step == len(good)
    assert_same_arrays(model.get_weights(), good[-1])
    assert all(np.isfinite(weight).all() for weight in good[-1])


def test_an_update_that_overflows_leaves_finite_weights():
    model = chain((1,), layers.Dense(1))
    model.compile(optimizers.SGD(1e30), "mse")
    with pytest.raises(pyconv.DivergenceError):
        model.fit(np.full((2, 1), 1e10), np.zeros((2, 1)), epochs=3, verbose=0)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_a_failed_step_leaves_the_optimizer_as_it_was():
    x, y = np.ones((2, 1)), np.zeros((2, 1))
    shaken, calm = (chain((1,), layers.Dense(1)) for _ in range(2))
    for model in shaken, calm:
        model.compile("adam", "mse")
        model.train_on_batch(x, y)
    with pytest.raises(pyconv.DivergenceError):
        shaken.train_on_batch(x, y + 1e30)
    for model in shaken, calm:
        model.train_on_batch(x, y)
    assert_same_arrays(shaken.get_weights(), calm.get_weights())


def statistics_after_two_batches(given=None):
    """The batches have means 2 and 14, and variances 1 and 16."""
    model = chain((1,), norm := layers.BatchNormalization())
    if given:
        model.set_weights([np.full(1, value) for value in given])
    model.compile("sgd", "mse")
    for batch in [[1.0], [3.0]], [[10.0], [18.0]]:
        model.train_on_batch(np.array(batch), np.zeros((2, 1)))
    return np.concatenate(norm.get_weights()[2:])


def test_initial_batch_norm_statistics_carry_no_weight():
    expected = (0.9 * np.array([2, 1]) + np.array([14, 16])) / 1.9
    assert_close(statistics_after_two_batches(), expected)


def test_given_batch_norm_statistics_count_as_learned():
    expected = 0.81 * np.array([0, 1]) + 0.09 * np.array([2, 1]) + 0.1 * np.array([14, 16])
    assert_close(statistics_after_two_batches(given=[1, 0, 0, 1]), expected)


def test_batch_norm_is_ready_after_twenty_steps():
    x, y = stripes(96)
    x = x * 255
    model = classifier(layers.BatchNormalization())
    model.fit(x, y, epochs=20, batch_size=96, verbose=0)
    training_loss, _ = model.loss_and_gradients(x, y)
    assert model.evaluate(x, y, verbose=0)[0] == pytest.approx(training_loss, rel=0.1)


def normalized(**statistics):
    model = chain((4, 4, 2), layers.Normalization(**statistics), layers.Dense(1))
    model.compile("adam", "mse")
    x = np.random.default_rng(0).normal([100, -5], [20, 3], size=(40, 4, 4, 2))
    return model, x, np.zeros((40, 4, 4, 1))


def first_layer(model, x):
    name = model.layers[0].name
    return np.stack([pyconv.explain.activations(model, image)[name] for image in x])


def test_normalization_adapts_once_when_training_starts():
    model, x, y = normalized()
    expected = (x - x.mean(axis=(0, 1, 2))) / x.std(axis=(0, 1, 2))
    model.fit(x, y, verbose=0)
    assert_close(first_layer(model, x), expected)
    model.fit(x[:5] * 1.2, y[:5], verbose=0)
    assert_close(first_layer(model, x), expected)


def test_normalization_does_not_see_the_validation_data():
    model, x, y = normalized()
    model.fit(x, y, validation_split=0.5, verbose=0)
    seen, _ = pyconv.data.Dataset(x, y).split(0.5)[0].arrays()
    assert_close(first_layer(model, seen).mean(axis=(0, 1, 2)), np.zeros(2), floor=1)


@pytest.mark.parametrize("level", [0, 0.1, 0.7, 255])
def test_normalization_does_not_blow_up_a_constant_channel(level):
    model, x, y = normalized()
    x[..., 1] = level
    model.fit(x, y, verbose=0)
    assert_close(first_layer(model, x + 0.01)[..., 1], np.zeros((40, 4, 4)), floor=200)


def test_given_normalization_statistics_never_change():
    model, x, y = normalized(mean=[1, 2], variance=[4, 16])
    model.fit(x, y, verbose=0)
    assert_close(first_layer(model, x), (x - [1, 2]) / [2, 4])


@pytest.mark.parametrize("make", [models.lenet5, models.convnet])
def test_ready_made_networks_train_on_any_scale(make):
    x, y = (array[:64] for array in pyconv.data.load("digits").arrays())
    histories = [
        make((28, 28, 1), 10, seed=0).fit(images, y, epochs=3, verbose=0).history["loss"]
        for images in (x, x.astype(np.uint16) * 257, x / 255)
    ]
    assert histories[0][-1] < histories[0][0]
    assert histories[1] == pytest.approx(histories[0], rel=0.01)
    assert histories[2] == pytest.approx(histories[0], rel=0.01)


@pytest.mark.parametrize(("trained", "given"), [(1, 255), (255, 1)])
def test_input_on_another_scale_is_refused_and_never_rescaled(trained, given):
    x, y = stripes()
    x = (x - x.min()) / np.ptp(x)
    model = classifier(activation=None)
    model.fit(x * trained, y, verbose=0)
    model.predict(x * trained * 0.6, verbose=0)
    with pytest.raises(ValueError, match=r"(?s)(?=.*\b255\b)(?=.*\b1\b)"):
        model.predict(x * given, verbose=0)
    model.input_range = None
    assert_close(model.predict(x * given), Twin(model).predict(x * given))
