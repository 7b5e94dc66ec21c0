"""Each loss against the twin, on each instruction set."""

import numpy as np
import pytest
from compare import (
    INSTRUCTION_SETS,
    assert_close,
    assert_gradients_close,
    chain,
    randomize,
    running_on,
)
from reference import Twin

from pyconv import layers, losses, optimizers

SPARSE = "sparse_categorical_crossentropy"
CATEGORICAL = "categorical_crossentropy"
BINARY = "binary_crossentropy"
COUNT = 13

per_sample_and_pixel = pytest.mark.parametrize("sides", [(), (5, 7)], ids=["samples", "pixels"])


@pytest.fixture(autouse=True, params=INSTRUCTION_SETS)
def each_instruction_set(request):
    with running_on(request.param, threads=2):
        yield


def labels(sides, classes):
    return np.random.default_rng(1).integers(classes, size=(COUNT, *sides))


def check(loss, twin_loss, units, activation, y, sides=(), class_weight=None, **settings):
    """Take one step of unit size through `fit`, so that the weights move by their gradients."""
    rng = np.random.default_rng(0)
    model = randomize(chain((*sides, 4), layers.Dense(units, activation=activation)), rng)
    x = rng.normal(size=(COUNT, *sides, 4))
    if class_weight:
        settings["class_weight"] = class_weight
    expected, gradients = Twin(model).loss_and_gradients(x, y, twin_loss, **settings)
    model.compile(optimizers.SGD(learning_rate=1.0), loss)
    weights = {"sample_weight": settings.get("sample_weight")}
    assert_close(model.loss_and_gradients(x, y, class_weight=class_weight, **weights)[0], expected)
    if not class_weight:
        assert_close(model.evaluate(x, y, verbose=0, **weights)[0], expected, "evaluated loss")
    before = model.get_weights()
    history = model.fit(
        x, y, batch_size=COUNT, class_weight=class_weight, verbose=0, **weights
    ).history
    assert_close(history["loss"], [expected], "loss")
    moves = [old - new for old, new in zip(before, model.get_weights(), strict=True)]
    assert_gradients_close(moves, gradients)


@per_sample_and_pixel
@pytest.mark.parametrize("classes", [2, 3, 16, 17, 100])
def test_sparse_crossentropy(classes, sides):
    check(SPARSE, SPARSE, classes, "softmax", labels(sides, classes), sides)


@per_sample_and_pixel
def test_categorical_crossentropy_on_one_hot_and_soft_targets(sides):
    one_hot = np.eye(5)[labels(sides, 5)]
    for y in one_hot, 0.9 * one_hot + 0.02:
        check(CATEGORICAL, CATEGORICAL, 5, "softmax", y, sides)


@per_sample_and_pixel
def test_binary_crossentropy(sides):
    check(BINARY, BINARY, 1, "sigmoid", labels(sides, 2), sides)


@per_sample_and_pixel
def test_several_labels_at_once(sides):
    check(BINARY, BINARY, 17, "sigmoid", labels((*sides, 17), 2), sides)


@per_sample_and_pixel
@pytest.mark.parametrize("activation", ["linear", "sigmoid", "softmax"])
def test_mean_squared_error(sides, activation):
    check("mse", "mse", 3, activation, labels((*sides, 3), 100) / 100, sides)


@per_sample_and_pixel
@pytest.mark.parametrize(("units", "activation"), [(1, "linear"), (3, "sigmoid"), (17, "linear")])
def test_absolute_error_and_huber(sides, units, activation):
    y = labels((*sides, units), 100) / 100
    check("mae", "mae", units, activation, y, sides)
    check("huber", "huber", units, activation, y, sides)
    check(losses.Huber(0.2), "huber", units, activation, y, sides, delta=0.2)


def test_an_exact_answer_has_no_absolute_gradient():
    model = chain((1,), layers.Dense(1, use_bias=False))
    model.set_weights([np.ones((1, 1))])
    model.compile(loss="mean_absolute_error")
    assert model.loss_and_gradients([[2.5]], [2.5]) == (0, [0])


@per_sample_and_pixel
def test_label_smoothing(sides):
    smooth, y = {"label_smoothing": 0.2}, labels(sides, 5)
    one_hot, tags = np.eye(5)[y], labels((*sides, 17), 2)
    check(losses.CategoricalCrossentropy(**smooth), CATEGORICAL, 5, None, one_hot, sides, **smooth)
    check(losses.BinaryCrossentropy(**smooth), BINARY, 1, "sigmoid", y % 2, sides, **smooth)
    check(losses.BinaryCrossentropy(**smooth), BINARY, 17, "sigmoid", tags, sides, **smooth)
    smooth["ignore_class"] = 4
    sparse = losses.SparseCategoricalCrossentropy(**smooth)
    check(sparse, SPARSE, 4, "softmax", y, sides, {1: 3.0}, **smooth)


def test_label_smoothing_leaves_the_accuracy_alone():
    model, y = chain((4,), layers.Dense(3, "softmax")), labels((), 3)
    x = np.random.default_rng(0).normal(size=(COUNT, 4))
    model.compile(loss=losses.CategoricalCrossentropy(label_smoothing=0.9))
    assert model.evaluate(x, y).accuracy == np.mean(model.predict(x).argmax(axis=1) == y)


