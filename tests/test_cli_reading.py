"""The reading options and questions of the commands, and what a model remembers of them."""

import dataclasses
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from commands import command
from data_sets import Folder
from image_files import save
from launch import on_ranks

import pyconv
from pyconv import cli, data, proposal

AGES = "--label-column age --task numbers"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path)


def people(folder, root="set", titles="file,age,sex,clinic"):
    rows = [f"{i}.png,{20 + i},{'fm'[i % 2]},c{i // 3}" for i in range(30)]
    for i in range(30):
        folder.photo(f"{root}/{i}.png")
    folder.text(f"{root}/table.csv", titles, *rows)


def two_annotators(folder, root="set", names=("ann", "bo")):
    for i in range(8):
        disc = folder.photo(f"{root}/images/{i}.png")
        for name, drawn in zip(names, (disc, 1 - disc), strict=False):
            folder.drawing(f"{root}/masks_{name}/{i}.png", disc=drawn)


def offered(text):
    return re.findall(r"^    (.*pyconv .*)", text, re.MULTILINE)


def scores(output):
    """The table of scores, with the line below it."""
    return re.search(r"Scores on.*\n\n((?:.+\n)+\n.+)", output)[1]


@pytest.mark.parametrize("name", ["train", "evaluate", "check"])
def test_every_reading_option_is_a_flag(name):
    flags = set(re.findall(r"--[\w-]+", command(f"{name} --help")))
    fields = dataclasses.fields(data.ReadOptions)
    assert {f"--{field.name.replace('_', '-')}" for field in fields} <= flags


def test_check_shows_the_reading_that_train_starts_with(folder):
    people(folder)
    options = "--label-column sex --group-column clinic"
    reading = command(f"check set {options}")
    assert "f (15), m (15)" in reading
    assert "10, by the column 'clinic'" in reading
    assert not list(Path().glob("*.pyconv"))
    assert command(f"train set {options} --epochs 1").startswith(reading)


def test_each_offered_command_can_be_pasted(folder, capsys):
    people(folder, "my set", "file,age in years,it's,clinic")
    pending, tasks = ["pyconv check -- 'my set'"], []
    while pending:
        code, printed = cli.main(shlex.split(pending.pop())[1:]), capsys.readouterr()
        assert len(offered(printed.err)) > 1 if code else not printed.err
        pending += offered(printed.err)
        tasks += re.findall(r"^Task +(\w+)", printed.out, re.MULTILINE)
    assert sorted(tasks) == ["classes", "classes", "classes", "numbers"]


def test_numbered_objects_may_be_answered_either_way(folder):
    for i in range(8):
        folder.photo(f"set/images/{i}.png")
        mask = np.zeros((24, 24), np.uint8)
        for number, place in enumerate(folder.random.permutation(16)[: 4 + i], 1):
            mask[place // 4 * 6 :, place % 4 * 6 :][:4, :4] = number
        save(Path(f"set/masks/{i}.png"), mask)
    yes, no = (command(line.removeprefix("pyconv")) for line in offered(command("check set", 1)))
    assert "background (8), object (8)" in yes
    assert "11 (1)" in no


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (people, AGES),
        (people, "--label-column sex --group-column clinic"),
        (two_annotators, "--masks set/masks_bo --classes hole,ground"),
        (two_annotators, "--masks masks_ann --group ([0-3])|[4-7] --binary"),
    ],
)
def test_a_model_reads_its_data_again_as_it_did(folder, write, options):
    write(folder)
    assert offered(command("train set", 1))
    command(f"train set {options} --epochs 1")
    first = pyconv.load_model("set.pyconv")
    command(f"train set {options} --epochs 2 --resume")
    Path("set").rename("moved")
    resumed = command("train moved --out set --epochs 3 --resume")
    model = pyconv.load_model("set.pyconv")
    assert (model.epoch, model.class_names) == (3, first.class_names)
    assert model.read_options == first.read_options
    np.testing.assert_array_equal(model.trained_keys, first.trained_keys)
    assert scores(command("evaluate set.pyconv moved")) == scores(resumed)


