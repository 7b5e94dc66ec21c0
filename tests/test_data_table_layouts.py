"""Tables that label images: which table, which column, which task and which groups."""

import numpy as np
import pytest
from data_sets import Folder, answers, parts, samples, unaccounted
from image_files import load_quietly, noise

from pyconv import data

CLEAR, UNCLEAR = [], []
KINDS = ("mel", "nv", "bcc")
TAGS = ("field", "mist", "river", "wood")


def table(f, title, row, label, image="img/{i}.jpg", name="labels.csv", part="train", count=24):
    for i in range(count):
        f.photo(image.format(i=i), label(i), part)
    f.text(name, title, *map(row, range(count)))


def kind(i):
    return KINDS[i % 3]


def tags(i):
    return {tag for k, tag in enumerate(TAGS) if (i % 15 + 1) >> k & 1}


def flags(own, names):
    return ",".join(str(int(name in own)) for name in names)


@CLEAR.append
def a_table_beside_split_folders(f):
    table(f, "image_id,label", lambda i: f"{i}.jpg,{kind(i)}", kind, "train_images/{i}.jpg")
    (f.root / "labels.csv").rename(f.root / "train.csv")
    for i in range(3):
        f.photo(f"test_images/{i}.jpg")
    f.text("sample_submission.csv", "image_id,label", "0.jpg,nv", "1.jpg,nv")
    f.text("test.csv", "image_id", "0.jpg", "1.jpg")


@CLEAR.append
def a_table_outranks_folders(f):
    for i in range(12):
        f.photo(f"part_{i // 6}/{i}.jpg", kind(i))
    f.text("metadata.csv", "id,breed", *(f"{i},{kind(i)}" for i in range(12)))


@CLEAR.append
def a_table_in_a_folder_of_its_own(f):
    table(f, "file,label", lambda i: f"{i}.jpg,{kind(i)}", kind, name="meta/labels.csv")


@CLEAR.append
def one_hot_in_each_split(f):
    def row(i):
        return f"{i}.jpg, {flags([kind(i)], KINDS)}"

    for name, part in (("train", "train"), ("valid", "validation"), ("test", "test")):
        title = "filename, mel, nv, bcc"
        table(f, title, row, kind, name + "/{i}.jpg", f"{name}/_classes.csv", part, 6)


@CLEAR.append
def one_hot_as_floats_beside_metadata(f):
    def row(i):
        return f"ISIC_{i}," + flags([kind(i)], (*KINDS, "unk")).replace(",", ".0,")

    image, name = "Training_Input/ISIC_{i}.jpg", "Training_GroundTruth.csv"
    table(f, "image,mel,nv,bcc,unk", row, kind, image, name)


@CLEAR.append
def a_column_for_each_tag(f):
    table(f, "file," + ",".join(TAGS), lambda i: f"{i}.jpg,{flags(tags(i), TAGS)}", tags)


for mark in (" ", "|", ";", ", "):

    @CLEAR.append
    def tags_in_a_cell(f, mark=mark):
        table(f, "image_name,tags", lambda i: f'{i},"{mark.join(sorted(tags(i)))}"', tags)


@CLEAR.append
def tags_as_a_python_list(f):
    table(f, "id,genres", lambda i: f'{i},"{sorted(tags(i))}"', tags)


@CLEAR.append
def classes_of_several_words(f):
    names = ("golden retriever", "labrador retriever", "pug", "great dane")
    table(f, "file,breed", lambda i: f"{i},{names[i % 4]}", lambda i: names[i % 4])


@CLEAR.append
def fractions(f):
    table(f, "file,weight", lambda i: f"{i}.jpg,{i / 4}", lambda i: [i / 4])


@CLEAR.append
def one_column_is_titled_label(f):
    table(f, "file,site,label,age", lambda i: f"{i}.jpg,{i % 2},{kind(i)},{i}", kind)


@CLEAR.append
def totals_under_the_table(f):
    table(f, "file,label", lambda i: f"{i}.jpg,{i % 3}", lambda i: str(i % 3))
    with (f.root / "labels.csv").open("a") as file:
        file.write("Total,24\n")


@CLEAR.append
def a_text_file_of_names_and_labels(f):
    for name, part in (("train", "train"), ("val", "validation")):
        for i in range(6):
            f.photo(f"images/{name[0]}{i}.jpg", kind(i), part)
        f.text(f"{name}.txt", *(f"images/{name[0]}{i}.jpg {kind(i)}" for i in range(6)))


@CLEAR.append
def traffic_signs(f):
    title = "Width,Height,Roi.X1,ClassId,Path"
    for name, part in (("Train", "train"), ("Test", "test")):
        paths = [f"Train/{i % 3}/{i}.png" if part == "train" else f"Test/{i}.png" for i in range(9)]
        for i, path in enumerate(paths):
            f.photo(path, str(i % 3), part)
        f.text(f"{name}.csv", title, *(f"{30 + i},31,5,{i % 3},{paths[i]}" for i in range(9)))
    for i in range(3):
        f.photo(f"Meta/{i}.png")
    f.text("Meta.csv", "Path,ClassId,ShapeId", *(f"Meta/{i}.png,{i},1" for i in range(3)))


