"""How data is read: the questions, the form, the account of it, and where the choices are kept."""

import dataclasses
import shutil

import numpy as np
import pytest
from app_steps import check_script, dialog_text, measured, open_as, read_as, reply, saved, scenes
from commands import command
from data_sets import Folder
from image_files import save
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QWidget

import pyconv
from pyconv import proposal
from pyconv_gui import command as app
from pyconv_gui.state.files.reading_fields import TITLES

NUMBER = "A quantity to estimate"


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("PYCONV_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def table(tmp_path):
    return measured(tmp_path / "discs")


@pytest.fixture
def ages(tmp_path):
    """Which column is the label is one question, and whether ages are classes another."""
    folder, rows = Folder(tmp_path / "ages"), ["file,age,site"]
    for number in range(46):
        folder.photo(f"{number}.png")
        rows.append(f"{number}.png,{20 + 7 * number % 61},{'ab'[number % 2]}")
    folder.text("labels.csv", *rows)
    return folder.root


def test_an_answer_may_raise_another_question_and_none_is_asked_again(launch, user, ages, tmp_path):
    user.drop(ages)
    assert "Which is to be learned?" in dialog_text(user)
    user.answer("Ok")
    assert "Choose one" in dialog_text(user)
    reply(user, "The column 'age'")
    assert "different numbers" in dialog_text(user)
    reply(user, NUMBER)
    data = user.session.run.config.data
    expected = proposal.load(ages, label_column="age", task="numbers").split(0.2)[1]
    np.testing.assert_equal(data.validation.arrays(), expected.arrays())
    assert (user.window.data.isVisible(), user.session.run.playing) == (True, False)
    assert "numbers (regression)" in user.window.data.reading.toPlainText()

    user.train(3)
    check_script(user, tmp_path / "again.py")
    path = saved(user, tmp_path / "m.pyconv")
    assert "MAE" in command(f"evaluate {path} {ages}")
    user = launch(app.first_session(path, None))
    user.settle()
    assert user.dialog is None
    assert user.session.run.config.data.options == data.options
    user.train(3)
    check_script(user, tmp_path / "further.py")
    ages.rename(tmp_path / "moved")
    saved(user, tmp_path / "later.pyconv")
    user.choose("Data", "Open for this model")
    user.give_file(tmp_path / "moved")
    assert (user.dialog, user.session.run.training_error) == (None, None)


def test_cancelling_a_question_loses_nothing(user, ages):
    user.session.untouched = False
    user.train(2)
    run, step = user.session.run, user.session.run.step
    user.drop(ages)
    user.answer("Discard")
    reply(user, "The column 'age'")
    user.answer("Cancel")
    assert (user.session.run, run.step, user.session.unsaved) == (run, step, True)
    assert user.dialog is None


def test_a_long_list_of_choices_scrolls(user, tmp_path):
    folder = Folder(tmp_path / "many")
    for number in range(30 * 4):
        folder.photo(
            f"set {number // 4}/{('train', 'val')[number % 2]}/{number % 4 // 2}/{number}.png"
        )
    user.drop(folder.root)
    assert user.dialog.height() < 600
    reply(user, "The classes in set 29/")
    assert user.session.run.config.data.options == {"images": "set 29"}


def test_the_commands_data_is_asked_about_too(launch, ages):
    user = launch(app.first_session(None, ages))
    user.settle()
    reply(user, "The column 'site'")
    assert list(user.class_rows(user.window.data.table)) == ["a", "b"]
    assert user.window.data.isVisible()


def test_the_form_has_every_option(user, tmp_path):
    assert set(TITLES) == {field.name for field in dataclasses.fields(pyconv.data.ReadOptions)}
    user.drop(scenes(tmp_path / "scenes"))
    user.choose("Data", "How the data is read")
    found = {each.accessibleName() for each in user.dialog.findChildren(QWidget)}
    assert set(TITLES.values()) - found == {TITLES["pixels"]}  # which is for imported models
    user.answer("Cancel")


@pytest.mark.parametrize(
    ("grouping", "groups"), [({"Group_column": "site"}, 8), ({"Group_pattern": "[0-9][.]"}, 10)]
)
def test_groups_stay_on_one_side(user, table, grouping, groups):
    (table / "notes.txt").write_text("<b>by hand</b>")
    open_as(user, table, Label_columns="side", **grouping)
    data, view = user.session.run.config.data, user.window.data
    assert not {*data.train.groups[data.train.rows]} & {*data.train.groups[data.validation.rows]}
    for words in ("classes (one for each image)", "side", f"{groups}, by", "notes.txt"):
        assert words in view.reading.toPlainText()
    user.click(view.size_button)
    user.type(user.field("Width"), "16")
    user.answer("Ok")
    assert (user.dialog, user.session.run.config.data.options) == (None, data.options)


def test_mask_values_can_be_named_ignored_and_merged(user, tmp_path):
    user.drop(scenes(tmp_path / "scenes"))
    view, names = user.window.data, tmp_path / "names.txt"
    assert "“Ignored values: none” makes it a class" in view.reading.toPlainText()
    names.write_text("ground\nball, red\nball, blue\n")
    user.click(view.change)
    read_as(user, Class_names=str(names), Images="images", Masks="masks")
    assert list(user.class_rows(view.table))[:3] == ["ground", "ball, red", "ball, blue"]
    user.click(view.change)
    assert user.field("Class names").text() == 'ground,"ball, red","ball, blue"'
    read_as(user, Class_names=" ", Ignored_values="none")
    assert list(user.class_rows(view.table)) == ["0", "1", "2", "255"]
    user.click(view.change)
    read_as(user, Ignored_values="255", Mask_values="Background and one kind of object")
    rows = user.class_rows(view.table)
    assert list(rows) == ["background", "object", "void (ignored)"]
    user.train(2)
    check_script(user, tmp_path / "again.py")
    user.drop(saved(user, tmp_path / "m.pyconv"))
    user.tab("Data")
    assert user.class_rows(view.table) == rows


def test_a_wrong_option_can_be_put_right(user, table):
    run = user.session.run
    open_as(user, table, Label_columns="sid", Group_pattern="(")
    assert "“Group pattern” is '('" in dialog_text(user)
    read_as(user, Group_pattern=" ")
    assert ("'sid'" in user.notice, user.session.run) == (True, run)
    user.click(user.window.banner.remedy)
    assert user.field("Label columns").text() == "sid"
    read_as(user, Label_columns="side")
    assert (user.notice, user.session.run.model.class_names) == (None, ["east", "west"])


def test_archives_and_tables_open(user, table, tmp_path):
    user.drop(table / "labels.csv")
    reply(user, "The column 'side'")
    rows = user.class_rows(user.window.data.table)
    user.drop(shutil.make_archive(tmp_path / "packed", "zip", table))
    reply(user, "The column 'side'")
    assert user.window.windowTitle() == "Small CNN on packed.zip – pyconv"
    user.choose("Data", "Open file")
    assert "*.tar.xz" in user.dialog.nameFilters()[0]
    user.give_file(shutil.make_archive(tmp_path / "packed", "xztar", table))
    reply(user, "The column 'side'")
    assert user.class_rows(user.window.data.table) == rows
    user.drop(saved(user, tmp_path / "m.pyconv"))
    assert user.window.windowTitle() == "m.pyconv on packed.tar.xz – pyconv"
    user.choose("Data", "Open a file for this model")
    user.give_file(table / "labels.csv")
    assert user.window.windowTitle() == "m.pyconv on labels.csv – pyconv"


@pytest.mark.parametrize(
    ("choice", "name"), [("The column 'side'", "discs"), ("Open the model without it", "shapes")]
)
def test_a_file_without_choices_opens_though_its_data_is_now_a_question(
    user, table, tmp_path, choice, name
):
    model = pyconv.models.convnet((24, 24, 3), 2, seed=0)
    model.class_names = ["east", "west"]
    counts = {"epochs": 7, "batch_size": 4, "limit": None, "steps_per_epoch": None}
    plain = {"path": "discs", "split": 0.25, "balanced": False, "augment": None}
    model.notes["pyconv-gui"] = plain | counts
    model.save(tmp_path / "old.pyconv")
    user.press(Qt.Key.Key_O, Qt.KeyboardModifier.ControlModifier)
    user.give_file(tmp_path / "old.pyconv")
    reply(user, choice)
    config = user.session.run.config
    assert (config.network.name, config.data.name) == ("old.pyconv", name)
    assert name == "shapes" or (config.settings.epochs, config.data.split) == (7, 0.25)


def test_a_model_can_be_told_that_16_bit_files_are_dark(user, tmp_path):
    for folder, top in (("bright", 60_000), ("dark", 3_000)):
        for number in range(12):
            pixels = np.random.default_rng(number).integers(0, top, (24, 24), np.uint16)
            save(tmp_path / folder / "ab"[number % 2] / f"{number}.png", pixels)
    user.drop(tmp_path / "bright")
    user.train(2)
    user.drop(saved(user, tmp_path / "m.pyconv"))
    user.choose("Data", "Open for this model")
    user.give_file(tmp_path / "dark")
    assert "“White”" in user.notice
    user.click(user.window.banner.remedy)
    read_as(user, White="65535")
    assert user.window.windowTitle() == "m.pyconv on dark – pyconv"
    user.train(2)
    check_script(user, tmp_path / "again.py")
