"""Which images a reading keeps, beside masks."""

import numpy as np
from data_sets import SIDE, Folder, parts, samples
from image_files import save

from pyconv import data


def test_a_plain_photo_with_a_rare_ending_keeps_its_mask(tmp_path):
    folder = Folder(tmp_path)
    for i in range(12):
        stem = f"cell_jpg.rf.{i}" + ("ebbf" if i == 5 else "")
        folder.pair(f"{stem}.png", f"{stem}_mask.png")
    save(tmp_path / "cell_jpg.rf.5ebbf.png", np.full((SIDE, SIDE, 3), 90, np.uint8))
    assert parts(tmp_path) == folder.wanted


def test_a_nested_test_folder_means_only_itself(tmp_path):
    folder = Folder(tmp_path)
    for i in range(12):
        folder.photo(f"bottle/train/good/{i}.png")
        kind = ("good", "crack", "hole")[i % 3]
        folder.photo(f"bottle/test/{kind}/{i}.png", kind)
    assert samples(data.load(tmp_path, images="bottle/test")) == folder.wanted["train"]
