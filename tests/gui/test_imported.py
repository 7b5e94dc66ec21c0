"""A model from another program: asked about once, and given a new last layer for other classes."""

from pathlib import Path

import numpy as np
import pytest
from app_steps import check_script, dialog_text, measured, read_as, reply, saved
from commands import command
from image_files import noise, save
from onnx_graphs import floats, weights, written
from PyQt6.QtCore import Qt

import pyconv
from pyconv_gui import command as app

ORDER = ["red", "green", "blue"]  # which is not that of the folders


def by_colour(g):
    means = g.Flatten(g.GlobalAveragePool(g.Conv("x", floats(np.eye(3))[..., None, None])))
    g.Gemm(means, floats(np.eye(3)))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A network that names the brightest channel, and a class for each channel."""
    monkeypatch.chdir(tmp_path)
    for channel, name in enumerate(ORDER):
        for number in range(10):
            image = noise(8, 8, 3, seed=10 * channel + number) // 4
            image[..., channel] += 150
            save(Path("set", name, f"{number}.png"), image)
    return written(tmp_path / "net.onnx", by_colour, (1, 3, 8, 8)), tmp_path / "set"


def started(launch, *paths):
    user = launch(app.first_session(*paths))
    user.settle()
    return user


def test_it_is_asked_about_once_for_the_app_and_the_commands(launch, files, tmp_path):
    user = started(launch, *files)
    user.answer("Ok")
    assert "Choose the pixel scale" in dialog_text(user)
    read_as(user, Pixel_scale="0 to 1", Output_names="red, green")
    assert "the model needs 3" in dialog_text(user)
    read_as(user, Output_names=", ".join(ORDER))
    user.tab("Results")
    assert user.window.results.headline.text() == "100.0% right"
    assert user.session.frame.probe.image.max() <= 1
    assert "Accuracy 100.0%" in command("evaluate net.onnx set")
    user = started(launch, *files)
    assert (user.dialog, user.session.run.model.class_names) == (None, ORDER)
    user.choose("Data", "How the data is read")
    read_as(user, Pixel_scale="127.5:127.5")
    assert user.session.frame.probe.image.min() < 0
    run = user.session.run
    user.train(2)
    assert user.session.run is run
    Path("net.onnx.pyconv.json").unlink()
    check_script(user, tmp_path / "again.py")


def test_cancelling_changes_nothing(user, files):
    run = user.session.run
    user.drop(files[0])
    user.answer("Cancel")
    assert (user.session.run, list(Path().glob("*.json"))) == (run, [])


def test_outputs_without_names_are_never_taken_for_the_datas_classes(launch, files):
    user = started(launch, *files)
    read_as(user, Pixel_scale="0 to 1")
    assert "new last layer" in user.notice
    assert user.session.frame.class_names == ["0", "1", "2"]
    user.tab("Results")
    assert user.window.results.results.review.scores is None


def test_training_on_other_classes_gives_a_new_head(launch, files, tmp_path):
    Path("set/blue").rename("blue")
    Path("set/red").rename("set/rust")
    user = started(launch, *files)
    read_as(user, Pixel_scale="imagenet", Output_names=",".join(ORDER))
    old = user.session.run
    user.tab("Network")
    user.select_layer(old.model.layers[0].name)
    user.click(user.window.layers.freeze)
    user.train(4)
    model = user.session.run.model
    assert (model.output_shape, model.class_names) == ((None, 1), ["green", "rust"])
    assert (model.step >= 4, model.layers[0].trainable) == (True, False)
    check_script(user, tmp_path / "again.py")
    path = saved(user, tmp_path / "new.pyconv")
    assert pyconv.load_model(path).classify("set/rust/0.png").label == "rust"
    user.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.session.run.model.class_names == ORDER
    user.drop(path)
    assert (user.dialog, user.session.run.training_error) == (None, None)


def test_a_large_network_is_frozen_under_a_head_for_numbers(launch, tmp_path):
    def large(g):
        g.Gemm(g.Relu(g.Gemm(g.Flatten("x"), weights(192, 10_500))), weights(10_500, 3))

    path = written(tmp_path / "large.onnx", large, (1, 3, 8, 8))
    user = started(launch, path, measured(tmp_path / "discs"))
    read_as(user, Pixel_scale="0 to 1")
    reply(user, "The column 'row'")
    user.click(user.window.bar.step)
    run = user.session.run
    assert (run.step, run.task, run.model.class_names) == (1, "numbers", ["row"])
    assert "frozen" in user.notice
    command("train discs --model large.onnx --label-column row --epochs 1 --out made.pyconv")
    made = pyconv.load_model("made.pyconv")
    assert list(map(repr, run.model.layers)) == list(map(repr, made.layers))
    check_script(user, tmp_path / "again.py")
