"""Images with masks, shaped as well-known sets and the exports of labelling tools are."""

import shutil

import numpy as np
import pytest
from data_sets import SIDE, Folder, answers, parts, samples, unaccounted
from image_files import load_quietly, noise, save

from pyconv import data

CLEAR, UNCLEAR = [], []
PARTS = {"train": "train", "val": "validation", "test": "test"}


def pairs(f, image, mask, part="train", numbers=range(6)):
    for i in numbers:
        f.pair(image.format(i=i), mask.format(i=i), part)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("PNGImages/FudanPed{i:05}.png", "PedMasks/FudanPed{i:05}_mask.png"),
        ("images/Tabby_{i}.jpg", "annotations/trimaps/Tabby_{i}.png"),
        ("imagesTr/eye_{i:03}_0000.png", "labelsTr/eye_{i:03}.png"),
        ("Kvasir-SEG/images/cju{i}qkw.jpg", "Kvasir-SEG/masks/cju{i}qkw.jpg"),
        ("Task1_Training_Input/ISIC_{i:07}.jpg", "Task1_Training_GroundTruth/ISIC_{i:07}_seg.png"),
        ("Original/{i}.png", "Ground Truth/{i}.png"),
        ("a/{i}.png", "b/{i}.png"),
        ("Bilder/bild{i}.png", "Masken/maske{i}.png"),
        ("x/img_{i}.png", "y/{i:03}.png"),
        ("{i}_sat.jpg", "{i}_mask.png"),
        ("{i}.jpg", "{i}.png"),
        ("image_{i}.png", "label_{i}.png"),
        ("Image_0{i}L.jpg", "Image_0{i}L_1stHO.png"),
        ("01/t{i:03}.tif", "01_GT/SEG/man_seg{i:03}.tif"),
        ("case{i}/image.png", "case{i}/mask.png"),
        ("f{i}_json/img.png", "f{i}_json/label.png"),
        ("id{i}/images/id{i}.png", "id{i}/masks/id{i}.png"),
        ("TCGA_{i}/TCGA_{i}_1.tif", "TCGA_{i}/TCGA_{i}_1_mask.tif"),
        ("Tile {i}/images/part_1.jpg", "Tile {i}/masks/part_1.png"),
        ("{i}.jpg", "masks/{i}.png"),
        ("photos/{i}.jpg", "photos_png/{i}.jpg.png"),
    ],
)
def test_files_that_pair_are_images_and_masks(tmp_path, image, mask):
    pairs(folder := Folder(tmp_path), image, mask)
    assert parts(tmp_path) == folder.wanted


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{s}/{i}.png", "{s}annot/{i}.png"),
        ("{s}/{i}.png", "{s}_labels/{i}_L.png"),
        ("{s}_images/{i}.png", "{s}_masks/{i}.png"),
        ("img_dir/{s}/{i}.jpg", "ann_dir/{s}/{i}.png"),
        ("{s}/f{i}_jpg.rf.9c{i}e.jpg", "{s}/f{i}_jpg.rf.9c{i}e_mask.png"),
        ("x_{s}/{i}.jpg", "y_{s}/{i}.png"),
        ("images/{s}_{i}.png", "masks/{s}_{i}.png"),
    ],
)
def test_pairs_keep_their_parts(tmp_path, image, mask):
    folder = Folder(tmp_path)
    for name, part in PARTS.items():
        part = part if "{s}" in image.rpartition("/")[0] else "train"
        pairs(folder, image.replace("{s}", name), mask.replace("{s}", name), part)
    assert parts(tmp_path) == folder.wanted


@CLEAR.append
def cityscapes(f):
    for name, city in (("train", "aachen"), ("train", "bonn"), ("val", "lindau")):
        for i in range(3):
            stem = f"{name}/{city}/{city}_{i:06}_000019"
            image, mask = f"leftImg8bit/{stem}_leftImg8bit.png", f"gtFine/{stem}_gtFine_"
            f.pair(image, f"{mask}labelIds.png", PARTS[name])
            f.drawing(f"{mask}color.png")
            f.drawing(f"{mask}instanceIds.png")
            f.text(f"{mask}polygons.json", "{}")


@CLEAR.append
def voc(f):
    pairs(f, "JPEGImages/2007_{i}.jpg", "SegmentationClass/2007_{i}.png")
    for i in range(6):
        f.drawing(f"SegmentationObject/2007_{i}.png")
        f.text(f"Annotations/2007_{i}.xml", "<annotation/>")
    for i in range(20):
        f.photo(f"JPEGImages/2008_{i}.jpg")


@CLEAR.append
def carvana(f):
    pairs(f, "train/0cd{i}f_01.jpg", "train_masks/0cd{i}f_01_mask.gif")
    for i in range(9):
        f.photo(f"test/9ab{i}f_01.jpg")
    f.text("train_masks.csv", "img,rle_mask", *(f"0cd{i}f_01.jpg,{i} 4 90 7" for i in range(6)))
    f.text("metadata.csv", "id,year,make", *(f"0cd{i}f,201{i},Acura" for i in range(6)))


