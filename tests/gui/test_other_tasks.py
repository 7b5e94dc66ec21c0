"""Tags, numbers, void and unusual pixels, in every view."""

import csv

import numpy as np
import pytest
import tifffile
from app_steps import VOID, check_script, measured, open_as, saved, scenes
from data_sets import Folder
from image_files import noise, save
from PyQt6.QtCore import QPointF

import pyconv
from pyconv_gui.drawing import pictures
from pyconv_gui.state.inspection.frame import Mode


def click_row(user, table, row):
    user.click(table.viewport(), QPointF(table.visualRect(table.model().index(row, 0)).center()))


def look_everywhere(user):
    """The gradients, a filter's patches and One batch all work."""
    user.tab("Network")
    user.click(user.window.network.modes[Mode.GRADIENTS])
    assert user.session.frame.request.mode is Mode.GRADIENTS
    user.tab("One batch")
    assert np.isfinite([user.window.batch.trace.loss, user.window.batch.trace.loss_after]).all()
    assert not (user.notice and user.session.notice.problem)


def scores_file(user, path):
    user.click(user.window.files.scores)
    with user.give_file(path).open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def check_no_accuracy(user, title):
    user.tab("Network")
    plot, run = user.window.curves.accuracy, user.session.run
    user.wait_until(lambda: len(plot.lines["validation"].xData) == len(run.curve.epochs))
    assert plot.plotItem.titleLabel.text == f"{title} by step"
    assert not len(plot.lines["smoothed"].xData)
    assert "%" not in user.window.bar.status.text()
    user.tab("Results")
    results = user.window.results
    assert (results.matrix.isVisible(), results.plot.isVisible()) == (False, True)
    assert "%" not in results.headline.text() + results.footnote.text()


@pytest.mark.parametrize("tags", [["left", "top"], ["top"]])
def test_tags_train_and_are_scored_one_by_one(user, tmp_path, tags):
    task = "Tags: any number for each image"
    open_as(user, measured(tmp_path / "discs"), Label_columns=", ".join(tags), Task=task)
    view, run = user.window.data, user.session.run
    data, count = run.config.data, int(run.config.data.train.arrays()[1][:, -1].sum())
    assert user.class_rows(view.table)["top"][0] == str(count)
    assert not view.balance.isVisible()
    click_row(user, view.table, len(tags) - 1)
    assert view.gallery.count == count
    assert all("top" in line for line in user.texts(view.gallery, "line 0"))
    user.train(24)
    check_no_accuracy(user, "mean AUC")
    results, scores = user.window.results, run.model.evaluate(data.validation)
    wanted = [f"{each[-1]:.3f}" for each in (scores.precision, scores.recall, scores.auc)]
    assert user.class_rows(results.table)["top"][1:] == [t.replace("nan", "–") for t in wanted]
    assert scores_file(user, tmp_path / "s.csv")[0] == [
        "tag",
        "images",
        "precision",
        "recall",
        "AUC",
    ]
    click_row(user, results.table, len(tags) - 1)
    assert user.texts(results.plot, "title") == ["probability of “top”"]
    image = data.validation[results.place][0]
    heat = pyconv.explain.saliency(run.model, image, 1)
    shown = results.evidence.canvas.panels[2][0].pixels.astype(int).sum(axis=2)
    assert np.corrcoef(heat.ravel(), shown.ravel())[0, 1] > 0.5
    user.click(results.evidence.inside)
    found = [name for name, chance in run.model.estimate(image).items() if chance > 0.5]
    assert user.texts(user.window.network.canvas, "best") == found
    look_everywhere(user)
    check_script(user, tmp_path / "again.py")


@pytest.mark.parametrize("numbers", [["area", "row"], ["area"]])
def test_numbers_train_and_are_scored_in_their_units(user, tmp_path, numbers):
    folder, task = measured(tmp_path / "discs"), "Numbers: quantities to estimate"
    open_as(user, folder, Label_columns=",".join(numbers), Task=task)
    view, data = user.window.data, user.session.run.config.data
    areas = data.train.arrays()[1][:, 0]
    assert user.class_rows(view.table)["area"][::2] == [f"{areas.min():g}", f"{areas.max():g}"]
    click_row(user, view.table, 0)
    assert user.texts(view.gallery, "line 0")[0].startswith(f"area {areas.min():g}")
    user.train(12)
    user.tab("Network")
    user.select_layer("conv2d")
    user.click(user.window.layers.freeze)
    user.train(12)
    check_no_accuracy(user, "R²")
    assert ("MAE" in user.window.bar.status.text()) == (len(numbers) == 1)
    model, results = user.session.run.model, user.window.results
    errors = np.abs(model.predict(data.validation) - data.validation.arrays()[1])[:, 0]
    heading, first, *_ = scores_file(user, tmp_path / "s.csv")
    assert heading == ["number", "MAE", "R²"]
    assert float(first[1]) == pytest.approx(errors.mean(), rel=1e-3)
    assert errors.mean() < areas.min() / 2
    click_row(user, results.table, 0)
    assert results.places.tolist() == np.argsort(-errors).tolist()
    user.click(results.evidence.inside)
    assert user.texts(user.window.network.canvas, "best") == numbers
    look_everywhere(user)
    check_script(user, tmp_path / "again.py")
    user.choose("File", "Classify a folder")
    user.give_file(folder / "img")
    assert user.give_file(tmp_path / "a.csv").read_text().startswith(f"file,{','.join(numbers)}\n")
    user.choose("Network", "LeNet-5")
    user.answer("Discard")
    assert (user.session.run.task, user.session.run.training_error) == ("numbers", None)


