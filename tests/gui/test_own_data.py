"""A user's own images and models: the research walk-through, and what can go wrong on the way."""

import csv
import runpy
import threading

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from PyQt6.QtCore import QPointF, Qt

import pyconv
from pyconv import layers, proposal
from pyconv_gui import command

CONTROL = Qt.KeyboardModifier.ControlModifier
SIZES = {"dot": 60, "line": 30, "ring": 15}


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PYCONV_CACHE", str(tmp_path / "cache"))


def micrograph(kind, random):
    """A dim, noisy 16-bit image of 24×32."""
    down, across = np.mgrid[-12:12, -16:16] + random.integers(-2, 3, (2, 1, 1))
    radius = np.hypot(down, across)
    shape = {"dot": radius < 3, "line": abs(down) < 2, "ring": abs(radius - 8) < 1.5}[kind]
    return (random.normal(1000, 80, shape.shape) + 1500 * shape).astype(np.uint16)


def write_cells(folder, sizes, seed=0):
    random = np.random.default_rng(seed)
    for kind, count in sizes.items():
        (folder / kind).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(micrograph(kind, random)).save(folder / kind / f"{number}.png")
    return folder


@pytest.fixture
def cells(tmp_path):
    folder = write_cells(tmp_path / "cells", SIZES)
    (folder / "ring" / "broken.png").write_bytes((folder / "ring" / "0.png").read_bytes()[:90])
    return folder