@CLEAR.append
def salt(f):
    pairs(f, "train/images/a{i}.png", "train/masks/a{i}.png")
    f.photo("test/images/b0.png")
    f.text("depths.csv", "id,z", *(f"a{i},{300 + i}" for i in range(6)))


@CLEAR.append
def overlays_beside_the_masks(f):
    pairs(f, "images/{i}.png", "masks/{i}.png")
    for i in range(6):
        f.photo(f"overlays/{i}.png")


@CLEAR.append
def a_nested_copy(f):
    pairs(f, "set/images/{i}.png", "set/masks/{i}.png")
    shutil.copytree(f.root / "set", f.root / "copy")
    shutil.move(f.root / "copy", f.root / "set/set")


@CLEAR.append
def mostly_empty_masks(f):
    pairs(f, "scans/{i}.png", "lesions/{i}.png", numbers=range(3))
    for i in range(3, 30):
        f.photo(f"scans/{i}.png", np.zeros((SIDE, SIDE), int).tolist())
        f.drawing(f"lesions/{i}.png", disc=np.zeros((SIDE, SIDE), np.uint8))


@CLEAR.append
def few_images_have_masks(f):
    pairs(f, "frames/{i}.png", "drawn/{i}.png", numbers=range(3))
    for i in range(3, 60):
        f.photo(f"frames/{i}.png")


@CLEAR.append
def videos(f):
    for name in ("bear", "boat", "bus"):
        pairs(f, f"JPEGImages/480p/{name}/{{i:05}}.jpg", f"Annotations/480p/{name}/{{i:05}}.png")


@CLEAR.append
def a_table_of_pairs(f):
    pairs(f, "a/{i}.png", "b/m{i}x{i}.png")
    f.text("pairs.csv", "Image,Mask", *(f"{i}.png,m{i}x{i}.png" for i in range(6)))


@UNCLEAR.append
def drive(f):
    for name, part, numbers in (("training", "train", range(21, 27)), ("test", "test", (1, 2))):
        image, mask = (
            f"{name}/images/{{i:02}}_{name}.tif",
            f"{name}/1st_manual/{{i:02}}_manual1.gif",
        )
        pairs(f, image, mask, part, numbers)
        for i in numbers:
            f.drawing(f"{name}/mask/{i:02}_{name}_mask.gif")


@UNCLEAR.append
def two_annotators(f):
    pairs(f, "Image_{i}L.jpg", "Image_{i}L_1stHO.png")
    for i in range(6):
        f.drawing(f"Image_{i}L_2ndHO.png")


@UNCLEAR.append
def left_and_right_lungs(f):
    pairs(f, "CXR_png/MCU_{i}.png", "ManualMask/leftMask/MCU_{i}.png")
    for i in range(6):
        f.drawing(f"ManualMask/rightMask/MCU_{i}.png")


def ultrasound(f):
    for name in ("benign", "malignant", "normal"):
        pairs(f, f"{name}/{name} ({{i}}).png", f"{name}/{name} ({{i}})_mask.png")
    f.pair("benign/benign (9).png", "benign/benign (9)_mask.png", None)
    f.drawing("benign/benign (9)_mask_1.png")


def radiographs(f):
    for name in ("COVID", "Normal"):
        pairs(f, f"{name}/images/{name}-{{i}}.png", f"{name}/masks/{name}-{{i}}.png")


@pytest.mark.parametrize("layout", CLEAR)
def test_a_clear_layout_gives_its_samples(tmp_path, layout):
    layout(folder := Folder(tmp_path))
    assert parts(tmp_path) == folder.wanted
    assert len(unaccounted(tmp_path)) == sum(map(len, folder.wanted.values()))  # the masks


@pytest.mark.parametrize("layout", [*UNCLEAR, ultrasound, radiographs])
def test_an_unclear_layout_is_a_question_with_the_right_answer(tmp_path, layout):
    layout(folder := Folder(tmp_path))
    with pytest.raises(data.AmbiguousDataError, match="--masks"):
        load_quietly(tmp_path)
    assert folder.wanted in answers(tmp_path)


@pytest.mark.parametrize("layout", [ultrasound, radiographs])
def test_masks_are_no_samples_of_their_classes(tmp_path, layout):
    layout(Folder(tmp_path))
    found = samples(load_quietly(tmp_path, task="classes"))
    names = (path.relative_to(tmp_path).as_posix() for path in data.image_files(tmp_path))
    assert found == {name: name.partition("/")[0] for name in names if "mask" not in name}


def test_masks_of_test_images_only_are_a_question(tmp_path):
    folder = Folder(tmp_path)
    for i in range(6):
        folder.photo(f"train/good/{i:03}.png")
        folder.photo(f"test/good/{i:03}.png")
    for name in ("crack", "hole"):
        pairs(folder, f"test/{name}/{{i:03}}.png", f"ground_truth/{name}/{{i:03}}_mask.png")
    masks, classes = answers(tmp_path)
    assert masks == folder.wanted
    assert set(classes["train"].values()) == {"crack", "good", "hole"}


