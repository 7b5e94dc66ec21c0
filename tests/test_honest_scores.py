"""On labels that are noise, what `fit` and the command line report is chance."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pyconv
from pyconv import cli, layers, losses
from pyconv.cli.checkpoints import Checkpoints
from pyconv.data import Dataset


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        assert cli.main(line.split()) == code, capsys.readouterr()
        return capsys.readouterr().out

    return run


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(0, 200, (count, 16, 16), np.uint8)


def write(folder, images, per_label=1, suffix="png"):
    for number, image in enumerate(images):
        path = Path(folder, "ab"[number // per_label % 2], f"{number}.{suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path, quality=90)


def accuracy(output):
    return float(re.search(r"Accuracy ([\d.]+)%", output)[1]) / 100


def classifier():
    stack = [layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(2, "softmax")]
    return pyconv.Sequential([pyconv.Input((16, 16, 1)), *stack], seed=0)


def test_no_epoch_is_chosen_by_its_score(run):
    scores = []
    for seed in range(6):
        write(f"set{seed}", noise(60, seed))
        scores.append(accuracy(run(f"train set{seed} --seed {seed} --epochs 20")))
        history = pyconv.load_model(f"set{seed}.pyconv").history.history["val_accuracy"]
        assert (len(history), history[-1]) == (20, pytest.approx(scores[-1], abs=1e-3))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.12)


def test_ctrl_c_leaves_the_last_finished_epoch(run, monkeypatch):
    def interrupt(self, epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    write("set", noise(20))
    monkeypatch.setattr(Checkpoints, "on_epoch_begin", interrupt)
    run("train set", 130)
    assert pyconv.load_model("set.pyconv").epoch == 2


def test_frames_of_a_scene_do_not_score_each_other(run):
    frames = noise(80).repeat(5, axis=0) + noise(400, seed=1) % 3
    write("set", frames, per_label=5)
    assert accuracy(run("train set --epochs 12 --no-augment")) < 0.8


def test_repeated_rows_do_not_score_each_other(run):
    np.savez("set.npz", x=np.tile(noise(100), (3, 1, 1)), y=np.arange(300) % 2)
    assert accuracy(run("train set.npz --epochs 12 --no-augment")) < 0.8


def test_patients_do_not_score_themselves():
    patients = np.arange(40).repeat(10)
    images = noise(40)[patients] // 2 + noise(400, seed=1) // 2
    scores = []
    for groups in None, patients:
        data, model = Dataset(images, patients % 2, groups=groups), classifier()
        model.compile(pyconv.optimizers.Adam(0.02))
        history = model.fit(data, epochs=40, validation_split=0.3, verbose=0)
        scores.append(history.history["val_accuracy"][-1])
    assert scores[1] < 0.75 < 0.9 < scores[0]


def test_copies_in_given_parts_are_left_out_and_counted(run):
    write("set/train", noise(40))
    for seed, part in enumerate(("val", "test"), 1):
        write(f"set/{part}", np.concatenate([noise(40)[:10] + 20, noise(6, seed)]), suffix="jpg")
        shutil.copy("set/train/a/20.png", f"set/{part}/a/copy.png")
    output = run("train set --epochs 1")
    assert "40 images to train on and 6 to validate" in output
    assert output.count("Left out of the score: 11 validation samples") == 1
    for option in "", "--split test", "--split validation":
        assert re.search("on 6 images .* Left out: 11", run(f"evaluate set.pyconv set {option}"))


def test_a_validation_folder_of_only_copies_gives_way_to_a_split(run):
    write("set/train", noise(40))
    write("set/val", noise(40)[:10])
    output = run("train set --epochs 1")
    assert "32 images to train on and 8 to validate" in output
    assert "Left out of the score: 10" in output


def test_fit_leaves_copies_out_of_validation_data(capsys):
    x, y, model = noise(30), np.arange(30) % 2, classifier()
    history = model.fit(x[:20], y[:20], epochs=2, validation_data=(x[15:] + 5, y[15:]))
    assert capsys.readouterr().out.count("Left out of the score: 5 validation samples") == 1
    assert history.history["val_loss"][-1] == pytest.approx(model.evaluate(x[20:] + 5, y[20:]).loss)
    model.fit(x, y, validation_data=(x, y))
    assert "all training samples" in capsys.readouterr().out


@pytest.mark.parametrize("own", [None, 255, 0, -1])
def test_void_is_neither_trained_on_nor_scored(own):
    images, masks = noise(6), noise(6, seed=1) % 4
    masks[masks == 3] = 255
    stack = [layers.Rescaling(1 / 255), layers.Conv2D(3, 1, activation="softmax")]
    model = pyconv.Sequential([pyconv.Input((16, 16, 1)), *stack], seed=0)
    twin = pyconv.Sequential([pyconv.Input((16, 16, 1)), stack[0], layers.Conv2D(3, 1)], seed=0)
    if own is not None:
        model.compile(loss=losses.SparseCategoricalCrossentropy(ignore_class=own))
    twin.compile(loss=losses.SparseCategoricalCrossentropy(ignore_class=255))
    twin.set_weights(model.get_weights())
    data, voided = Dataset(images, masks, ignore_class=255), masks.copy()
    voided[masks == own] = 255
    model.fit(data, epochs=2, verbose=0)
    twin.fit(images, voided, epochs=2, verbose=0)
    for ours, theirs in zip(model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
    assert model.evaluate(data).support.sum() == np.count_nonzero(voided != 255)
