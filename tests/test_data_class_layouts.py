"""Sets of classes in folders and in file names, shaped as well-known sets and their copies are."""

import shutil

import pytest
from data_sets import Folder, answers, parts, unaccounted
from image_files import load_quietly, save
from PIL import Image

from pyconv import data

CLEAR, UNCLEAR = [], []
PARTS = {"train": "train", "val": "validation", "test": "test"}


def classes(f, form, part="train", names=("cat", "dog"), count=4):
    for name in names:
        for i in range(count):
            f.photo(form.format(c=name, i=i), part and name, part)


@CLEAR.append
def files_share_names(f):
    classes(f, "{c}/{i}.jpg")


@CLEAR.append
def drawings_share_names(f):
    for name in "012":
        for i in range(5):
            f.drawing(f"{name}/{i}.png", name)


@CLEAR.append
def one_class_of_drawings(f):
    classes(f, "{c}/{c}_{i}.jpg", names=("cat", "dog", "hen"))
    for i in range(4):
        f.drawing(f"logo/{i + 70}.png", "logo")


@CLEAR.append
def face_masks(f):
    classes(f, "{c}/{i}.jpg", names=("with_mask", "without_mask", "mask"))


@CLEAR.append
def classes_named_like_splits(f):
    classes(f, "{c}/{i}.jpg", names=("bullet_train", "test_tube", "valve", "valley", "contest"))


@CLEAR.append
def two_classes_named_like_splits(f):
    classes(f, "{c}/{i}.jpg", names=("freight_train", "passenger_train"))


@CLEAR.append
def a_class_of_trains_in_each_split(f):
    for folder, part in PARTS.items():
        classes(f, folder + "/{c}/{i}.jpg", part, ("bus", "train"))


@CLEAR.append
def results_of_a_test(f):
    classes(f, "{c}/{i}.jpg", names=("test_negative", "test_positive"))


@CLEAR.append
def intel_scenes(f):
    classes(f, "seg_train/seg_train/{c}/{i}.jpg")
    classes(f, "seg_test/seg_test/{c}/{i}.jpg", "test")
    classes(f, "seg_pred/seg_pred/{c}{i}.jpg", None)


@CLEAR.append
def split_words_in_longer_names(f):
    classes(f, "Training Data/{c}/{i}.jpg")
    classes(f, "ValidationSet/{c}/{i}.jpg", "validation")
    classes(f, "testset/{c}/{i}.jpg", "test")


@CLEAR.append
def splits_inside_classes(f):
    for folder, part in PARTS.items():
        classes(f, "{c}/" + folder + "/{i}.jpg", part)


@CLEAR.append
def split_and_class_in_one_name(f):
    classes(f, "train_{c}/{i}.jpg")
    classes(f, "test_{c}/{i}.jpg", "test")


@CLEAR.append
def chest_xray(f):
    for folder, part in PARTS.items():
        classes(f, "chest_xray/" + folder + "/{c}/person{i}.jpeg", part, ("NORMAL", "PNEUMONIA"))
    shutil.copytree(f.root / "chest_xray", f.root / "copy")
    shutil.copytree(f.root / "copy", f.root / "chest_xray/__MACOSX/chest_xray")
    shutil.move(f.root / "copy", f.root / "chest_xray/chest_xray")


@CLEAR.append
def malaria_cells(f):
    classes(f, "cell_images/{c}/C{i}.png")
    shutil.copytree(f.root / "cell_images", f.root / "copy")
    shutil.move(f.root / "copy", f.root / "cell_images/cell_images")


@CLEAR.append
def a_copied_class(f):
    classes(f, "{c}/{i}.jpg")
    shutil.copytree(f.root / "cat", f.root / "cat - Copy")


@CLEAR.append
def the_whole_set_twice(f):
    classes(f, "flowers/{c}/{i}.jpg")
    shutil.copytree(f.root / "flowers", f.root / "flowers_backup")


@CLEAR.append
def a_flat_copy_beside_the_classes(f):
    classes(f, "{c}/{c}{i}.jpg", names=("no", "yes"))
    for name in ("no", "yes"):
        shutil.copytree(f.root / name, f.root / "all", dirs_exist_ok=True)