@UNCLEAR.append
def ham10000(f):
    for i in range(24):
        f.photo(f"HAM10000_images_part_{1 + i // 12}/ISIC_{i}.jpg", kind(i))
    for part in "12":
        original = f.root / f"HAM10000_images_part_{part}"
        if not (lower := f.root / original.name.lower()).exists():
            lower.mkdir()
            for path in original.iterdir():
                (lower / path.name).write_bytes(path.read_bytes())
    rows = (f"HAM_{i // 2},ISIC_{i},{kind(i)},histo,{40 + i}.0,{'mf'[i % 2]}" for i in range(24))
    f.text("HAM10000_metadata.csv", "lesion_id,image_id,dx,dx_type,age,sex", *rows)
    title = ",".join([*(f"pixel{i:04}" for i in range(64)), "label"])
    f.text("hmnist_8_8_L.csv", title, *(",".join([str(i)] * 65) for i in range(4)))


@UNCLEAR.append
def several_columns(f):
    table(f, "file,species,sex,site", lambda i: f"{i}.jpg,{kind(i)},{i % 2},s{i % 5}", kind)


@UNCLEAR.append
def ages(f):
    table(f, "file,age", lambda i: f"{i}.jpg,{18 + i}", lambda i: [18 + i], count=46)


@UNCLEAR.append
def ages_titled_label(f):
    table(f, "file,label", lambda i: f"{i}.jpg,{18 + i % 46}", lambda i: [18 + i % 46], count=60)


@UNCLEAR.append
def coordinates(f):
    table(f, "file,x,y", lambda i: f"{i}.jpg,{i / 2},{i / 4}", lambda i: [i / 2, i / 4])


@UNCLEAR.append
def two_tables_of_the_same_images(f):
    table(f, "file,kind", lambda i: f"{i}.jpg,{kind(i)}", kind, name="truth.csv")
    f.text("metadata.csv", "file,sex", *(f"{i}.jpg,{'mf'[i % 2]}" for i in range(24)))


@pytest.mark.parametrize("layout", CLEAR)
def test_a_clear_table_gives_its_samples(tmp_path, layout):
    layout(folder := Folder(tmp_path))
    assert parts(tmp_path) == folder.wanted
    assert not unaccounted(tmp_path)


@pytest.mark.parametrize("layout", UNCLEAR)
def test_an_unclear_table_is_a_question_with_the_right_answer(tmp_path, layout):
    layout(folder := Folder(tmp_path))
    with pytest.raises(data.AmbiguousDataError, match=r"--task|--label-column"):
        load_quietly(tmp_path)
    assert folder.wanted in answers(tmp_path)


