"""The rows of docs/keras.md that no other file's subject covers."""

import dataclasses

import numpy as np
import pytest
from compare import assert_same_arrays, chain
from networks import classifier, graph, stripes

import pyconv
from pyconv import layers
from pyconv.data import Dataset


def test_other_data_is_matched_by_class_name():
    x, y = stripes()
    model = classifier()
    model.fit(Dataset(x, y, class_names=["a", "b", "c"]), verbose=0)
    later = y > 0
    scores = model.evaluate(Dataset(x[later], 2 - y[later], class_names=["c", "b"]))
    assert scores.loss == model.evaluate(x[later], y[later]).loss
    assert scores.support.tolist() == [0, 16, 16]


def test_a_model_trains_with_adam_without_compile():
    plain, compiled = classifier(), classifier()
    compiled.compile(pyconv.optimizers.Adam(0.001), "sparse_categorical_crossentropy")
    for model in plain, compiled:
        model.fit(*stripes(), verbose=0)
    assert_same_arrays(plain.get_weights(), compiled.get_weights())


def test_an_ignored_class_is_not_scored():
    x, y = stripes()
    model = classifier()
    expected = list(model.evaluate(x[:20], y[:20]))
    model.compile(loss=pyconv.losses.SparseCategoricalCrossentropy(ignore_class=255))
    y[20:] = 255
    assert list(model.evaluate(x, y)) == pytest.approx(expected)


def test_scores_come_unasked_and_quietly(capsys):
    x, y = stripes()
    model = classifier()
    loss, accuracy = model.evaluate(x, y)
    assert accuracy == np.mean(model.predict(x).argmax(axis=1) == y)
    model.compile(metrics=["accuracy"])
    trained = model.train_on_batch(x, y)
    assert (type(trained), trained) == (float, pytest.approx(loss))
    assert capsys.readouterr() == ("", "")


def test_a_frozen_model_cannot_train():
    model = classifier()
    model.trainable = False
    with pytest.raises(ValueError, match="no trainable weights"):
        model.fit(*stripes(), verbose=0)


def test_names_count_within_a_model():
    for _ in range(2):
        model = chain((3,), layers.Dense(2), layers.Dense(2))
        assert [layer.name for layer in model.layers] == ["dense", "dense_1"]


def test_a_nested_model_becomes_its_layers():
    base, head = chain((3,), layers.Dense(2), layers.ReLU()), layers.Dense(1)
    assert graph((3,), lambda x: head(base(x))).layers == [*base.layers, head]


def test_one_input_and_one_output():
    x, other, dense = pyconv.Input((3,)), pyconv.Input((3,)), layers.Dense(3)
    y = dense(x)
    for inputs, outputs in ([x, other], y), (x, [x, y]):
        with pytest.raises(TypeError, match="expected one tensor"):
            pyconv.Model(inputs, outputs)


def test_a_layers_settings_are_fixed():
    layer = layers.Dense(3, activation="softmax")
    with pytest.raises(AttributeError, match=r"dataclasses\.replace"):
        layer.activation = None
    changed = dataclasses.replace(layer, activation=None)
    assert (layer.activation, changed.activation) == ("softmax", "linear")


def test_save_writes_its_own_format_under_any_name(tmp_path):
    model = classifier()
    for name in "m.keras", "m.pyconv":
        model.save(tmp_path / name)
    assert (tmp_path / "m.keras").read_bytes() == (tmp_path / "m.pyconv").read_bytes()
