import shutil

import numpy as np
import pytest
from image_files import classes_by_name, fill, load_quietly, noise, save
from numpy.testing import assert_array_equal

from pyconv import data


def test_junk_is_no_class_and_no_sample(tmp_path):
    fill(tmp_path, "a/1.png", "b/1.png", ".ipynb_checkpoints/1.png", "__MACOSX/a/1.png")
    fill(tmp_path, "a/.ipynb_checkpoints/1.png")
    for name in (".DS_Store", "a/._a.jpg", "a/Thumbs.db", "a/notes.txt"):
        (tmp_path / name).write_bytes(b"junk")
    assert classes_by_name(data.load(tmp_path)) == {"a/1.png": "a", "b/1.png": "b"}


def test_each_file_loads_once(tmp_path):
    names = ["x/a.JPG", "x/b.jpeg", "x/c.Png", "x/d.tif", "x/e.webp", "é z/deep/er/ü 1.png"]
    fill(tmp_path, *names)
    (tmp_path / "x/loop").symlink_to(tmp_path)
    (tmp_path / "é z/again").symlink_to(tmp_path / "é z/deep")
    loaded = data.load(tmp_path)
    assert (len(loaded), loaded.class_names) == (6, ["x", "é z"])
    for name, image in zip(loaded.names, loaded.images, strict=True):
        assert_array_equal(image, loaded.recipe.read(tmp_path / name))
    assert len(data.image_files(tmp_path)) == 6


def test_damaged_files_are_skipped_and_named(tmp_path):
    fill(tmp_path, "a/1.png", "b/1.png", "loose.png")
    cut = save(tmp_path / "a/cut.jpg", noise(64, 64, 3))
    cut.write_bytes(cut.read_bytes()[: int(0.6 * cut.stat().st_size)])
    (tmp_path / "a/empty.png").touch()
    (tmp_path / "b/scan.dcm").touch()
    (tmp_path / "b/gone.png").symlink_to(tmp_path / "nowhere")
    with pytest.warns(UserWarning, match=r"'a/cut\.jpg': image file is truncated"):
        loaded = data.load(tmp_path)
    assert classes_by_name(loaded) == {"a/1.png": "a", "b/1.png": "b"}
    skipped = {"loose.png", "a/cut.jpg", "a/empty.png", "b/scan.dcm", "b/gone.png"}
    assert set(dict(loaded.skipped)) == skipped


@pytest.mark.parametrize("name", ["val", "valid", "Validation"])
def test_split_folders_are_not_classes_and_never_merge(tmp_path, name):
    fill(tmp_path, *(f"train/{number}/1.png" for number in range(12)))
    fill(tmp_path, f"{name}/10/1.png", "test/2/1.png", "test/11/1.png")
    loaded = data.load(tmp_path)
    assert loaded.class_names == [str(number) for number in range(12)]
    assert loaded.labels.tolist() == list(range(12))
    assert loaded.validation.labels.tolist() == [10]
    assert data.load(tmp_path, split="test").labels.tolist() == [2, 11]
    assert data.survey(tmp_path) == (12, loaded.class_names, (4, 6), True, False)
    fill(tmp_path, f"{name}/dog/1.png")
    with pytest.raises(ValueError, match="has the class 'dog'"):
        data.load(tmp_path)


