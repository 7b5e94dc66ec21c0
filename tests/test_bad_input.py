"""Bad input is an error that says what came, before anything has changed."""

import numpy as np
import pytest
from compare import assert_same_arrays, chain
from networks import classifier, graph, stripes

import pyconv
from pyconv import layers, losses, ops, optimizers

X, Y = stripes(12)


def refused(*words, error=ValueError):
    """Expect an error whose message has all of these patterns, in any order."""
    return pytest.raises(error, match="(?si)" + "".join(f"(?=.*{word})" for word in words))


def with_last(array, value):
    array = array.astype(float)
    array.flat[-1] = value
    return array


BAD_DATA = {
    "labels from one": (X, Y + 1, ["3", "0", "subtract"]),
    "negative label": (X, Y - 1, ["-1"]),
    "fractional label": (X, with_last(Y, 0.5), ["0.5"]),
    "NaN label": (X, with_last(Y, np.nan), ["nan"]),
    "huge label": (X, Y + 2**32, ["4,?294,?967,?29"]),
    "too few labels": (X, Y[:-1], ["12", "11"]),
    "one-hot of another width": (X, np.eye(4)[Y], ["4", "3"]),
    "channels first": (X.transpose(0, 3, 1, 2), Y, ["1, 8, 8", "transpose|moveaxis"]),
    "another size": (X[:, :7], Y, ["7, 8", "8×8"]),
    "NaN pixel": (with_last(X, np.nan), Y, ["nan", "11"]),
    "infinite pixel": (with_last(X, np.inf), Y, ["inf", "11"]),
    "pixel beyond float32": (with_last(X, 1e200), Y, ["11"]),
    "no samples": (X[:0], Y[:0], ["no samples|empty"]),
}


@pytest.mark.parametrize("name", BAD_DATA)
def test_bad_data_stops_before_the_first_step(name):
    x, y, words = BAD_DATA[name]
    model = classifier()
    before = model.get_weights()
    for attempt in [
        lambda: model.fit(x, y, batch_size=2, shuffle=False, verbose=0),
        lambda: model.fit(X, Y, validation_data=(x, y), verbose=0),
        lambda: model.train_on_batch(x, y),
        lambda: model.evaluate(x, y, verbose=0),
    ]:
        with refused(*words):
            attempt()
    assert model.step == 0
    assert_same_arrays(model.get_weights(), before)


@pytest.mark.parametrize(
    "x", [X.astype(complex), X.astype(str), None, "cat.jpg", {"x": X}], ids=type
)
def test_what_is_not_an_array_of_numbers(x):
    with pytest.raises((TypeError, ValueError)):
        classifier().predict(x, verbose=0)


@pytest.mark.parametrize(
    ("units", "activation", "loss", "words"),
    [
        (1, "softmax", None, ["softmax", "sigmoid"]),
        (1, "sigmoid", None, ["2"]),
        (3, "softmax", "binary_crossentropy", ["softmax", "binary"]),
        (3, "sigmoid", "sparse_categorical_crossentropy", ["sigmoid", "softmax"]),
        (3, "relu", "sparse_categorical_crossentropy", ["relu"]),
        (3, "softmax", losses.SparseCategoricalCrossentropy(from_logits=True), ["from_logits"]),
        (3, "softmax", "hinge", ["hinge", "mse"]),
    ],
)
def test_head_loss_and_labels_must_agree(units, activation, loss, words):
    def train():
        model = classifier(classes=units, activation=activation)
        model.compile("adam", loss)
        model.fit(X, Y, verbose=0)

    with refused(*words):
        train()


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": -1},
        {"epochs": 1.5},
        {"batch_size": 0},
        {"batch_size": "8"},
        {"validation_split": 1.0},
        {"validation_split": -0.1},
        {"validation_split": 20},
        {"validation_split": 0.2, "validation_data": (X, Y)},
        {"class_weight": {5: 1.0}},
        {"class_weight": {0: -1.0}},
        {"class_weight": {0: np.nan}},
        {"callbacks": [print]},
        {"steps_per_epoch": 0},
        {"sample_weight": 3},
        {"augment": True},
        {"comm": 2},
    ],
    ids=lambda options: str(options)[:30],
)
def test_bad_options_of_fit(options):
    model = classifier()
    with refused(
        next(iter(options)).removesuffix("s").replace("_", "."), error=(ValueError, TypeError)
    ):
        model.fit(X, Y, verbose=0, **options)
    assert model.step == 0