@pytest.mark.parametrize("change", ["halved", "compressed", "clean images"])
def test_masks_that_could_pass_for_a_class_are_a_question(tmp_path, change):
    folder = Folder(tmp_path)
    for i in range(8):
        disc = folder.photo(f"scans/{i}.png")
        if change == "halved":
            folder.drawing(f"drawn/{i}.png", disc=disc[::2, ::2])
        elif change == "compressed":
            save(tmp_path / f"truth/{i}.jpg", np.uint8([[90, 0, 200], [200, 90, 0]])[disc])
        else:
            save(tmp_path / f"scans/{i}.png", 60 + 100 * disc)
            folder.drawing(f"drawn/{i}.png", disc=disc)
    with pytest.raises(data.AmbiguousDataError, match="may be masks or a class"):
        data.load(tmp_path, image_size=8)
    assert len(data.load(tmp_path, image_size=8, task="classes").class_names) == 2


def test_two_sets_of_images_are_a_question(tmp_path):
    pairs(folder := Folder(tmp_path), "imagesTr/e_{i:03}_0000.png", "labelsTr/e_{i:03}.png")
    for i in range(6):
        folder.photo(f"imagesTr/e_{i:03}_0001.png")
    first, second = answers(tmp_path)
    assert folder.wanted in (first, second)


def test_a_file_for_each_object_is_refused(tmp_path):
    folder = Folder(tmp_path)
    for sample in ("0a7d", "1b3e", "9cc0"):
        folder.photo(f"stage1_train/{sample}/images/{sample}.png")
        for _ in range(4):
            folder.drawing(f"stage1_train/{sample}/masks/{folder.random.bytes(8).hex()}.png")
    with pytest.raises(ValueError, match="all of the image's objects in that one file"):
        data.load(tmp_path)


def test_masks_that_fit_no_image_are_no_class(tmp_path):
    pairs(Folder(tmp_path), "scans/{i}.png", "ground_truth/x{i}{i}7.png")
    with pytest.raises(ValueError, match="has the name of an image"):
        data.load(tmp_path)


def test_boxes_are_named_as_what_is_not_read(tmp_path):
    folder = Folder(tmp_path)
    for name in ("train", "valid"):
        for i in range(4):
            folder.photo(f"{name}/images/{i}.jpg")
            folder.text(f"{name}/labels/{i}.txt", "0 0.5 0.5 0.2 0.2")
    with pytest.raises(ValueError, match="boxes or outlines"):
        data.load(tmp_path)


def test_the_options_name_the_folders_wherever_they_are(tmp_path):
    pairs(folder := Folder(tmp_path), "set/a/{i}.png", "elsewhere/{i}.png")
    for i in range(6):
        save(tmp_path / f"set/b/{i}.png", noise(SIDE, SIDE, seed=i))
    loaded = load_quietly(tmp_path / "set", images="a", masks=tmp_path / "elsewhere")
    assert list(samples(loaded).values()) == list(folder.wanted["train"].values())
    with pytest.raises(ValueError, match="masks is 'c', which matches no image"):
        data.load(tmp_path / "set", masks="c")


@pytest.mark.parametrize("quality", [50, 90])
@pytest.mark.parametrize("shows_objects", [False, True])
def test_colour_jpeg_masks_never_become_a_class(tmp_path, quality, shows_objects):
    scenes, colours = data.shapes(24, size=64, masks=True), noise(4, 3, seed=quality)
    for i in range(12):
        ground = np.kron(noise(8, 8, 1, seed=i), np.ones((8, 8, 3))) * 0.8 + noise(64, 64, 3) // 5
        image = scenes.images[i] if shows_objects else ground.astype(np.uint8)
        save(tmp_path / f"a/{i}.jpg", image, quality=quality)
        save(tmp_path / f"b/{i}.jpg", colours[scenes.labels[i]], quality=quality)
    with pytest.raises(data.AmbiguousDataError, match="'b' may be masks"):
        data.load(tmp_path)
    assert data.load(tmp_path, task="classes").class_names == ["a", "b"]


def test_lists_of_names_give_the_parts(tmp_path):
    folder = Folder(tmp_path)
    for part, numbers in ("train", range(6)), ("validation", range(6, 9)), (None, [9]):
        pairs(folder, "JPEGImages/f{i}.jpg", "SegmentationClass/f{i}.png", part, numbers)
    lists = {"train": range(6), "val": range(6, 9), "trainval": range(9)}
    for name, numbers in lists.items():
        folder.text(f"ImageSets/Segmentation/{name}.txt", *(f"f{i}" for i in numbers))
        folder.text(f"ImageSets/Main/{name}.txt", "other", *(f"f{8 - i}" for i in numbers))
    assert parts(tmp_path) == folder.wanted
    assert dict(data.check(tmp_path).unused)["JPEGImages/f9.jpg"] == "no list of a part names it"
