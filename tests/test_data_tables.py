import gzip

import numpy as np
import pytest
from image_files import classes_by_name, fill, load_quietly, noise, save
from numpy.testing import assert_allclose, assert_array_equal

from pyconv import data

IMAGES, LABELS = noise(6, 3, 3, 1), np.array([0, 1, 2, 2, 1, 0])
TITLES = [f"pixel{number}" for number in range(9)]
FIRST = [[label, *image.flat] for label, image in zip(LABELS, IMAGES, strict=True)]
LAST = [[*row[1:], row[0]] for row in FIRST]
TITLED = [["label", *TITLES], *FIRST]


def text_of(rows, delimiter=",", form="{}", end="\n"):
    return "".join(delimiter.join(map(form.format, row)) + end for row in rows)


def load_text(folder, text, name="a.csv", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_quietly(folder / name, **options)


WAYS = {
    "header": text_of(TITLED),
    "label first": text_of(FIRST),
    "label last": text_of(LAST),
    "another title": text_of([[*TITLES, "Garment"], *LAST]),
    "bom and crlf": "\ufeff" + text_of(FIRST, end="\r\n"),
    "semicolons": "sep=;\n" + text_of(TITLED, ";"),
    "tabs": text_of(LAST, "\t"),
    "spaces": text_of(TITLED, ", "),
    "quotes": text_of(TITLED, form='"{}"'),
    "blank rows": "\n" + text_of(TITLED, end="\n\n,,,\n"),
    "a title and margins": "My data,,,\n" + text_of([["", *row, ""] for row in TITLED]),
    "numpy": text_of(np.array(FIRST), " ", "{:.18e}"),
    "pandas": text_of([["", *range(10)], *([n, *row] for n, row in enumerate(FIRST))]),
    "decimal commas": text_of(FIRST, ";", "{},0"),
    "columns reordered": text_of([row[::-1] for row in TITLED]),
    "joined": text_of(TITLED[:3] + TITLED[:1] + TITLED[3:]),
    "gzipped": gzip.compress(text_of(LAST).encode()),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_usual_ways_of_saving_pixels_give_the_same_data(tmp_path, way):
    loaded = load_text(tmp_path, WAYS[way])
    assert_array_equal(loaded.images, IMAGES, strict=True)
    assert_array_equal(loaded.labels, LABELS)
    assert loaded.class_names == ["0", "1", "2"]


def test_fractions_and_words_keep_their_meaning(tmp_path):
    loaded = load_text(tmp_path, "0,5;0,25;1;0;=1+1\n0;0;0,75;1;<b>x\n")
    assert_allclose(loaded.images.ravel(), [0.5, 0.25, 1, 0, 0, 0, 0.75, 1])
    assert [loaded.class_names[label] for label in loaded.labels] == ["=1+1", "<b>x"]


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_colour_is_read_by_pixel_or_by_plane(tmp_path, axes):
    image = data.photo()[100:108, 200:212]
    text = text_of([[name, *image.transpose(axes).flat] for name in "ab"])
    assert_array_equal(load_text(tmp_path, text, image_size=(8, 12)).images[0], image)


def test_a_folder_of_tables_has_splits(tmp_path):
    for name, rows in (("my_train", TITLED), ("val", [TITLED[0], FIRST[2]]), ("test", [TITLES])):
        (tmp_path / f"{name}.csv").write_text(text_of(rows))
    loaded = data.load(tmp_path)
    assert (len(loaded), loaded.validation.labels.tolist()) == (6, [2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,5,5,5,1\n1,5,5,5,2\n2,5,5,5,0\n", "first column or the last"),
        (text_of([TITLES, *(row[1:] for row in FIRST)]), "no label"),
        (text_of([row[:-1] for row in TITLED]), "8 pixel values"),
        (text_of(TITLED) + "1,2,3", "Line 8 .* column 4 is empty"),
        (text_of([*TITLED, ["NaN", *range(9)]]), "Line 8 .* no label"),
        (text_of([*TITLED, ["about 2", *range(9)]]), "except 'about 2'"),
        (text_of([*TITLED, [0.5, *range(9)]]), "fraction"),
        (text_of([*TITLED, [1, "inf", *range(8)]]), "Line 8 .* holds 'inf'"),
        (text_of([*TITLED, [1, '"1,024"', *range(8)]]), "thousands"),
        (text_of(TITLED[:1]), "no samples"),
        (text_of(TITLED).encode("utf-16"), "UTF-8"),
        ("", "no rows"),
    ],
    ids=range(12),
)
def test_an_unclear_pixel_table_is_explained(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load_text(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "filename,label\nimg/a 1.png,cat\nimg/é.jpg,dog\n",
        "a 1.png,cat\ne\u0301.JPG, dog \0\n",
        "\ufeffAnimal;Photo\r\n\r\ncat;img\\a 1.png\r\ndog;C:\\Users\\me\\img\\é.jpg\r\n",
        "id,breed\na 1,cat\né,dog\né,dog\n",
        'Pets\n,path,age,Class\n0,a 1.png,"1,5",cat\n1,é.jpg,2,dog\n',
    ],
)
def test_the_usual_ways_of_listing_files_give_the_same_data(tmp_path, text):
    loaded = load_text(fill(tmp_path, "img/a 1.png", "img/é.jpg"), text)
    assert classes_by_name(loaded) == {"img/a 1.png": "cat", "img/é.jpg": "dog"}
    assert not loaded.skipped
    assert data.load(tmp_path).names == loaded.names


def test_a_table_takes_files_of_one_name_from_its_own_split(tmp_path):
    fill(tmp_path, "train/1.png", "test/1.png", "test/2.png")
    for split, names in (("train", ["train/1.png"]), ("test", ["test/1.png", "test/2.png"])):
        assert load_text(tmp_path, "1.png,a\n2.png,a\n", f"{split}.csv").names == names
        assert load_quietly(tmp_path, split=split).names == names


def test_a_table_can_give_splits_masks_and_gaps(tmp_path):
    fill(tmp_path, *(f"{number}.png" for number in range(4)))
    rows = "0.png,1,train\n1.png,1.0,val\n2.png,1,test\n3.png,n/a,train\n4.png,1,train\n"
    loaded = load_text(tmp_path, "file,label,split\n" + rows)
    assert (loaded.names, classes_by_name(loaded.validation)) == (["0.png"], {"1.png": "1"})
    assert [name for name, _ in loaded.skipped] == ["3.png", "4.png"]
    save(tmp_path / "m.png", np.eye(4, 6, dtype=np.uint8) * 255)
    assert_array_equal(load_text(tmp_path, "mask,image\nm.png,0.png\n").labels, [np.eye(4, 6)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,age,kind\nb.png,1,cat\n", "any of the columns"),
        ("b.png\nx/a.png\n", "no column of labels"),
        ("a.png,cat\n", "may be 'x/a.png' or 'y/a.png'"),
        ("b.png,cat\nb.png,dog\n", "one row for each image"),
        ("b.png,cat\nx/a.png,Cat\n", "one spelling"),
        ('b.png,"cat\nx/a.png,dog\n', "a quote opens"),
        ("z.png,cat\n", "no such file"),
    ],
)
def test_an_unclear_list_of_files_is_explained(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load_text(fill(tmp_path, "x/a.png", "y/a.png", "b.png"), text)