def test_a_model_from_python_and_its_export_remember_too(folder):
    two_annotators(folder)
    training, held_out = proposal.load("set", masks="masks_bo").split(0.25)
    model = proposal.propose(training).build(seed=0)
    model.fit(training, verbose=0)
    model.save("m.pyconv")
    model.export("m.onnx")
    assert pyconv.load_model("m.onnx").read_options == {"masks": "masks_bo"}
    accuracy = f"accuracy {model.evaluate(held_out).accuracy:.1%}"
    assert accuracy in command("evaluate m.pyconv set")
    assert accuracy not in command("evaluate m.pyconv set --masks masks_ann")
    two_annotators(folder, "other", ["cy"])
    assert "Read with" not in command("evaluate m.pyconv other")


def test_another_column_never_stands_in_for_the_models(folder):
    people(folder)
    command("train set --label-column sex --epochs 1")
    folder.text("set/table.csv", "file,partner", *(f"{i}.png,{'mf'[i % 2]}" for i in range(30)))
    assert "label_column is 'sex'" in command("evaluate set.pyconv set", 1)


@pytest.mark.parametrize("other", ["--label-column clinic", "--group-column clinic", "--task tags"])
def test_a_run_cannot_resume_with_another_reading(folder, other):
    people(folder)
    command("train set --label-column sex --epochs 1")
    assert "The run in set.last.pyconv" in command(f"train set --resume --epochs 2 {other}", 1)


def test_a_resumed_run_takes_the_answer_to_a_new_question(folder):
    two_annotators(folder, names=["ann"])
    command("train set --epochs 1")
    for i in range(8):
        folder.drawing(f"set/masks_bo/{i}.png")
    answer = offered(command("train set --resume --epochs 2", 1))[0]
    assert "Resuming after epoch 1" in command(answer.removeprefix("pyconv"))


def test_ranks_ask_once_and_train_on_the_answer(folder):
    two_annotators(folder)
    asked = on_ranks(2, "-m", "pyconv", "train", "set", "--mpi", "--epochs", "1")
    assert (asked.returncode != 0, asked.stderr.count("Error:")) == (True, 1)
    launcher, arguments = offered(asked.stderr)[1].split(" pyconv ")
    done = on_ranks(2, "-m", "pyconv", *arguments.split())
    assert (launcher, done.returncode, done.stdout.count("Task ")) == ("mpiexec -n 2", 0, 1)
    assert pyconv.load_model("set.pyconv").read_options == {"masks": "masks_bo"}


def test_a_part_of_nothing_but_copies_is_never_scored(folder):
    for i in range(20):
        folder.photo(f"set/train/{i % 2}/{i}.png")
    trained = command("train set --epochs 1")
    rest, _ = data.load("set").split(0.2)
    for name in (rest.names[row] for row in rest.rows):
        save(Path("set", name.replace("train", "test")), data.read_image(f"set/{name}"))
    assert scores(command("evaluate set.pyconv set")) == scores(trained)
    assert "cannot score it" in command("evaluate set.pyconv set --split test", 1)


def test_load_puts_pixels_on_a_scale_that_the_model_keeps(folder):
    for i in range(12):
        folder.photo(f"set/{i % 2}/{i}.png")
    stored, fractions = data.load("set"), data.load("set", pixels="0-1")
    np.testing.assert_allclose(fractions.images, stored.images / 255, rtol=1e-6)
    model = pyconv.models.convnet(stored.image_shape, 2, seed=0)
    model.fit(fractions, verbose=0)
    np.testing.assert_array_equal(model.prepare("set/0/0.png"), fractions.images[0])
    assert model.evaluate(stored).loss == model.evaluate(fractions).loss
    with pytest.raises(ValueError, match="the model takes '0-1'"):
        model.evaluate(data.load("set", pixels="imagenet"))


def test_load_takes_names_from_a_text_or_a_file(folder):
    two_annotators(folder, names=["ann"])
    folder.text("names.txt", "ground", "disc")
    for given in ("ground, disc", "names.txt", Path("names.txt")):
        assert data.load("set", classes=given).class_names == ["ground", "disc"]
