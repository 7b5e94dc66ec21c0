"""ModelCheckpoint and CSVLogger."""

import csv

import pytest
from networks import classifier, stripes
from saved import assert_same_weights

import pyconv
from pyconv.callbacks import Callback, CSVLogger, ModelCheckpoint


def fit(model, callback, scores, key="val_loss"):
    """An epoch for each score."""

    class Scored(Callback):
        def on_epoch_end(self, epoch, logs):
            logs[key] = scores[epoch]
            self.model.history.history.get(key, [0])[-1] = scores[epoch]

    options = {"epochs": len(scores), "validation_split": 0.25, "verbose": 0}
    model.fit(*stripes(), callbacks=[Scored(), callback], **options)
    return model


def rows(path, **options):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), **options))


def test_a_checkpoint_is_the_latest_model(tmp_path):
    path = tmp_path / "new" / "{braces}" / "m.pyconv"
    model = fit(classifier(), ModelCheckpoint(path), [1, 2])
    assert_same_weights(pyconv.load_model(path), model)


def test_numbered_checkpoints_go_on_counting(tmp_path):
    model, pattern = classifier(), tmp_path / "{epoch:02d}-{val_loss:.1f}.pyconv"
    fit(fit(model, ModelCheckpoint(pattern), [3, 2]), ModelCheckpoint(pattern), [1])
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["01-3.0", "02-2.0", "03-1.0"]


def test_a_resumed_run_keeps_its_best_until_it_does_better(tmp_path):
    def best_epoch_after(model, scores):
        fit(model, ModelCheckpoint(tmp_path / "best.pyconv", save_best_only=True), scores)
        return pyconv.load_model(tmp_path / "best.pyconv").epoch

    model = classifier()
    assert best_epoch_after(model, [3, 1, 2]) == 2
    assert best_epoch_after(model, [1.5]) == 2
    assert best_epoch_after(model, [0.5, 4]) == 5
    assert best_epoch_after(classifier(seed=1), [9]) == 1  # another run


def test_a_bad_path_is_refused_before_training(tmp_path):
    model = classifier()
    for callback in (ModelCheckpoint(tmp_path), CSVLogger(tmp_path)):
        with pytest.raises(IsADirectoryError, match="is a folder"):
            fit(model, callback, [1])
    assert model.step == 0


def test_the_log_has_each_epochs_scores(tmp_path):
    (path := tmp_path / "log.csv").write_text("an old log")
    model = fit(classifier(), CSVLogger(path, separator=";"), [3, 2, 1])
    logged = rows(path, delimiter=";")
    assert [row["epoch"] for row in logged] == ["0", "1", "2"]
    for key, scores in model.history.history.items():
        assert [float(row[key]) for row in logged] == scores


def test_an_appended_log_gains_columns_and_keeps_text_as_text(tmp_path):
    path = tmp_path / "log.csv"
    model = fit(classifier(), CSVLogger(path, append=True), [2.5])
    fit(model, CSVLogger(path, append=True), [-1e-9], key="=1+1")
    assert [(row["epoch"], row["'=1+1"]) for row in rows(path)] == [("0", ""), ("1", "-1e-09")]
    assert rows(path)[0]["val_loss"] == "2.5"
    with pytest.raises(ValueError, match="no epoch column"):
        fit(model, CSVLogger(path, ";", append=True), [1])