def test_train_can_be_a_class_and_an_archive_can_add_a_folder(tmp_path):
    fill(tmp_path, "vehicles/train/1.png", "vehicles/car/1.png")
    assert data.load(tmp_path).class_names == ["car", "train"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.png", "b/1.png", "test/1.png"], "named like a split"),
        (["train/a/1.png", "val/a/1.png", "valid/a/1.png"], "two validation parts"),
        (["test/a/1.png", "test/b/1.png"], "no train part"),
        (["1.png", "2.png"], "sub-folder of images for each class"),
    ],
)
def test_an_unclear_layout_is_explained(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        data.load(fill(tmp_path, *names))


def test_a_missing_part_has_an_error_of_its_own(tmp_path):
    np.savez(tmp_path / "a.npz", x=noise(2, 4, 4), y=[0, 1])
    for source in (fill(tmp_path, "a/1.png", "b/1.png"), tmp_path / "a.npz", "digits"):
        with pytest.raises(data.MissingPartError, match="no test part"):
            data.load(source, split="test")


def test_mixed_sizes_need_a_size(tmp_path):
    save(fill(tmp_path, "a/1.png") / "b/1.png", noise(9, 5))
    with pytest.raises(data.MixedSizesError, match=r"4×6, and 'b/1\.png' is 9×5.*image_size"):
        data.load(tmp_path)
    assert not data.survey(tmp_path).uniform
    assert data.load(tmp_path, image_size=(3, 2), channels=1).image_shape == (3, 2, 1)


@pytest.fixture(params=["memory", "disk"])
def storage(request, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PYCONV_CACHE", str(tmp_path_factory.mktemp("cache")))
    if request.param == "disk":
        monkeypatch.setattr("pyconv.data.cache.MAX_BYTES_IN_MEMORY", 100)


@pytest.mark.usefixtures("storage")
def test_a_set_has_one_scale_and_later_files_get_it(tmp_path):
    save(tmp_path / "train/a/1.png", np.full((8, 8), 255, np.uint8))
    save(tmp_path / "train/b/1.png", noise(8, 8, 3))
    save(tmp_path / "val/a/1.png", np.full((8, 8), 300, np.uint16))
    loaded = data.load(tmp_path, image_size=4)
    assert loaded.recipe == data.Recipe(size=(4, 4), channels=3, depth="uint16")
    assert (loaded.images[0] == 65535).all()
    assert (loaded.validation.images == 300).all()
    assert_array_equal(loaded.images[1], loaded.recipe.read(tmp_path / "train/b/1.png"))
    assert_array_equal(data.load(tmp_path / "train", recipe=loaded.recipe).images, loaded.images)


def test_floats_and_integers_do_not_share_a_set(tmp_path):
    save(fill(tmp_path, "a/1.png") / "b/1.tif", np.zeros((4, 6), np.float32))
    with pytest.raises(ValueError, match="share no scale"):
        data.load(tmp_path)


def test_threads_keep_the_order_and_progress_can_cancel(tmp_path):
    images = noise(30, 48, 48, 3)
    for number, image in enumerate(images):
        save(tmp_path / f"{number // 15}/{number}.png", image)
    reports = []
    loaded = data.load(tmp_path, progress=lambda *counts: reports.append(counts))
    assert_array_equal(loaded.images, images)
    assert reports == [(done, 30) for done in range(31)]
    with pytest.raises(ZeroDivisionError):
        data.load(tmp_path, progress=lambda done, _: 1 / (done - 5))


def test_a_large_set_is_decoded_once_and_again_when_a_file_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("PYCONV_CACHE", str(cache := tmp_path / "cache"))
    folder = fill(tmp_path / "set", "a/1.png", "a/2.png", "b/1.png")
    (folder / "b/empty.png").touch()
    expected = load_quietly(folder)
    assert not cache.exists()
    monkeypatch.setattr("pyconv.data.cache.MAX_BYTES_IN_MEMORY", 100)
    with pytest.raises(ZeroDivisionError):
        data.load(folder, progress=lambda done, _: 1 / (done - 2))
    assert not [path for path in cache.rglob("*") if path.is_file()]

    load_quietly(folder)
    with monkeypatch.context() as patch:
        patch.delattr(data.Recipe, "decode")
        again = load_quietly(folder)
    assert not again.images.flags.writeable
    assert_array_equal(again.images, expected.images)
    assert_array_equal(again.keys(), expected.keys())
    assert (again.skipped, again.recipe) == (expected.skipped, expected.recipe)

    save(folder / "a/1.png", np.zeros((4, 6, 3), np.uint8))
    assert not load_quietly(folder).images[0].any()
    (index,) = cache.rglob("index.json")
    for file in set(index.parent.iterdir()) - {index}:
        file.write_bytes(b"cut")
    assert_array_equal(load_quietly(folder).images[1:], expected.images[1:])


@pytest.mark.usefixtures("storage")
def test_arrays_follow_a_recipe_too(tmp_path):
    np.savez(tmp_path / "a.npz", x=(images := noise(3, 8, 8)), y=[0, 1, 0])
    loaded = data.load(tmp_path / "a.npz", image_size=6, channels=3)
    assert_array_equal(loaded.images, [loaded.recipe.prepare(image) for image in images])
    assert loaded.image_shape == (6, 6, 3)


def test_a_split_stays_fair_after_files_are_added_renamed_and_copied(tmp_path):
    names = [f"{label}/{number}.png" for label in "ab" for number in range(30)]
    fill(tmp_path, *names)
    for name in names[20:30] + names[50:]:
        (tmp_path / name).rename(tmp_path / f"{name}.txt")
    trained = data.load(tmp_path).split(0.2)[0].keys()
    for number, path in enumerate(sorted(tmp_path.rglob("*.png*"))):
        path.rename(path.with_name(f"{number}-renamed.png"))
    for path in sorted(tmp_path.rglob("*.png"))[::3]:
        shutil.copy(path, path.with_name(f"0 copy of {path.name}"))
    grown = data.load(tmp_path, image_size=3)
    rest, held_out = grown.split(0.2, trained=trained)
    assert len(set(held_out.keys())) == 12
    assert set(held_out.labels[held_out.rows]) == {0, 1}
    assert not set(held_out.keys()) & {*trained, *rest.keys()}
    assert_array_equal(grown.split(0.2, trained=rest.keys())[1].rows, held_out.rows)
    assert not set.intersection(*(set(part.keys()) for part in grown.split(0.5)))
