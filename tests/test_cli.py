"""The `pyconv` command, run as a user runs it, in an empty folder."""

import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from image_files import noise, save
from launch import on_ranks
from PIL import Image

import pyconv
from pyconv import cli
from pyconv.cli.checkpoints import Checkpoints

CLASSES = ("=1+1", "[red]x")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        assert cli.main(line.split()) == code, capsys.readouterr()
        printed = capsys.readouterr()
        assert "Traceback" not in printed.err
        return printed.err if code else printed.out

    return run


def add_photos(numbers, folder="photos"):
    """Dark and bright noise, in mixed sizes."""
    for level, name in enumerate(CLASSES):
        for n in numbers:
            pixels = noise(16 + n % 2, 20, 3, seed=2 * n + level) // 2 + 127 * level
            save(Path(folder, name, f"{n}.png"), pixels.astype(np.uint8))


@pytest.fixture
def photos(run):
    add_photos(range(10))


@pytest.fixture
def slices(run):
    for n in range(5):
        mask = np.kron(noise(4, 4, seed=n) > 127, np.ones((5, 6), np.uint8))
        save(Path(f"slices/images/{n}.png"), mask * 150 + noise(20, 24, seed=n) // 4)
        save(Path(f"slices/masks/{n}.png"), mask * 200 + 7)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def weights_of(path):
    return pyconv.load_model(path).get_weights()


def test_a_folder_is_all_that_train_needs(run, photos):
    output = run("train photos")
    assert "Accuracy 100.0%, against a baseline of 50.0%" in output
    assert all(f"\n{name} " in output for name in CLASSES)
    assert output.endswith("Saved model: photos.pyconv\n")
    rows = rows_of(run("predict photos.pyconv photos"))
    assert len(rows) == 20
    assert {(Path(row["file"]).parent.name, row["label"]) for row in rows} == {
        ("=1+1", "'=1+1"),
        ("[red]x", "[red]x"),
    }
    assert "4 images from photos. Left out: 16" in run("evaluate photos.pyconv photos")
    assert "flatter" in run("evaluate photos.pyconv photos --split train")
    assert "'[red]x'" in run("summary photos.pyconv")


def test_few_photos_get_a_small_size_and_advice(run):
    for n in range(6):
        save(Path(f"few/{n % 2}/{n}.jpg"), noise(300 + n, 600, 3, seed=n))
    output = run("train few --epochs 1")
    assert "72×136×3" in output
    assert "pyconv train few --weights imagenet" in output


def test_no_model_is_overwritten_unasked(run, photos):
    run("train photos --epochs 1")
    first = Path("photos.pyconv").read_bytes()
    assert "photos-2.pyconv" in run("train photos --epochs 1 --seed 1")
    assert "--overwrite" in run("train photos --out photos.pyconv", 1)
    assert "--overwrite" in run("predict photos-2.pyconv photos --out photos.pyconv", 1)
    assert "replace" in run("predict photos.pyconv photos --out photos.pyconv --overwrite", 1)
    assert "replace" in run("predict photos.pyconv photos --out photos/=1+1/0.png --overwrite", 1)
    assert Path("photos.pyconv").read_bytes() == first
    assert "photos-2.pyconv" in run("train photos --resume")
    run("train photos --epochs 1 --seed 2 --out photos.pyconv --overwrite")
    assert pyconv.load_model("photos.pyconv").seed == 2


def test_resuming_finishes_the_plan_with_the_same_bits(run, photos, monkeypatch):
    run("train photos --epochs 4 --out whole")
    save_epoch = Checkpoints.on_epoch_end

    def interrupt(self, epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt
        save_epoch(self, epoch, logs)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "on_epoch_end", interrupt)
        assert "--out runs/cut.pyconv --resume" in run(
            "train photos --epochs 4 --out runs/cut", 130
        )
    output = run("train photos --out runs/cut.pyconv --resume")
    assert [line[:9] for line in output.splitlines() if line.startswith("Epoch")] == [
        "Epoch 3/4",
        "Epoch 4/4",
    ]
    for suffix in (".pyconv", ".last.pyconv"):
        np.testing.assert_equal(weights_of(f"runs/cut{suffix}"), weights_of(f"whole{suffix}"))


def test_a_resumed_run_validates_on_nothing_that_it_trained_on(run, photos):
    run("train photos --epochs 1")
    add_photos(range(10, 20))
    assert "32 images to train on and 8 to validate" in run("train photos --resume --epochs 2")
    assert len(pyconv.load_model("photos.last.pyconv").trained_keys) == 32


def test_a_resumed_run_replaces_its_model_even_if_the_old_one_scored_higher(run):
    add_photos(range(8), "photos/train")
    add_photos(range(8, 10), "photos/val")
    assert "Accuracy 100.0%" in run("train photos --epochs 12")
    for part in ("train", "val"):  # the two classes turn out to have been swapped
        first, second, spare = (Path("photos", part, name) for name in (*CLASSES, "spare"))
        first.rename(spare), second.rename(first), spare.rename(second)
    run("train photos --resume --epochs 14")
    assert pyconv.load_model("photos.pyconv").epoch > 12


def test_a_run_is_not_resumed_on_other_data_of_the_same_name(run, photos):
    run("train photos --epochs 1")
    add_photos(range(10, 20), "other/photos")
    assert "trained on none" in run("train other/photos --resume --epochs 2", 1)


def test_too_few_images_are_refused(run, slices):
    add_photos([0])
    assert "no image left to train on" in run("train photos", 1)
    add_photos([1])
    for path in Path("photos/=1+1").iterdir():
        path.write_text("no image")
    assert "No file of the class '=1+1' can be read" in run("train photos", 1)
    Path("photos/=1+1").rename("unreadable")
    assert "only one class, '[red]x'" in run("train photos", 1)
    for n in range(1, 5):
        Path(f"slices/images/{n}.png").unlink(), Path(f"slices/masks/{n}.png").unlink()
    assert "only one image" in run("train slices", 1)


def test_a_class_that_is_never_found_is_named(run, photos):
    run("train photos --epochs 12")
    Path("new").mkdir(), Path("photos/=1+1").rename("new/[red]x")
    assert "It finds none of: '[red]x'." in run("evaluate photos.pyconv new --split train")


def test_data_that_does_not_fit_the_model_is_explained(run, photos, slices):
    run("train photos --epochs 1")
    assert "slices has one for each pixel" in run("evaluate photos.pyconv slices", 1)
    assert "Leave --size out" in run("train photos --model photos.pyconv --size 32", 1)


def test_predictions_go_into_a_folder(run, photos):
    run("train photos --epochs 1")
    run("predict photos.pyconv photos --out results/")
    assert len(rows_of(Path("results/photos.csv").read_text("utf-8"))) == 20


def test_a_pipe_gets_any_name_whatever_the_locale(run, photos):
    Path("photos/[red]x").rename("photos/猫")
    run("train photos --epochs 1")
    command = [sys.executable, "-m", "pyconv", "predict", "photos.pyconv", "photos"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output.decode().count("猫") >= 10


def test_a_file_moved_into_the_validation_folder_is_not_scored(run):
    add_photos(range(4), "photos/train")
    add_photos(range(4, 6), "photos/val")
    add_photos(range(6, 9), "photos/test")
    assert "8 images to train on and 4 to validate" in run("train photos --epochs 1")
    shutil.move("photos/train/=1+1/0.png", "photos/val/=1+1")
    assert "7 images to train on and 4 to validate" in run("train photos --resume --epochs 2")
    assert "6 images from the test part" in run("evaluate photos.pyconv photos")


def test_masks_come_back_in_their_own_values_and_size(run, slices):
    assert "Mean Dice" in run("train slices --epochs 12")
    save(Path("new/0.tif"), np.asarray(Image.open("slices/images/0.png"))[:19, :13])
    shutil.copy("slices/images/1.png", "new/0.png")
    run("predict slices.pyconv new")
    mask = np.asarray(Image.open("slices-masks/0.tif.png"))
    assert np.mean(mask == np.asarray(Image.open("slices/masks/0.png"))[:19, :13]) > 0.9
    assert "exists" in run("predict slices.pyconv new", 1)
    assert "Wrote 5 masks" in run("predict slices.pyconv slices --out all")
    shutil.copytree("slices", "parts/test")
    assert "Wrote 5 masks" in run("predict slices.pyconv parts --out parts-masks")
    assert "replace the image" in run(
        "predict slices.pyconv slices --out slices/images --overwrite", 1
    )


def test_masks_of_mixed_sizes_train_and_keep_their_sizes(run, slices):
    run("train slices --epochs 1 --out even")
    for path in (Path("slices/images/4.png"), Path("slices/masks/4.png")):
        save(path, np.asarray(Image.open(path))[:15])
    run("train slices --epochs 1")
    assert "Mean Dice" in run("evaluate even.pyconv slices")
    run("predict slices.pyconv slices")
    shapes = [pyconv.data.image_size(f"slices-masks/{n}.png") for n in (3, 4)]
    assert shapes == [(20, 24), (15, 24)]


def test_predict_names_a_bad_file_and_goes_on(run, photos):
    run("train photos --epochs 1")
    Path("photos/broken.jpg").write_text("no image")
    shutil.copy("photos/=1+1/0.png", "@a;=b.png")
    line = "predict photos.pyconv photos @a;=b.png --out all.csv --every-class"
    assert "broken.jpg" in run(line, 1)
    text = Path("all.csv").read_text("utf-8")
    rows = rows_of(text)
    assert len(rows) == 21
    assert '\n"\'@a;=b.png",' in text
    assert sum(float(rows[0][f"p({name})"]) for name in CLASSES) == pytest.approx(1, abs=1e-5)


def test_arrays_train_and_predict(run):
    x, y = noise(12, 8, 8), np.arange(12) % 3
    np.savez("set.npz", x_train=x, y_train=y, x_test=x[:2], y_test=y[:2])
    run("train set.npz --epochs 1")
    rows = rows_of(run("predict set.pyconv set.npz"))
    expected = pyconv.load_model("set.pyconv").predict(x[:2]).argmax(axis=1)
    assert [(row["file"], int(row["label"])) for row in rows] == [
        ("test[0]", expected[0]),
        ("test[1]", expected[1]),
    ]


def test_an_exported_model_predicts_alike_and_trains_on(run, photos):
    run("train photos --epochs 2")
    run("export photos.pyconv")
    assert "--overwrite" in run("export photos.pyconv", 1)
    ours, theirs = (rows_of(run(f"predict photos.{kind} photos")) for kind in ("pyconv", "onnx"))
    assert [row["label"] for row in ours] == [row["label"] for row in theirs]
    assert "Epoch 1/1" in run("train photos --model photos.onnx --epochs 1")


def test_files_reach_a_model_that_trained_on_fractions_as_fractions(run, photos):
    x, y = pyconv.data.load("photos", image_size=16).arrays()
    model = pyconv.models.convnet((16, 16, 3), 2, seed=0)
    model.class_names = CLASSES
    model.fit(x / 255, y, epochs=20, verbose=0)
    model.save("mine.pyconv")
    assert "Accuracy 100.0%" in run("evaluate mine.pyconv photos")
    run("train photos --model mine.pyconv --epochs 1")
    tuned = pyconv.load_model("photos.pyconv")
    assert tuned.input_range[1] <= 1
    assert tuned.prepare(x[0]) == pytest.approx(x[0] / 255)


def test_names_cannot_steer_the_terminal(run, photos):
    Path("photos/[red]x").rename("photos/\x1b[2Jx")
    output = run("train photos --epochs 1") + run("summary photos.pyconv")
    assert "\x1b" not in output
    assert r"\x1b[2Jx" in output


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train nowhere", "no file or folder 'nowhere'"),
        ("train photos/=1+1", "class"),
        ("train photos --model unet", "needs convnet"),
        ("train photos --model alexnet", "lenet5"),
        ("train photos --model lenet5 --weights imagenet", "resnet18"),
        ("train photos --size big", "--size"),
        ("train photos --size 0", "size"),
        ("train photos --epochs 0", "epochs"),
        ("train photos --batch-size 0", "batch size"),
        ("train photos --lr nan", "learning rate"),
        ("train photos --seed -1", "seed"),
        ("train photos --resume", "to resume from"),
        ("train photos --out m.onnx", "export"),
        ("summary nothing.pyconv", "nothing.pyconv"),
        ("evaluate photos/=1+1/0.png photos", "0.png"),
    ],
)
def test_an_error_is_one_line_and_leaves_no_file(run, photos, line, words):
    (message,) = run(line, 1).splitlines()
    assert message.startswith("Error: ")
    assert words in message
    assert [path.name for path in Path().iterdir()] == ["photos"]