def test_run_lengths_are_no_classes(tmp_path):
    table(Folder(tmp_path), "file,pixels", lambda i: f"{i}.jpg,{i} 4 {50 + i} 7", kind)
    with pytest.raises(ValueError, match="hardly two are equal"):
        data.load(tmp_path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_in_another_encoding_does_not_give_way_to_folders(tmp_path, encoding):
    folder = Folder(tmp_path)
    for i in range(6):
        folder.photo(f"part{i // 3}/{i}.jpg")
    rows = "".join(f"{i}.jpg,{'éa'[i % 2]}\n" for i in range(6))
    (tmp_path / "labels.csv").write_text("file,label\n" + rows, encoding)
    with pytest.raises(ValueError, match="Save it as CSV UTF-8"):
        data.load(tmp_path)


def test_boxes_are_no_labels(tmp_path):
    def row(i):
        return f"{i // 2}.jpg,{kind(i)},{i},{i},{i + 5},{i + 7}"

    table(Folder(tmp_path), "filename,class,xmin,ymin,xmax,ymax", row, kind)
    with pytest.raises(ValueError, match="one row for each image"):
        data.load(tmp_path, label_column="class")


@pytest.mark.parametrize(
    ("title", "options"),
    [
        ("patient_id", {}),
        ("Subject ID", {}),
        ("farm", {"group_column": "farm"}),
        ("id", {"group": "p[0-9]+"}),
    ],
)
def test_groups_come_from_a_column_or_a_pattern(tmp_path, title, options):
    folder = Folder(tmp_path)
    for i in range(12):
        folder.photo(f"p{i // 3}_{i}.png", kind(i))
    rows = (f"p{i // 3}_{i}.png,{i // 3},{kind(i)}" for i in range(12))
    folder.text("a.csv", f"file,{title},finding", *rows)
    loaded = data.load(tmp_path, **options)
    assert samples(loaded) == folder.wanted["train"]
    assert loaded.groups.tolist() == [i // 3 for i in range(12)]
    assert loaded.reading.groups == 4


def test_a_table_of_patients_groups_class_folders(tmp_path):
    folder = Folder(tmp_path)
    for i in range(8):
        folder.photo(f"{'ab'[i // 4]}/{i}.png", "ab"[i // 4])
    folder.text("patients.csv", "file,patient_id", *(f"{i}.png,P{i % 4}" for i in range(8)))
    loaded = data.load(tmp_path)
    assert samples(loaded) == folder.wanted["train"]
    assert loaded.groups.tolist() == [0, 1, 2, 3] * 2


def test_all_the_pixels_may_be_in_one_cell(tmp_path):
    images, usage = noise(8, 6, 6), ["Training"] * 6 + ["PublicTest", "PrivateTest"]
    rows = (f"{i % 3},{' '.join(map(str, images[i].flat))},{usage[i]}" for i in range(8))
    Folder(tmp_path).text("faces.csv", "emotion,pixels,Usage", *rows)
    loaded = data.load(tmp_path / "faces.csv")
    np.testing.assert_array_equal(loaded.images[..., 0], images[:6])
    assert loaded.labels.tolist() == [0, 1, 2] * 2
    assert len(data.load(tmp_path, split="test")) == 2


@pytest.mark.parametrize("word", ["Total", "", "6"])
def test_totals_under_pixels_are_no_sample(tmp_path, word):
    images = noise(6, 16)
    rows = [",".join(map(str, [i % 3, *image])) for i, image in enumerate(images)]
    totals = ",".join(map(str, [word, *images.sum(axis=0)]))
    Folder(tmp_path).text("a.csv", "label," + ",".join(f"p{i}" for i in range(16)), *rows, totals)
    loaded = data.load(tmp_path / "a.csv")
    np.testing.assert_array_equal(loaded.images.reshape(6, 16), images, strict=True)
    assert loaded.reading.unused == [("line 8 of a.csv", "it holds totals")]


def test_numbers_that_lost_their_leading_zeros_name_their_files(tmp_path):
    folder = Folder(tmp_path)
    table(folder, "photo,label", lambda i: f"{i},{kind(i)}", kind, "img/{i:04}.jpg")
    assert parts(tmp_path) == folder.wanted


def test_an_image_may_have_a_row_for_each_tag(tmp_path):
    folder = Folder(tmp_path)
    for i in range(15):
        folder.photo(f"{i}.jpg", tags(i))
    folder.text(
        "a.csv", "file,label", *(f"{i}.jpg,{t}" for i in range(15) for t in sorted(tags(i)))
    )
    with pytest.raises(ValueError, match="--task tags"):
        data.load(tmp_path)
    assert parts(tmp_path, task="tags") == folder.wanted


def test_an_unused_table_is_called_a_table(tmp_path):
    folder = Folder(tmp_path)
    table(folder, "file,label", lambda i: f"{i}.jpg,{kind(i)}", kind)
    folder.text("costs.csv", "item,price", "lens,30")
    assert data.check(tmp_path).unused == [("costs.csv", "no label is taken from this table")]


@pytest.mark.parametrize("titles", [",Bild", "No,Photo", "id,image_no", "Nr,file"])
@pytest.mark.parametrize("image", ["img/{i}.jpg", "img/{i:03}.jpg"])
def test_row_numbers_do_not_name_the_images(tmp_path, titles, image):
    folder = Folder(tmp_path)
    table(folder, f"{titles},label", lambda i: f"{i},{23 - i},{kind(23 - i)}", kind, image)
    assert parts(tmp_path) == folder.wanted


def test_two_columns_that_could_name_the_images_are_refused(tmp_path):
    table(Folder(tmp_path), "Nr,Bild,label", lambda i: f"{i},{23 - i},{kind(i)}", kind)
    with pytest.raises(ValueError, match=r"columns \[1, 2\] could name"):
        data.load(tmp_path)


def test_a_target_that_is_also_a_file_name_stays_the_target(tmp_path):
    folder = Folder(tmp_path)
    table(folder, "id,rank", lambda i: f"{i},{23 - i}", lambda i: [23 - i])
    assert parts(tmp_path, task="numbers") == folder.wanted


@pytest.mark.parametrize("unit", ["%", " mm", " µm²"])
def test_numbers_with_a_unit_are_not_taken_for_classes(tmp_path, unit):
    folder = Folder(tmp_path)
    table(folder, "file,size", lambda i: f"{i}.jpg,{i // 2 / 2}{unit}", lambda i: [i // 2 / 2])
    with pytest.raises(data.AmbiguousDataError, match="12 different values"):
        data.load(tmp_path)
    assert parts(tmp_path, task="numbers") == folder.wanted


def test_a_second_photo_beside_a_label_is_no_mask(tmp_path):
    folder = Folder(tmp_path)
    table(folder, "left,right,label", lambda i: f"{i}.jpg,{i}r.jpg,{kind(i)}", kind)
    for i in range(24):
        folder.photo(f"img/{i}r.jpg")
    assert parts(tmp_path) == folder.wanted


def test_findings_that_may_be_unsure_are_not_regressed(tmp_path):
    def row(i):
        return f"{i}.jpg,{(1, 0, -1, '')[i % 4]},{(0, 1, 1)[i % 3]}"

    table(Folder(tmp_path), "file,edema,fracture", row, kind)
    with pytest.raises(ValueError, match="replace each -1"):
        data.load(tmp_path, label_column=["edema", "fracture"])
    assert (
        load_quietly(tmp_path, label_column=["edema", "fracture"], task="numbers").task == "numbers"
    )