@CLEAR.append
def dogs_vs_cats(f):
    classes(f, "train/{c}.{i}.jpg")
    classes(f, "test1/{i}.jpg", None, ["any"])
    f.text("sampleSubmission.csv", "id,label", "1,0", "2,0")


@CLEAR.append
def surface_defects(f):
    classes(f, "{c}_{i}.jpg", names=("crazing", "patches", "rolled-in_scale"))


@CLEAR.append
def breeds_in_names(f):
    classes(f, "images/{c}_{i}.jpg", names=("Bengal", "great_pyrenees", "pug"))
    f.text("images/Bengal_1.mat", "")


@CLEAR.append
def splits_in_names(f):
    classes(f, "train_{c}_{i}.jpg")
    classes(f, "test_{c}_{i}.jpg", "test")


@CLEAR.append
def numbers_in_brackets(f):
    classes(f, "{c} ({i}).jpg")


@CLEAR.append
def lists_of_the_parts(f):
    for name, numbers in ("train", range(4)), ("test", range(4, 6)):
        stems = [f"{dish}/{i}" for dish in ("apple pie", "ramen") for i in numbers]
        for stem in stems:
            f.photo(f"images/{stem}.jpg", stem.partition("/")[0], name)
        f.text(f"meta/{name}.txt", *stems)


@CLEAR.append
def lists_that_fit_several_files(f):
    for i in range(6):
        for name in ("cat", "dog"):
            f.photo(f"{name}/{i}.jpg", name)
    f.text("train.txt", 0, 1, 2, 3)
    f.text("val.txt", 4, 5)


@CLEAR.append
def tiny_imagenet(f):
    names = ("n01443537", "n01629819")
    classes(f, "train/{c}/images/{c}_{i}.JPEG", names=names)
    for name in names:
        f.text(
            f"train/{name}/{name}_boxes.txt", *(f"{name}_{i}.JPEG\t0\t1\t9\t9" for i in range(4))
        )
    for i in range(4):
        f.photo(f"val/images/val_{i}.JPEG", names[i % 2], "validation")
        f.photo(f"test/images/test_{i}.JPEG")
    f.text("val/val_annotations.txt", *(f"val_{i}.JPEG\t{names[i % 2]}\t0\t1" for i in range(4)))
    f.text("wnids.txt", *names)


@CLEAR.append
def traffic_signs(f):
    title = "Filename;Width;Height;Roi.X1;ClassId"
    for label in range(3):
        folder = f"Final_Training/Images/{label:05}"
        for i in range(4):
            f.photo(f"{folder}/00000_{i:05}.ppm", f"{label:05}")
        rows = (f"00000_{i:05}.ppm;{24 + i};{25 + i};5;{label}" for i in range(4))
        f.text(f"{folder}/GT-{label:05}.csv", title, *rows)
    classes(f, "Final_Test/Images/{i:05}.ppm", None, ["any"])
    rows = (f"{i:05}.ppm;24;25;5" for i in range(4))
    f.text("Final_Test/Images/GT-final_test.test.csv", title.removesuffix(";ClassId"), *rows)


@CLEAR.append
def boxes_beside_class_folders(f):
    classes(f, "Images/{c}/{c}_{i}.jpg")
    for name in ("cat", "dog"):
        f.text(f"Annotation/{name}/{name}_0", "<annotation/>")


@CLEAR.append
def a_picture_for_the_readme(f):
    classes(f, "data/{c}/{i}.jpg")
    f.photo("preview.png")


@CLEAR.append
def patients_inside_classes(f):
    for patient in range(3):
        classes(f, "{c}/" + f"patient{patient}" + "/{i}.png", count=2)


@UNCLEAR.append
def a_class_with_sub_folders_of_its_siblings_names(f):
    classes(f, "{c}/{i}.jpg")
    for name in ("cat", "dog"):
        for i in range(3):
            f.photo(f"toy/{name}/{i}.jpg", "toy")