def test_a_resumed_run_cannot_change_its_network(run, photos):
    run("train photos --epochs 1 --size 16")
    assert "has convnet" in run("train photos --resume --model lenet5", 1)
    assert "has 16×16" in run("train photos --resume --size 20", 1)
    assert "more --epochs" in run("train photos --epochs 1 --size 16 --resume")


def test_the_module_is_the_command():
    output = subprocess.check_output([sys.executable, "-m", "pyconv", "info"], text=True)
    assert output.startswith(f"pyconv {pyconv.__version__}, ")


def test_two_ranks_print_and_save_once(run, photos):
    run("train photos --epochs 2 --out alone")
    done = on_ranks(2, "-m", "pyconv", "train", "photos", "--epochs", "2", "--mpi")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Epoch 2/2") == done.stdout.count("Saved model") == 1
    assert sorted(map(str, Path().glob("photos*.pyconv"))) == [
        "photos.last.pyconv",
        "photos.pyconv",
    ]
    alone, shared = (pyconv.load_model(f"{name}.last.pyconv") for name in ("alone", "photos"))
    assert shared.history.history["loss"] == pytest.approx(alone.history.history["loss"], rel=0.01)

    done = on_ranks(2, "-m", "pyconv", "train", "photos", "--mpi", "--out", "photos.pyconv")
    assert done.returncode != 0
    assert done.stderr.count("Error: ") == 1
