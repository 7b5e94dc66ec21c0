"""Layers that are used twice, in one model or in two; their names; and the order of weights."""

import copy
import pickle

import numpy as np
import onnxruntime
import pytest
from compare import Case, assert_close, assert_same_arrays, chain
from networks import graph

import pyconv
from pyconv import explain, layers

X = np.random.default_rng(0).standard_normal((5, 6, 6, 4), np.float32)


def conv(name=None, size=3):
    return layers.Conv2D(4, size, padding="same", activation="tanh", name=name)


def names(model):
    return [layer.name for layer in model.layers]


def reloaded(model, folder):
    model.save(folder / "model.pyconv")
    return pyconv.load_model(folder / "model.pyconv")


def recurrent(x):
    shared, norm, pool = (
        conv("shared"),
        layers.BatchNormalization(),
        layers.MaxPooling2D(2, padding="same"),
    )
    x = layers.Add()([shared(x), shared(norm(shared(x)))])
    x = pool(shared(pool(norm(x))))
    unpool = layers.MaxUnpooling2D(pool)
    return unpool(unpool(x))


def wide_twice(x):
    dense = layers.Dense(192, "tanh")
    return dense(dense(dense(x)))


@pytest.mark.parametrize(("shape", "connect"), [((6, 6, 4), recurrent), ((192,), wide_twice)])
def test_the_calls_of_one_layer_add_their_gradients(shape, connect):
    Case(lambda: graph(shape, connect), batches=(2, 5)).check_everywhere()


def test_each_call_of_batch_norm_moves_its_statistics():
    norm = layers.BatchNormalization(momentum=0.5)
    model = graph((4,), lambda x: layers.Add()([norm(x), norm(layers.Rescaling(1, 10)(x))]))
    norm.set_weights(norm.get_weights())
    model.compile("sgd", "mse")
    x = X[:, 0, 0]
    model.train_on_batch(x, x)
    assert_close(norm.get_weights()[2], x.mean(axis=0) / 4 + (x.mean(axis=0) + 10) / 2)


def test_a_layer_that_is_called_twice_is_one_layer_and_two_nodes(tmp_path):
    model = graph((6, 6, 4), recurrent)
    assert names(model).count("shared") == 1
    assert model.count_params() == 3 * 3 * 4 * 4 + 4 + 4 * 4
    maps = explain.activations(model, X[0])
    assert {"shared", "shared_1", "shared_2", "shared_3"} < set(maps)
    window = explain.window(model, X[0], "shared_3", 1, 2, 3)
    assert window.result == maps["shared_3"][1, 2, 3]
    assert_close(window.channel_sums.sum() + window.bias, window.total)
    model.get_layer("shared_2").trainable = False
    assert not model.get_layer("shared").trainable
    model.export(tmp_path / "model.onnx")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"input": X})
    assert_close(exported, model.predict(X))


@pytest.mark.parametrize("how", ["file", "pickle", "deepcopy"])
def test_copies_keep_layers_shared(how, tmp_path):
    model = graph((6, 6, 4), recurrent)
    model.compile("adam", "mse")
    model.train_on_batch(X, X)
    copies = {"pickle": lambda x: pickle.loads(pickle.dumps(x)), "deepcopy": copy.deepcopy}
    other = reloaded(model, tmp_path) if how == "file" else copies[how](model)
    assert [node.name for node in other.nodes] == [node.name for node in model.nodes]
    assert other.train_on_batch(X, X) == model.train_on_batch(X, X)
    assert_same_arrays(other.get_weights(), model.get_weights())


def test_a_second_model_changes_nothing_in_the_first(tmp_path):
    first = chain((6, 6, 4), conv(), conv())
    second = chain((6, 6, 1), conv(), first.layers[0])
    assert names(first) == names(second) == ["conv2d", "conv2d_1"]
    assert second.get_layer("conv2d_1").weights == first.get_layer("conv2d").weights
    assert_same_arrays([reloaded(first, tmp_path).predict(X)], [first.predict(X)])
    assert names(reloaded(second, tmp_path)) == names(second)


def test_a_named_layer_keeps_its_name_in_every_model():
    x, head = pyconv.Input((6, 6, 4)), conv("head")
    for model in (pyconv.Model(x, head(x)), pyconv.Model(x, head(conv()(x)))):
        assert model.get_layer("head") is head


def test_a_layer_can_be_renamed():
    model = chain((6, 6, 4), conv())
    model.predict(X)
    model.layers[0].name = "edges"
    assert list(explain.activations(model, X[0])) == ["input", "edges"]
    inner = chain((6, 6, 4), conv())
    outer = chain((6, 6, 4), conv(), inner)
    for layer in outer.layers:
        layer.name = f"my_{layer.name}"
    assert (names(outer), names(inner)) == (["my_conv2d", "my_conv2d_1"], ["conv2d"])


def shortcut_first(x):
    shortcut = conv("shortcut")(x)
    return layers.Add(name="add")([shortcut, conv("b")(conv("a")(x))])


def beside_a_nested_model(x):
    inner = chain((6, 6, 4), conv("in1"), conv("in2"), conv("in3"))
    return layers.Add(name="add")([inner(x), conv("b")(conv("a")(x))])


def shared_at_two_depths(x):
    shared = conv("shared")
    return layers.Add(name="add")([conv("a")(x), conv("c")(shared(x)), shared(conv("b")(x))])


@pytest.mark.parametrize(
    ("connect", "order"),  # as Keras 3.16 lists them
    [
        (shortcut_first, "a shortcut b add"),
        (beside_a_nested_model, "a in1 in2 in3 b add"),
        (shared_at_two_depths, "shared b a c add"),
    ],
)
def test_weights_come_in_keras_order(connect, order, tmp_path):
    model = graph((6, 6, 4), connect)
    for each in (model, reloaded(model, tmp_path), copy.deepcopy(model)):
        assert names(each) == order.split()
        by_name = [model.get_layer(name).get_weights() for name in order.split()]
        assert_same_arrays(each.get_weights(), [array for arrays in by_name for array in arrays])
