"""Several labels and regression: training, the scores that fit them, and predictions."""

import copy
from pathlib import Path

import numpy as np
import onnx_graphs
import pytest
from commands import command, table
from image_files import save
from sklearn import metrics

import pyconv
from pyconv import callbacks, layers, models, proposal
from pyconv.data import Dataset

TAGS = ["red", "green", "blue"]


def pictures(levels):
    """Noise, in which each channel is as bright as its level from 0 to 1."""
    noise = np.random.default_rng(0).integers(0, 40, (len(levels), 8, 8, 3))
    return (noise + 200 * levels[:, None, None]).astype(np.uint8)


def tagged(count=120):
    present = np.random.default_rng(1).random((count, 3)) < [0.5, 0.3, 0.2]
    return Dataset(pictures(present), present.astype(np.uint8), class_names=TAGS, task="tags")


def measured(scales=(80, 900_000), offsets=(10, 200_000), count=120):
    levels = np.random.default_rng(2).random((count, 3))
    values = (levels[:, : len(scales)] * scales + offsets).astype(np.float32)
    names = ["age", "price"][: len(scales)]
    return Dataset(pictures(levels), values, class_names=names, task="numbers")


def small(units, activation=None):
    body = [layers.Normalization(), layers.GlobalAveragePooling2D()]
    model = pyconv.Sequential([*body, layers.Dense(units, activation)], seed=0)
    model.compile(pyconv.optimizers.Adam(0.05))
    return model


def fitted(model, data, epochs=30):
    model.fit(data, epochs=epochs, verbose=0)
    return model


@pytest.mark.parametrize("activation", ["sigmoid", None])
def test_tag_scores_are_scikit_learns(activation):
    data = tagged()
    data.images[60:] = data.images[:60]  # so that outputs tie, and some are wrong
    model = fitted(small(3, activation), data, epochs=3)
    scores, outputs = model.evaluate(data, batch_size=7), model.predict(data)
    found = outputs > (0.5 if activation else 0)
    expected = metrics.precision_recall_fscore_support(data.labels, found, zero_division=np.nan)
    np.testing.assert_allclose(
        [scores.precision, scores.recall, scores.f1, scores.support], expected
    )
    auc = metrics.roc_auc_score(data.labels, outputs, average=None)
    np.testing.assert_allclose(scores.auc, auc, atol=1e-3)
    assert list(scores.logs()) == ["loss", "auc", "f1"]


def test_a_tagger_that_finds_nothing_gets_no_accuracy():
    data, model = tagged(), small(3, "sigmoid")
    model.build((None, 8, 8, 3))
    model.layers[-1].set_weights([np.zeros((3, 3)), np.full(3, -5)])
    scores = model.evaluate(*data.arrays())
    assert scores.accuracy is None
    assert (scores.recall.tolist(), scores.auc.tolist()) == ([0] * 3, [0.5] * 3)


def test_number_scores_are_scikit_learns():
    data = measured()
    model = fitted(small(2), data, epochs=2)
    scores, pair = model.evaluate(data, batch_size=7), (data.labels, model.predict(data))
    each = {"multioutput": "raw_values"}
    np.testing.assert_allclose(scores.mae, metrics.mean_absolute_error(*pair, **each), rtol=1e-4)
    np.testing.assert_allclose(scores.r2, metrics.r2_score(*pair, **each), atol=1e-4)
    squared = metrics.mean_squared_error(*pair, **each) / data.labels.var(axis=0)
    assert scores.loss == pytest.approx(squared.mean(), rel=1e-3)


@pytest.mark.parametrize("loss", ["mse", "binary_crossentropy"])
@pytest.mark.parametrize("kind", ["regression", "autoencoder"])
def test_quantities_through_a_sigmoid_get_mae_and_r2(kind, loss):
    x = measured().images / np.float32(255)
    if kind == "regression":
        model, y = small(1, "sigmoid"), x.mean(axis=(1, 2, 3))
    else:
        model, y = pyconv.Sequential([layers.Conv2D(3, 1, activation="sigmoid")], seed=0), x
    model.compile("adam", loss)
    history = model.fit(x, y, validation_data=(x, y), verbose=0).history
    assert list(history) == ["loss", "val_loss", "val_mae", "val_r2"]
    error = np.abs(model.predict(x).ravel() - y.ravel()).mean()
    assert history["val_mae"] == [pytest.approx(error, rel=1e-4)]


@pytest.mark.parametrize(
    ("scales", "offsets"),
    [([80], [10]), ([1e-5], [0]), ([20], [2000]), ([-3e9], [0]), ([80, 9e5], [10, 2e5])],
)
def test_regression_learns_on_any_scale(scales, offsets):
    training, held_out = measured(scales, offsets).split(0.25)
    plan = proposal.propose(training, epochs=15)
    proposed = plan.build(seed=0)
    proposed.fit(training, verbose=0, **plan.fit_arguments())
    for model in (proposed, fitted(small(len(scales)), training)):
        predicted, true = model.predict(held_out), held_out.arrays()[1]
        assert metrics.r2_score(true, predicted, multioutput="raw_values").min() > 0.9