def read_rows(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def save(user, path):
    user.press(Qt.Key.Key_S, CONTROL)
    return user.give_file(path)


def test_research_walk_through(launch, user, cells, tmp_path):
    user.drop(cells)
    view = user.window.data
    assert view.isVisible()
    assert "105 images at 24×32, grey, 16-bit" in view.summary.text()
    assert user.class_rows(view.table) == {
        "dot": ["48", "12"],
        "line": ["24", "6"],
        "ring": ["12", "3"],
    }
    assert view.skipped.toPlainText().startswith("ring/broken.png: ")
    assert user.texts(view.gallery, "line 0")[:3] == list(SIZES)
    dot = view.stats.picture(view.stats.data.train.images[0], None)
    assert dot.max() - dot.min() > 200  # though it uses a thirtieth of the 16 bits
    user.pick(view.augmentation.flip, "both ways")
    assert user.texts(view.augmentation.preview, "line 0")[:2] == ["original", "variant 1"]
    user.click(view.augmentation.apply)
    user.click(view.balance)
    assert [row[2] for row in user.class_rows(view.table).values()] == ["0.58", "1.17", "2.33"]
    settings = user.session.run.config.settings
    assert (settings.class_weight, settings.augment.flip) == ("balanced", "both")

    user.train(30)
    first = user.session.run
    user.press(Qt.Key.Key_Q, CONTROL)
    user.answer("Save")
    saved = user.give_file(tmp_path / "cells.pyconv")
    assert not user.window.isVisible()

    user = launch(command.first_session(saved, None))
    user.settle()
    run = user.session.run
    assert user.window.windowTitle() == "cells.pyconv on cells – pyconv"
    assert (run.step, run.config.settings) == (first.step, first.config.settings)
    np.testing.assert_equal(run.model.get_weights(), first.model.get_weights())
    np.testing.assert_equal(run.config.data.validation.rows, first.config.data.validation.rows)
    user.train(30)
    assert run.step >= first.step + 30

    user.tab("Results")
    results = user.window.results
    assert user.class_rows(results.table)["ring"] == ["3", "1.000", "1.000", "1.000"]
    user.open_cell(2, 2)
    assert "was rightly called “ring”" in user.texts(results.evidence.canvas, "caption")[0]
    grad_cam = results.evidence.canvas.panels[1][0]
    assert (grad_cam.title, grad_cam.heat, grad_cam.pixels.shape) == ("Grad-CAM", True, (24, 32, 3))

    new = write_cells(tmp_path / "new", dict.fromkeys(SIZES, 2), seed=1)
    user.click(user.window.files.classify)
    user.give_file(new)
    rows = read_rows(user.give_file(tmp_path / "answers.csv"))
    assert [row["label"] for row in rows] == ["dot", "dot", "line", "line", "ring", "ring"]

    user.choose("File", "Export ONNX")
    exported = onnxruntime.InferenceSession(user.give_file(tmp_path / "cells.onnx"))
    images = run.config.data.validation.arrays()[0].astype(np.float32)
    (outputs,) = exported.run(None, {exported.get_inputs()[0].name: images})
    np.testing.assert_allclose(outputs, run.model.predict(images), atol=1e-4)


def test_a_folder_without_images_changes_nothing(user, tmp_path):
    run = user.session.run
    (tmp_path / "empty").mkdir()
    user.drop(tmp_path / "empty")
    assert "empty" in user.notice
    (tmp_path / "bad.pyconv").write_text("not a model")
    user.drop(tmp_path / "bad.pyconv")
    assert "bad.pyconv" in user.notice
    assert user.session.run is run


def test_loading_can_be_cancelled(user, cells, monkeypatch):
    run, load, go_on = user.session.run, proposal.load, threading.Event()
    monkeypatch.setattr(proposal, "load", lambda *a, **k: go_on.wait(20) and load(*a, **k))
    user.window.data_menu.open(cells)
    user.wait_until(user.window.job_bar.isVisible)
    assert user.window.job_bar.title.text() == "Loading cells…"
    user.click(user.window.job_bar.cancel)
    go_on.set()
    user.settle()
    assert user.session.run is run


def test_another_split_starts_from_untrained_weights(user, cells):
    user.drop(cells)
    user.train(3)
    view = user.window.data
    user.type(view.share, "40")
    user.click(view.split)
    assert user.class_rows(view.table)["dot"][:2] == ["36", "24"]
    assert user.session.run.step == 0
    user.press(Qt.Key.Key_Z, CONTROL)
    assert (view.share.value(), user.session.run.step >= 3) == (20, True)


def test_a_class_lists_its_images_at_the_size_chosen(user, cells):
    user.drop(cells)
    view = user.window.data
    user.click(view.size_button)
    user.type(user.field("Width"), "24")
    user.pick(user.field("Other shapes"), "Crop the middle")
    user.answer("Ok")
    assert user.session.run.model.input_shape == (None, 24, 24, 1)
    row = view.table.visualRect(view.table.model().index(2, 0))
    user.click(view.table.viewport(), QPointF(row.center()))
    assert user.texts(view.gallery, "line 0") == ["ring"] * 12


def test_save_replaces_a_file_unasked_only_with_more_of_its_own_run(user, cells, tmp_path):
    user.drop(cells)
    user.train(2)
    path = save(user, tmp_path / "m.pyconv")
    user.train(2)
    user.press(Qt.Key.Key_S, CONTROL)
    step = user.session.run.step
    assert (user.dialog, user.session.unsaved) == (None, False)
    user.press(Qt.Key.Key_R, CONTROL)
    user.press(Qt.Key.Key_S, CONTROL)
    user.answer("Cancel")
    assert pyconv.load_model(path).step == step
    assert str(tmp_path) not in repr(pyconv.load_model(path).notes)


def test_a_save_that_fails_keeps_the_window_open(user, cells, tmp_path):
    user.drop(cells)
    user.train(2)
    user.press(Qt.Key.Key_Q, CONTROL)
    user.answer("Save")
    user.give_file(tmp_path / "wrong.onnx")
    assert "wrong.onnx" in user.notice
    assert user.window.isVisible()
    assert user.session.unsaved


def test_after_files_are_added_it_never_validates_on_what_it_trained_on(user, cells, tmp_path):
    user.drop(cells)
    user.train(6)
    path, seen = save(user, tmp_path / "m.pyconv"), user.session.run.config.data.train.keys()
    write_cells(tmp_path / "more", {"dot": 40}, seed=2).joinpath("dot").rename(
        cells / "dot" / "more"
    )
    user.drop(path)
    data = user.session.run.config.data
    assert len(data.train) + len(data.validation) == 145
    assert not np.isin(data.validation.keys(), seen).any()
    user.train(4)
    user.choose("File", "Export Python script")
    with pytest.warns(UserWarning, match="broken.png"):
        repeated = runpy.run_path(str(user.give_file(tmp_path / "again.py")))["model"]
    np.testing.assert_equal(repeated.get_weights(), user.session.run.model.get_weights())


def test_a_model_whose_data_is_gone_still_opens(user, cells, tmp_path):
    user.drop(cells)
    path = save(user, tmp_path / "m.pyconv")
    cells.rename(tmp_path / "moved")
    user.drop(path)
    assert "drawn shapes" in user.notice
    user.choose("Data", "Open for this model")
    user.give_file(tmp_path / "moved")
    assert user.window.windowTitle() == "m.pyconv on moved – pyconv"
    assert user.session.run.training_error is None


def test_an_onnx_file_works_in_every_tab(user, tmp_path):
    stack = [layers.Conv2D(4, 3), layers.Flatten(), layers.Dense(5, activation="softmax")]
    pyconv.Sequential([pyconv.Input((12, 20, 1)), *stack], seed=0).export(tmp_path / "m.onnx")
    user.press(Qt.Key.Key_O, CONTROL)
    user.give_file(tmp_path / "m.onnx")
    assert user.session.frame.run.model.input_shape == (None, 12, 20, 1)
    user.tab("Data")
    assert "12×20, grey" in user.window.data.summary.text()
    user.tab("Results")
    assert len(user.window.results.evidence.canvas.panels) == 3


def test_a_model_for_values_from_0_to_1_gets_those(launch, tmp_path):
    images, labels = pyconv.data.load("digits").split(0.1)[1].arrays()
    stack = [layers.Flatten(), layers.Dense(10, activation="softmax")]
    model = pyconv.Sequential([pyconv.Input((28, 28, 1)), *stack], seed=0)
    model.fit(images / 255, labels, verbose=0)
    model.save(tmp_path / "m.pyconv")
    user = launch(command.first_session(tmp_path / "m.pyconv", "digits"))
    user.settle()
    assert user.session.run.config.data.validation.images.max() == 1
    user.train(2)
    user.choose("File", "Export Python script")
    repeated = runpy.run_path(str(user.give_file(tmp_path / "again.py")))["model"]
    np.testing.assert_equal(repeated.get_weights(), user.session.run.model.get_weights())


def test_masks_train_and_come_back_as_files(user, tmp_path):
    data = pyconv.data.shapes(6, size=24, masks=True, seed=0)
    for part, arrays in (("images", data.images), ("masks", (data.labels > 0) * np.uint8(255))):
        (tmp_path / "set" / part).mkdir(parents=True)
        for number, array in enumerate(arrays):
            Image.fromarray(array).save(tmp_path / "set" / part / f"{number}.png")
    (tmp_path / "out").mkdir()
    user.drop(tmp_path / "set")
    assert list(user.class_rows(user.window.data.table)) == ["0", "255"]
    user.train(2)
    user.choose("File", "Classify a folder")
    user.give_file(tmp_path / "set")
    user.give_file(tmp_path / "out")
    masks = [pyconv.data.read_image(file) for file in (tmp_path / "out").iterdir()]
    assert np.shape(masks) == (6, 24, 24, 1)
    assert set(np.unique(masks)) <= {0, 255}


def test_scores_go_to_a_table(user, tmp_path):
    user.tab("Results")
    user.click(user.window.files.scores)
    rows = read_rows(user.give_file(tmp_path / "scores.csv"))
    counts = [[int(row[f"called {digit}"]) for digit in range(10)] for row in rows]
    assert counts == user.window.results.matrix.scores.confusion_matrix.tolist()


def test_the_command_line_opens_data_and_names_what_is_wrong(launch, cells, tmp_path, capsys):
    user = launch(command.first_session(None, cells))
    user.settle()
    assert user.window.windowTitle() == "Small CNN on cells – pyconv"
    user = launch(command.first_session(cells / "dot" / "0.png", None))
    user.settle()
    assert "0.png" in user.notice
    assert user.session.run.config.data.name == "digits"
    for arguments, words in (
        ([str(cells)], "put --data before"),
        (["--data", "nowhere"], "nowhere"),
    ):
        with pytest.raises(SystemExit):
            command.main(arguments)
        assert words in capsys.readouterr().err


def test_a_model_that_trained_on_everything_opens_with_a_warning(launch, tmp_path):
    folder = write_cells(tmp_path / "cells", dict.fromkeys(SIZES, 5))
    model = pyconv.models.convnet((24, 32, 1), 3, seed=0)
    model.compile(pyconv.optimizers.Adam(proposal.schedule(0.001, 1)))
    model.fit(pyconv.data.load(folder), verbose=0)
    model.save(tmp_path / "m.pyconv")
    user = launch(command.first_session(tmp_path / "m.pyconv", folder))
    user.settle()
    user.tab("Results")
    assert "scores flatter it" in user.notice
    assert user.window.results.footnote.text().startswith("it has trained on these")
    assert user.session.learning_rate == 1e-4  # its schedule had run down to 0


def test_a_file_moved_into_the_validation_folder_is_not_scored(user, tmp_path):
    root = tmp_path / "cells"
    write_cells(root / "train", dict.fromkeys(SIZES, 4))
    write_cells(root / "val", dict.fromkeys(SIZES, 2), seed=1)
    user.drop(root)
    fair = user.session.run.config.data.validation
    assert (len(fair), fair.left_out) == (5, 1)  # one line lies where a training line does
    assert "Left out: 1 with a copy" in user.window.data.summary.text()
    user.train(3)
    path = save(user, tmp_path / "m.pyconv")
    (root / "train" / "dot" / "3.png").rename(root / "val" / "dot" / "3.png")
    user.drop(path)
    assert len(user.session.run.config.data.validation) == 5
    user.choose("File", "Export Python script")
    assert len(runpy.run_path(str(user.give_file(tmp_path / "again.py")))["validation"]) == 5
