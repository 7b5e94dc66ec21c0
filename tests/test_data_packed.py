"""Zip and tar files of a data set."""

import gzip
import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
from data_sets import Folder, parts
from image_files import noise

from pyconv import data


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYCONV_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def things(tmp_path):
    folder = Folder(tmp_path / "source")
    for name in ("cup", "Löffel"):
        for i in range(3):
            folder.photo(f"things/{name}/{i}.png", name)
    return folder


def pack(folder, form):
    return folder.root.parent / shutil.make_archive(folder.root.parent / "a", form, folder.root)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_loads_as_its_folder(things, form):
    assert parts(pack(things, form)) == things.wanted


def test_it_is_unpacked_once_and_again_when_it_changes(things, cache, monkeypatch):
    path = pack(things, "zip")
    data.load(path)
    with monkeypatch.context() as patch:
        patch.delattr(zipfile.ZipFile, "open")
        assert len(data.load(path)) == 6
    things.photo("things/cup/new.png", "cup")
    assert parts(pack(things, "zip")) == things.wanted
    assert len(files_in(cache)) == 7


def test_arrays_load_from_an_archive(tmp_path):
    (folder := Folder(tmp_path / "source")).root.mkdir()
    np.savez(folder.root / "a.npz", x=noise(2, 4, 4), y=[0, 1])
    np.testing.assert_array_equal(data.load(pack(folder, "zip")).images[..., 0], noise(2, 4, 4))


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
def test_a_cut_archive_gives_nothing(things, cache, form):
    path = pack(things, form)
    path.write_bytes(path.read_bytes()[:6144])
    with pytest.raises(ValueError, match="cannot be unpacked"):
        data.load(path)
    assert not files_in(cache)


@pytest.mark.parametrize("form", ["zip", "tar"])
@pytest.mark.parametrize("name", ["../../../../out.png", "{}/out.png", "a\\..\\..\\out.png"])
def test_nothing_is_written_outside_the_cache(tmp_path, form, name):
    name, path = name.format(tmp_path), tmp_path / f"a.{form}"
    if form == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, b"")
    else:
        with tarfile.open(path, "w") as archive:
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(ValueError, match="outside its folder"):
        data.load(path)
    assert files_in(tmp_path) == [path]


def test_a_link_is_refused(things):
    (things.root / "things/link").symlink_to(things.root.parent)
    with pytest.raises(ValueError, match="is a link"):
        data.load(pack(things, "tar"))


def test_a_small_archive_of_huge_files_is_refused_from_its_header(tmp_path, cache):
    member = tarfile.TarInfo("a/1.png")
    member.size = 2**31
    (path := tmp_path / "a.tar.gz").write_bytes(gzip.compress(member.tobuf() + bytes(2**20)))
    with pytest.raises(ValueError, match="more than the limit of 1,073,741,824 bytes"):
        data.load(path)
    assert not files_in(cache)


def test_a_zip_past_the_limit_is_refused_before_any_file_is_read(things, monkeypatch):
    path = pack(things, "zip")
    monkeypatch.setattr("pyconv.data.readers.archives.MAX_UNPACKED_BYTES", 5000)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("A file was read."))
    with pytest.raises(ValueError, match="more than the limit"):
        data.load(path)


def test_another_kind_of_archive_is_named(tmp_path):
    (tmp_path / "a.7z").touch()
    with pytest.raises(ValueError, match=r"does not read \.7z files"):
        data.load(tmp_path / "a.7z")