def test_a_regression_keeps_its_units_in_files_and_further_training(tmp_path):
    data = measured()
    model = fitted(small(2), data)
    model.save(tmp_path / "m.pyconv")
    model.export(tmp_path / "m.onnx")
    expected = model.predict(data)
    outside = onnx_graphs.run(tmp_path / "m.onnx", data.images.astype(np.float32))
    np.testing.assert_allclose(outside, expected, rtol=1e-4)
    older = copy.copy(data)
    older.rows = np.flatnonzero(data.labels[:, 0] > 70)
    for name in ("m.pyconv", "m.onnx"):
        loaded = pyconv.load_model(tmp_path / name)
        assert loaded.evaluate(data).loss == pytest.approx(model.evaluate(data).loss, rel=1e-2)
        loaded.compile(pyconv.optimizers.SGD(1e-9))
        np.testing.assert_allclose(fitted(loaded, older, 1).predict(data), expected, rtol=1e-4)


def test_refused_data_leaves_the_model_as_it_was():
    model = small(2)
    model.build((None, 8, 8, 3))
    with pytest.raises(ValueError, match="batch_size"):
        model.fit(measured(), batch_size=0)
    assert (model.task, len(model.layers)) == (None, 3)


def test_a_sigmoid_cannot_learn_ages():
    with pytest.raises(ValueError, match="with_new_head"):
        models.convnet((8, 8, 3), 2).fit(measured([80], [10]))


def test_early_stopping_wants_the_error_to_fall():
    data, stop = measured(), callbacks.EarlyStopping("val_mae", patience=3)
    model = small(2)
    history = model.fit(data, epochs=8, validation_data=data, callbacks=[stop], verbose=0).history
    assert model.evaluate(data).logs()["mae"] == pytest.approx(min(history["val_mae"]))


def columns_of(data, places):
    names = [data.class_names[place] for place in places]
    return Dataset(data.images, data.labels[:, places], class_names=names, task=data.task)


def test_columns_are_matched_by_name():
    data, model = tagged(), small(3, "sigmoid")
    turned = columns_of(data, [2, 0, 1])
    history = model.fit(data, epochs=10, validation_data=turned, verbose=0).history
    assert history["val_auc"][-1] == model.evaluate(turned).logs()["auc"] == 1
    assert model.evaluate(columns_of(data, [2, 1])).support[0] == 0
    turned.class_names[0] = "violet"
    with pytest.raises(ValueError, match="violet"):
        model.evaluate(turned)
    prices = fitted(small(1), columns_of(measured(), [1]))
    assert prices.evaluate(measured()).r2[0] > 0.9
    with pytest.raises(ValueError, match="price"):
        prices.evaluate(measured([80], [10]))


def test_estimate_names_each_output():
    data = measured()
    model = fitted(small(2), data)
    expected = dict(zip(data.class_names, data.labels[0], strict=True))
    assert model.estimate(data.images[0]) == pytest.approx(expected, rel=0.05)
    data = columns_of(tagged(), [0])
    model = fitted(small(1), data)
    for image, (present,) in zip(data.images[:6], data.labels, strict=False):
        assert model.estimate(image) == {"red": pytest.approx(present, abs=0.2)}
    with pytest.raises(ValueError, match="estimate"):
        model.classify(data.images[0])


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Makes a set what the commands load, and puts its first images in new/."""

    def serve(data):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setitem(pyconv.data.loading._MAKERS, "digits", lambda: copy.copy(data))
        for number in range(8):
            save(Path(f"new/{number}.png"), data.images[number])
        return data

    return serve


def test_tags_on_the_command_line(serve):
    data = serve(tagged())
    for output in (command("train digits --epochs 20"), command("evaluate digits.pyconv digits")):
        assert "Mean AUC 1.000, against 0.500" in output
        assert "ccuracy" not in output
    rows = table("predict digits.pyconv new")
    assert list(rows[0]) == ["file", "tags", "p(red)", "p(green)", "p(blue)"]
    assert [row["tags"] for row in rows] == [
        "|".join(np.compress(y, TAGS)) for y in data.labels[:8]
    ]


def test_numbers_on_the_command_line(serve):
    data = serve(measured())
    assert "2 numbers (age, price)" in command("train digits --epochs 10")
    command("train digits --epochs 20 --resume")
    assert "Mean R² 0.9" in command("evaluate digits.pyconv digits")
    assert "Numbers: 'age', 'price'" in command("summary digits.pyconv")
    rows = [[row["age"], row["price"]] for row in table("predict digits.pyconv new")]
    assert metrics.r2_score(data.labels[:8], np.array(rows, float)) > 0.9


def test_a_saved_model_learns_another_task(serve):
    serve(measured())
    command("train digits --epochs 2 --out ages")
    assert "replaced" not in command("train digits --epochs 1 --model ages.pyconv")
    serve(tagged())
    assert "replaced" in command("train digits --epochs 1 --model ages.pyconv --out tags")
    model = pyconv.load_model("tags.pyconv")
    assert (model.task, model.class_names) == ("tags", TAGS)
