"""Pictures, the animation, curves, and the script that repeats a run."""

import csv
import runpy
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import pyconv
from pyconv import layers
from pyconv_gui.state import edit_actions, open_actions, train_actions
from pyconv_gui.state.training import catalogue

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def small(launch):
    """Five batches to an epoch, and two epochs to a run."""
    user, code = launch(), "pyconv.data.shapes(200, size=16, seed=1)"
    data = catalogue.Data.of("=shapes", pyconv.data.shapes(200, size=16, seed=1), code)
    open_actions.open_run(
        user.session, "Opening", lambda job: (data, catalogue.SMALL_CNN.network(data))
    )
    user.settle()
    configure(user, epochs=2)
    return user


def configure(user, **settings):
    train_actions.configure(user.session, replace(user.session.run.config.settings, **settings))
    user.settle()


def steps(user, count):
    for _ in range(count):
        user.click(user.window.bar.step)


def replayed(user, folder):
    user.choose("File", "Export Python script")
    return runpy.run_path(str(user.give_file(folder / "train.py")))["model"]


def assert_same_weights(first, second):
    for one, other in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_array_equal(one, other)


def test_png_is_twice_as_sharp_as_the_screen(user, tmp_path):
    size = user.window.network.canvas.size()
    user.export_picture("Network", tmp_path / "network")
    with Image.open(tmp_path / "network.png") as picture:
        assert picture.size == (2 * size.width(), 2 * size.height())
        assert len(picture.getcolors(1 << 24)) > 100


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("Sliding window", {"kernel", "products", "bias"}),
        ("Curves", {"loss by step", "accuracy (%) by step"}),
    ],
)
def test_svg_keeps_its_labels_as_text(user, tmp_path, title, words):
    steps(user, 2)
    drawing = ET.parse(user.export_picture(title, tmp_path / "figure.svg"))
    assert words <= {text.text for text in drawing.iter(f"{SVG}text")}
    assert all(t.get("font-family").endswith("sans-serif") for t in drawing.iter(f"{SVG}text"))
    assert not [p for p in drawing.iter(f"{SVG}path") if p.get("vector-effect", "none") != "none"]


def test_a_picture_of_another_kind_is_refused(user, tmp_path):
    assert not user.export_picture("Curves", tmp_path / "curves.jpg").exists()
    assert "neither .png nor .svg" in user.notice


def test_gif_has_a_frame_for_each_cell(user, tmp_path):
    user.tab("Kernel lab")
    user.choose("File", "Export animation")
    with Image.open(user.give_file(tmp_path / "lab.gif")) as gif:
        assert gif.n_frames == user.window.lab.playhead.count > 1
        assert gif.width == user.window.lab.canvas.width()


def test_curves_list_every_batch_with_its_rate(small, tmp_path):
    steps(small, 3)
    small.type(small.window.bar.rate, "0.003")
    small.train()
    small.session.run.curve.name = "=1+1"
    small.choose("File", "Export curves")
    with small.give_file(tmp_path / "curves.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [int(row["step"]) for row in rows] == list(range(1, 11))
    assert [row["learning_rate"] for row in rows] == ["0.001"] * 3 + ["0.003"] * 7
    assert {row["run"] for row in rows} == {"'=1+1"}
    scores = [float(row["val_loss"]) for row in rows if row["val_loss"]]
    assert scores == pytest.approx(small.session.run.model.history.history["val_loss"])


def test_script_of_an_untrained_network_trains_as_the_app_would(small, tmp_path):
    small.type(small.window.bar.rate, "0.003")
    configure(small, optimizer="Adam", limit=100, class_weight="balanced")
    model = replayed(small, tmp_path)
    small.train()
    assert_same_weights(model, small.session.run.model)


def test_script_repeats_rates_forks_edits_and_settings(small, tmp_path):
    session = small.session
    steps(small, 3)
    small.type(small.window.bar.rate, "0.003")
    small.train()
    steps(small, 3)
    train_actions.rewind(session, 8)
    train_actions.fork(session)
    small.settle()
    steps(small, 2)
    configure(small, optimizer="SGD", batch_size=16, augment=pyconv.data.Augment(flip=True))
    steps(small, 3)
    design = session.design.spliced(3, 3, layers.Dropout(0.3, name="it's")).toggled("conv2d")
    edit_actions.edit(session, design, "Dropout")
    small.settle()
    steps(small, 12)
    assert_same_weights(replayed(small, tmp_path), session.run.model)
