"""The account of a reading, its options, and what array files are known to hold."""

import pickle
import struct

import numpy as np
import pytest
from data_sets import Folder
from image_files import fill, noise

from pyconv import data


def test_the_reading_accounts_for_every_file(tmp_path):
    fill(tmp_path, "train/a/1.png", "train/a/2.png", "train/b/1.png", "val/a/1.png", "x/1.png")
    (tmp_path / "train/b/empty.png").touch()
    (tmp_path / "README.md").touch()
    reading = data.check(tmp_path)
    assert (reading.task, reading.classes) == ("classes", {"a": 2, "b": 1})
    assert reading.parts == {"train": 3, "validation": 1}
    assert set(dict(reading.unused)) == {"README.md", "train/b/empty.png", "x/"}
    assert "Classes  a (2), b (1)" in str(reading)
    assert "x/: it is in no split folder" in str(reading)


def test_the_reading_names_the_column_and_the_groups(tmp_path):
    fill(tmp_path, *(f"{i}.png" for i in range(5)))
    rows = (f"{i}.png,{i // 2},{i + 0.5}" for i in range(4))
    Folder(tmp_path).text("a.csv", "file,patient_id,weight", *rows)
    reading = data.load(tmp_path).reading
    assert (reading.task, reading.columns, reading.groups) == ("numbers", ["weight"], 2)
    assert reading.unused == [("4.png", "no row names it")]
    assert "2, by the column 'patient_id'" in str(reading)


@pytest.mark.parametrize(("name", "task"), [("digits", "classes"), ("shapes-masks", "masks")])
def test_named_sets_have_a_reading(name, task):
    reading = data.check(name)
    assert (reading.task, list(reading.classes)) == (task, data.load(name).class_names)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "masks"}, "the data gives classes"),
        ({"task": "boxes"}, "task"),
        ({"label_column": "kind"}, "no table names the images"),
        ({"group_column": "patient"}, "no table names the images"),
        ({"group": "("}, "regular expression"),
        ({"group": "patient"}, "finds nothing in 'a/1.png'"),
        ({"binary": True}, "no masks"),
        ({"images": "c"}, "matches no image"),
    ],
)
def test_an_option_that_cannot_apply_is_an_error(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        data.load(fill(tmp_path, "a/1.png", "b/1.png"), **options)


def test_a_question_spells_its_choices_and_crosses_processes():
    error = data.AmbiguousDataError("Which?", [("Both", {"label_column": ["a b", "c"]})])
    assert "--label-column 'a b' --label-column c" in str(error)
    assert pickle.loads(pickle.dumps(error)).choices == error.choices


@pytest.mark.parametrize("mapping", [True, False])
def test_emnist_is_upright_and_has_no_empty_class(tmp_path, mapping):
    upright = noise(4, 5, 5)
    stored = struct.pack(">4I", 2051, 4, 5, 5) + upright.transpose(0, 2, 1).tobytes()
    (tmp_path / "emnist-letters-train-images-idx3-ubyte").write_bytes(stored)
    labels = struct.pack(">2I", 2049, 4) + bytes([1, 2, 2, 1])
    (tmp_path / "emnist-letters-train-labels-idx1-ubyte").write_bytes(labels)
    rows = (",".join(map(str, [n, *i.T.flat])) for n, i in zip(labels[8:], upright, strict=True))
    Folder(tmp_path).text("emnist-letters-train.csv", *rows)
    if mapping:
        (tmp_path / "emnist-letters-mapping.txt").write_text("1 65 97\n2 66 98\n")
    for path in (tmp_path, tmp_path / "emnist-letters-train.csv"):
        loaded = data.load(path)
        np.testing.assert_array_equal(loaded.images[..., 0], upright)
        assert loaded.labels.tolist() == [0, 1, 1, 0]
        assert loaded.class_names == (["A", "B"] if mapping else ["1", "2"])


def test_volumes_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", train_images=noise(3, 28, 28, 28), train_labels=[[0], [1], [0]])
    with pytest.raises(ValueError, match="holds volumes of 28×28×28"):
        data.load(tmp_path / "a.npz")


def test_arrays_of_several_labels_are_tags(tmp_path):
    np.savez(tmp_path / "a.npz", x=noise(3, 4, 4), y=[[1, 1], [0, 1], [0, 0]])
    assert data.check(tmp_path / "a.npz").classes == {"0": 1, "1": 2}