@CLEAR.append
def sizes_in_a_table_beside_class_folders(f):
    classes(f, "{c}/{c}{i}.jpg")
    rows = (f"{c}/{c}{i}.jpg,{c},{i}" for c in ("cat", "dog") for i in range(4))
    f.text("notes.csv", "path,animal,width", *rows)


@UNCLEAR.append
def colour_and_grey_versions(f):
    classes(f, "color/{c}/{i}.jpg")
    for name in f.wanted["train"]:
        save(f.root / name.replace("color", "grayscale"), Image.open(f.root / name).convert("L"))


@UNCLEAR.append
def two_sets_with_splits(f):
    for folder, part in PARTS.items():
        classes(f, "pets/" + folder + "/{c}/{i}.jpg", part)
        classes(f, "fruit/" + folder + "/{c}/{i}.jpg", None, ("fig", "plum"))


@UNCLEAR.append
def raw_and_resized(f):
    classes(f, "raw/{c}/{i}.jpg")
    for name in f.wanted["train"]:
        save(f.root / name.replace("raw", "small"), Image.open(f.root / name).resize((16, 16)))


@UNCLEAR.append
def classes_inside_folds(f):
    for fold in ("fold1", "fold2"):
        classes(f, fold + "/{c}/{i}.png")


@UNCLEAR.append
def classes_inside_patients(f):
    for patient in range(10253, 10258):
        classes(f, f"{patient}/" + "{c}/" + f"{patient}_" + "x{i}_class{c}.png", names="01")


@UNCLEAR.append
def a_table_that_disagrees_with_the_folders(f):
    classes(f, "{c}/{c}{i}.jpg")
    rows = (f"{c}{i}.jpg,{'ab'[i % 2]},{'xy'[i // 2]}" for c in ("cat", "dog") for i in range(4))
    f.text("notes.csv", "file,camera,site", *rows)


@pytest.mark.parametrize("layout", CLEAR)
def test_a_clear_layout_gives_its_samples(tmp_path, layout):
    layout(folder := Folder(tmp_path))
    assert parts(tmp_path) == folder.wanted
    assert not unaccounted(tmp_path)


@pytest.mark.parametrize("layout", UNCLEAR)
def test_an_unclear_layout_is_a_question_with_the_right_answer(tmp_path, layout):
    layout(folder := Folder(tmp_path))
    with pytest.raises(data.AmbiguousDataError):
        load_quietly(tmp_path)
    assert folder.wanted in answers(tmp_path, image_size=24)


@pytest.mark.parametrize(
    "form",
    ["IMG_{i}{c}.jpg", "{c}_0_{i}_2017011617452512{i}.jpg.chip.jpg", "frame{c}_{i}.png"],
)
def test_names_without_classes_give_none(tmp_path, form):
    classes(Folder(tmp_path), form, names="123")
    with pytest.raises(ValueError, match="Its images have no labels"):
        data.load(tmp_path)


def test_cameras_are_no_classes(tmp_path):
    classes(Folder(tmp_path), "{c}{i}.jpg", names=("IMG_", "DSC", "PXL_"))
    with pytest.raises(ValueError, match="Its images have no labels"):
        data.load(tmp_path)


@pytest.mark.parametrize("ending", ["dcm", "nii.gz", "npy", "mp4", "xyz"])
def test_a_format_that_is_not_read_is_named(tmp_path, ending):
    folder = Folder(tmp_path)
    for name in ("healthy/1", "healthy/2", "ill/1", "ill/2"):
        folder.text(f"{name}.{ending}", "scan")
    with pytest.raises(ValueError, match=rf"\.{ending.removesuffix('.gz')} files"):
        data.load(tmp_path)


@pytest.mark.parametrize("ending", ["png", "heic", "dcm"])
def test_a_class_without_a_readable_file_is_an_error(tmp_path, ending):
    classes(folder := Folder(tmp_path), "{c}/{i}.png")
    for i in range(3):
        folder.text(f"rabbit/{i}.{ending}", "not a picture")
    with pytest.raises(ValueError, match="rabbit"):
        data.load(tmp_path)