@pytest.mark.parametrize(
    ("make", "name", "values"),
    [
        (lambda **s: layers.Conv2D(kernel_size=3, **s), "filters", [0, -1, 2.5, "8", None]),
        (lambda **s: layers.Conv2D(4, **s), "kernel_size", [0, (3, 0), (3, 3, 3), 2.5]),
        (lambda **s: layers.Conv2D(4, 3, **s), "strides", [0, -1, (1,), 2**40]),
        (lambda **s: layers.Conv2D(4, 3, **s), "dilation_rate", [0, 2**40]),
        (lambda **s: layers.Conv2D(4, 3, **s), "padding", ["full", -1, (1, 2, 3), 0.5, 2**40]),
        (lambda **s: layers.Conv2D(4, 3, **s), "activation", ["mish", 3]),
        (lambda **s: layers.Conv2D(4, 3, **s), "groups", [3, 0, 1.5]),
        (layers.MaxPooling2D, "pool_size", [0, (2, -2)]),
        (layers.MaxPooling2D, "padding", [2]),
        (layers.Dense, "units", [0, 1.5]),
        (layers.Dropout, "rate", [-0.1, 1, np.nan, "0.5"]),
        (layers.BatchNormalization, "momentum", [-0.1, 1.5]),
        (layers.BatchNormalization, "epsilon", [-1, np.nan, 1e300]),
        (layers.LeakyReLU, "negative_slope", [-1, 1e300]),
        (layers.UpSampling2D, "size", [0]),
        (layers.UpSampling2D, "interpolation", ["bicubic"]),
        (layers.UpSampling2D, "align_corners", [True]),
        (layers.ZeroPadding2D, "padding", [-1, "same"]),
        (layers.Cropping2D, "cropping", [-1]),
        (layers.Rescaling, "scale", [np.inf, "1/255"]),
        (optimizers.Adam, "learning_rate", [-1, np.nan, "0.1"]),
        (optimizers.Adam, "beta_1", [1, -0.1]),
        (optimizers.SGD, "momentum", [-0.1, 1.5]),
        (optimizers.RMSprop, "rho", [1.5]),
    ],
)
def test_bad_settings_are_named(make, name, values):
    for value in values:
        with refused(name, error=(ValueError, TypeError)):
            make(**{name: value})


@pytest.mark.parametrize(
    ("shape", "stack", "words"),
    [
        ((5, 5, 1), [layers.Conv2D(2, 3), layers.MaxPooling2D(4)], ["max_pooling2d", "3", "4"]),
        ((2, 2, 1), [layers.AveragePooling2D(5, padding=1)], ["average_pooling2d", "2", "5"]),
        ((6, 6, 1), [layers.Conv2D(2, 3, dilation_rate=3)], ["conv2d", "6", "7"]),
        ((6, 6, 1), [layers.Cropping2D(3)], ["cropping2d", "6"]),
        ((6, 6, 1), [layers.Flatten(), layers.Conv2D(2, 3)], ["conv2d", "36"]),
        ((None, None, 1), [layers.Flatten(), layers.Dense(2)], ["flatten|dense"]),
        ((6,), [layers.Dense(2, name="twice"), layers.Dense(2, name="twice")], ["twice"]),
    ],
)
def test_layers_that_do_not_fit_are_refused_when_the_model_is_built(shape, stack, words):
    with refused(*words):
        chain(shape, *stack)


@pytest.mark.parametrize("shape", [(8, 0, 1), (8, -1, 1), (), (8.5, 8, 1)])
def test_bad_input_shapes(shape):
    with refused("input|shape", error=(ValueError, TypeError)):
        pyconv.Input(shape)


@pytest.mark.parametrize("merge", [layers.Add, layers.Concatenate])
def test_a_skip_whose_sizes_disagree_names_both_layers(merge):
    def connect(x):
        return merge()([layers.Conv2D(2, 1, name="left")(x), layers.Conv2D(2, 3, name="right")(x)])

    with refused("left", "right", "8", "6"):
        graph((8, 8, 1), connect)


def test_an_image_too_small_for_a_model_of_any_size():
    model = chain((None, None, 1), layers.Conv2D(2, 5))
    with refused("conv2d", "3", "5"):
        model(np.ones((1, 3, 3, 1)))


def test_wrong_weights_change_nothing():
    model = classifier()
    before = model.get_weights()
    doubled = [weight * 2 for weight in before]
    with refused("3", "4"):
        model.set_weights(doubled[:-1])
    with refused("dense", "7", "3"):
        model.set_weights([*doubled[:-1], np.ones(7)])
    assert_same_arrays(model.get_weights(), before)


def test_ops_refuse_shapes_that_disagree():
    with refused("3", "2"):
        ops.conv2d(np.ones((1, 5, 5, 3)), np.ones((1, 1, 2, 4)))
    with refused("2", "3"):
        ops.conv2d(np.ones((2, 2)), np.ones((3, 3)))
    with refused("5"):
        ops.max_pool2d(np.ones(5), 2)
    with refused():
        ops.conv2d(np.ones((4, 4)), np.ones((0, 0)))


@pytest.mark.parametrize("count", [0, -1, 1.5, 10**7])
def test_bad_thread_counts(count):
    with refused(str(count), error=(ValueError, TypeError)):
        pyconv.set_num_threads(count)


def test_what_cannot_fit_in_memory_names_its_size():
    model = chain(
        (None, None, 1),
        layers.UpSampling2D(1000),
        layers.Conv2D(512, 1),
        layers.GlobalMaxPooling2D(),
    )
    with refused(r"\d\s*[GTP]i?B", error=MemoryError):
        model(np.ones((1, 500, 500, 1)))


@pytest.mark.parametrize(("units", "activation"), [(3, "softmax"), (1, "sigmoid")])
@pytest.mark.parametrize(
    "tail",
    [
        lambda: [layers.Flatten()],
        lambda: [layers.GlobalAveragePooling2D()],
        lambda: [layers.Flatten(), layers.Dropout(0.1)],
    ],
    ids=["flatten", "average", "dropout"],
)
def test_probabilities_are_never_trained_as_logits(units, activation, tail):
    model = chain((8, 8, 1), layers.Conv2D(units, 8, activation=activation), *tail())
    with refused(activation):
        model.fit(X, Y % 2, verbose=0)


def test_a_metric_is_reported_or_refused():
    model = classifier()
    try:
        model.compile("adam", metrics=["iou"])
        outcome = model.fit(X, Y, validation_data=(X, Y), verbose=0).history
    except ValueError as error:
        outcome = error
    assert "iou" in str(outcome)