def is_striped(pixels):
    return (pixels == pixels[..., :1]).all() and 0.2 < (pixels < 128).mean() < 0.5


def test_void_is_drawn_and_counted_but_never_scored(user, tmp_path):
    user.drop(scenes(tmp_path / "scenes"))
    view, run = user.window.data, user.session.run
    assert user.class_rows(view.table)["void (ignored)"] == [f"{8 * 144:,}", f"{2 * 144:,}"]
    assert is_striped(view.stats.picture(*run.config.data.train[0])[:6])
    user.train(3)
    user.tab("Results")
    results = user.window.results
    assert results.matrix.scores.confusion_matrix.sum() == 2 * 18 * 24
    assert "25.0% void, not scored" in results.footnote.text()
    _, truth, _, wrong = (panel for panel, _ in results.evidence.canvas.panels)
    assert is_striped(truth.pixels[:6])
    assert is_striped(wrong.pixels[:6])
    assert user.texts(results.evidence.canvas, "key")[0] == "void"
    image, mask = run.config.data.validation[results.place]
    share = (run.model.predict(image[None])[0].argmax(-1) != mask)[mask != VOID].mean()
    assert wrong.note == f"{share:.1%} of the labelled"
    look_everywhere(user)
    for frame in (user.session.frame, user.window.batch.trace.backward):
        gradient = frame.shown[frame.outline.output.name].values
        assert (gradient[:6].any(), gradient[6:].all()) == (False, True)


def test_masks_of_mixed_sizes_show_as_tiles(user, tmp_path):
    folder = Folder(tmp_path / "set")
    for number in range(6):
        folder.pair(f"images/{number}.png", f"masks/{number}.png")
    save(folder.root / "images/wide.png", noise(24, 40, 3))
    save(folder.root / "masks/wide.png", np.uint8(255) * (np.indices((24, 40))[1] > 9))
    user.drop(folder.root)
    view = user.window.data
    assert view.summary.text().startswith("7 images of mixed sizes, as 8 tiles of 24×24")
    names = user.texts(view.gallery, "line 0")
    user.pick(view.part, "Validation images")
    assert {"wide.png, tile 1", "wide.png, tile 2"} < {*names, *user.texts(view.gallery, "line 0")}
    assert sum(map(int, user.class_rows(view.table)["void (ignored)"])) == 8 * 24
    user.train(2)
    look_everywhere(user)
    check_script(user, tmp_path / "again.py")


def test_bands_and_12_bits_show_whatever_the_brightest_value(user, tmp_path):
    random = np.random.default_rng(0)
    for number in range(12):
        image = random.integers(100, 500, (48, 48, 5), np.uint16)
        image[..., 3:] += 3000
        image[0, 0, 0] = 4095
        (path := tmp_path / "set" / "ab"[number % 2] / f"{number}.tif").parent.mkdir(
            0o777, True, True
        )
        tifffile.imwrite(path, image, photometric="minisblack", planarconfig="contig")
    user.drop(tmp_path / "set")
    view = user.window.data
    assert "48×48, 5 channels, 16-bit (12 used)" in view.summary.text()
    assert "the first three" in view.summary.text()
    assert not view.pretrain.isVisible()
    assert view.stats.picture(image, None).mean() > 100
    assert pictures.pixels_of(pictures.photo(image)).mean() > 100
    user.train(2)
    user.tab("Results")
    assert len(user.window.results.evidence.canvas.panels) == 3
    look_everywhere(user)
    path = saved(user, tmp_path / "m.pyconv")
    (tmp_path / "set").rename(tmp_path / "gone")
    user.drop(path)
    assert user.session.frame.run.config.data.name == "shapes"