@pytest.mark.parametrize(
    ("sides", "weighed"), [((), ()), ((5, 7), ()), ((5, 7), (5, 7)), ((3,), ()), ((3,), (3,))]
)
def test_sample_weights(sides, weighed):
    weights = {"sample_weight": labels(weighed, 7) / 2}
    y, numbers = labels(sides, 3)[::-1], labels((*sides, 3), 100) / 100
    check(SPARSE, SPARSE, 3, "softmax", y, sides, **weights)
    check(SPARSE, SPARSE, 3, "softmax", y, sides, {1: 3.0}, **weights)
    check(BINARY, BINARY, 1, "sigmoid", y % 2, sides, **weights)
    check("dice", "dice", 1, "sigmoid", y % 2, sides, **weights)
    check(losses.Dice(ignore_class=2), "dice", 3, "softmax", y, sides, ignore_class=2, **weights)
    for loss in "mse", "mae", "huber":
        check(loss, loss, 3, None, numbers, sides, **weights)


@pytest.mark.parametrize(
    "make",
    [
        lambda: losses.Huber(0),
        lambda: losses.BinaryCrossentropy(label_smoothing=-0.1),
        lambda: losses.CategoricalCrossentropy(label_smoothing=10),
        lambda: optimizers.Adam(global_clipnorm=0),
    ],
)
def test_a_setting_out_of_range_is_refused(make):
    with pytest.raises(ValueError, match="expected a finite number"):
        make()


@pytest.mark.parametrize(("units", "activation"), [(1, "sigmoid"), (3, "softmax"), (17, "softmax")])
def test_dice(units, activation):
    check("dice", "dice", units, activation, labels((5, 7), max(units, 2)), (5, 7))


def test_dice_counts_a_class_that_the_batch_lacks():
    check("dice", "dice", 4, "softmax", labels((5, 7), 3), (5, 7))


@per_sample_and_pixel
def test_class_weights(sides):
    weights = {0: 0.5, 1: 3.0}
    check(BINARY, BINARY, 1, "sigmoid", labels(sides, 2), sides, weights)
    # A class that is left out weighs one.
    check(SPARSE, SPARSE, 3, "softmax", labels(sides, 3), sides, weights)
    check(CATEGORICAL, CATEGORICAL, 3, "softmax", np.eye(3)[labels(sides, 3)], sides, weights)


@per_sample_and_pixel
@pytest.mark.parametrize("ignored", [0, 255, -1])
@pytest.mark.parametrize("class_weight", [None, {1: 3.0}])
def test_an_ignored_class(sides, ignored, class_weight):
    y = labels(sides, 4)
    y[y == 3] = ignored
    loss = losses.SparseCategoricalCrossentropy(ignore_class=ignored)
    check(loss, SPARSE, 3, "softmax", y, sides, class_weight, ignore_class=ignored)


def test_dice_with_an_ignored_class():
    y = labels((5, 7), 4)
    check(losses.Dice(ignore_class=3), "dice", 3, "softmax", y, (5, 7), ignore_class=3)


def test_a_batch_that_is_all_ignored_teaches_nothing():
    model = chain((2, 2, 3), layers.Dense(3, activation="softmax"))
    model.compile("adam", losses.SparseCategoricalCrossentropy(ignore_class=255))
    loss, gradients = model.loss_and_gradients(np.ones((1, 2, 2, 3)), np.full((1, 2, 2), 255))
    assert loss == 0
    assert not any(gradient.any() for gradient in gradients)


def test_balanced_class_weights_give_each_class_an_equal_say():
    model = chain((1,), layers.Dense(3, activation="softmax"))
    before = model.get_weights()
    model.compile(optimizers.SGD(1.0))
    y = np.repeat([0, 1, 2], [1, 3, 8])
    history = model.fit(np.zeros((12, 1)), y, class_weight="balanced", verbose=0).history
    assert_close(history["loss"], [np.log(3)])
    assert_close(model.get_weights()[1], before[1], floor=1)


def test_from_logits():
    sparse, one_hot = labels((), 3), np.eye(3)[labels((), 3)]
    check(losses.SparseCategoricalCrossentropy(from_logits=True), SPARSE, 3, None, sparse)
    check(losses.CategoricalCrossentropy(from_logits=True), CATEGORICAL, 3, None, one_hot)
    check(losses.BinaryCrossentropy(from_logits=True), BINARY, 1, None, labels((), 2))


@pytest.mark.parametrize(
    ("kernel", "activation"), [([[0, -500]], "softmax"), ([[-500]], "sigmoid")]
)
@pytest.mark.parametrize("separate", [False, True])
def test_a_confident_mistake_is_not_clipped(kernel, activation, separate):
    head = [layers.Activation(activation)] if separate else []
    dense = layers.Dense(
        len(kernel[0]), activation=None if separate else activation, use_bias=False
    )
    model = chain((1,), dense, *head)
    model.set_weights([np.array(kernel)])
    loss, (gradient,) = model.loss_and_gradients(np.ones((1, 1)), np.array([1]))
    assert loss == pytest.approx(500)
    assert gradient[0, -1] == pytest.approx(-1)
