"""Patients and the like that only the paths name stay on one side of a split."""

import pytest
from data_sets import Folder

from pyconv import data

PATIENTS = [i // 3 for i in range(24)]


def assert_split_by_patient(root):
    loaded = data.load(root)
    patient = [int(name.rpartition("_")[2].partition(".")[0]) // 3 for name in loaded.names]
    rest, held = ({patient[row] for row in part.rows} for part in loaded.split(0.3))
    assert loaded.reading.groups == 8
    assert held
    assert not held & rest


@pytest.mark.parametrize(
    "form",
    [
        "{c}/person{p}_{i}.png",
        "{c}/Patient_0{p}/scan_{i}.png",
        "{c}/SOB/14-2{p}AB/{zoom}X/s_{i}.png",
    ],
)
def test_patients_among_class_folders(tmp_path, form):
    folder = Folder(tmp_path)
    for i, p in enumerate(PATIENTS):
        folder.photo(form.format(c=("ill", "well")[p % 2], p=p, i=i, zoom=(40, 100)[i % 2]))
    assert_split_by_patient(tmp_path)


def test_a_folder_of_slices_and_masks_for_each_patient(tmp_path):
    folder = Folder(tmp_path)
    for i, p in enumerate(PATIENTS):
        folder.pair(f"CS_494{p}/s_{i}.png", f"CS_494{p}/s_{i}_mask.png")
    assert_split_by_patient(tmp_path)


def test_patients_in_the_paths_of_a_table(tmp_path):
    folder = Folder(tmp_path)
    names = [f"patient{p}/study{i % 3}/view_{i}.png" for i, p in enumerate(PATIENTS)]
    for name in names:
        folder.photo(name)
    folder.text("a.csv", "path,label", *(f"{n},{i // 3 % 2}" for i, n in enumerate(names)))
    assert_split_by_patient(tmp_path)


@pytest.mark.parametrize("form", ["subject{p}/{i}.png", "{p}/{i}.png", "c{p}/slide{i}.png"])
def test_classes_and_single_images_are_no_groups(tmp_path, form):
    folder = Folder(tmp_path)
    for i, p in enumerate(PATIENTS):
        folder.photo(form.format(p=p, i=i))
    assert data.load(tmp_path).groups is None


def test_a_part_that_numbers_its_patients_afresh_is_scored_whole(tmp_path):
    folder = Folder(tmp_path)
    for part in ("train", "val"):
        for i, p in enumerate(PATIENTS):
            folder.photo(f"{part}/{'ab'[p % 2]}/person{p}_{i}.png")
    loaded = data.load(tmp_path)
    assert loaded.reading.groups == 8
    assert len(loaded.validation.apart_from(loaded)) == 24
