import gzip
import struct

import numpy as np
import pytest

from pyconv import data
from pyconv.data.readers.idx import read_idx

IMAGES = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
LABELS = np.array([3, 1, 0, 2], np.uint8)


def encode(array, type_code=0x08):
    header = struct.pack(f">HBB{array.ndim}I", 0, type_code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def write_part(folder, name="train-{}-idx{}-ubyte", count=4, pack=bytes):
    (folder / name.format("images", 3)).write_bytes(pack(encode(IMAGES[:count])))
    (folder / name.format("labels", 1)).write_bytes(pack(encode(LABELS[:count])))


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("train-{}-idx{}-ubyte", bytes),
        ("train-{}-idx{}-ubyte.gz", gzip.compress),
        ("train-{}-idx{}-ubyte.gz", bytes),
        ("train-{}.idx{}-ubyte", bytes),
        ("kmnist-train-{}-idx{}-ubyte.gz", gzip.compress),
    ],
)
def test_the_usual_ways_of_saving_give_the_same_data(tmp_path, name, pack):
    write_part(tmp_path, name, pack=pack)
    (tmp_path / ("._" + name.format("images", 3))).write_bytes(b"a resource fork")
    images, labels = data.load(tmp_path).arrays()
    np.testing.assert_array_equal(images, IMAGES[..., None], strict=True)
    np.testing.assert_array_equal(labels, LABELS)
    assert images.flags.writeable


def test_a_file_beside_its_gzipped_twin_loads_once(tmp_path):
    write_part(tmp_path)
    write_part(tmp_path, "train-{}-idx{}-ubyte.gz", pack=gzip.compress)
    assert len(data.load(tmp_path)) == 4


def test_the_test_part_loads_only_when_asked_for(tmp_path):
    write_part(tmp_path)
    write_part(tmp_path, "t10k-{}-idx{}-ubyte", count=2)
    assert data.load(tmp_path).validation is None
    assert len(data.load(tmp_path, split="test")) == 2
    write_part(tmp_path, "val-{}-idx{}-ubyte", count=3)
    assert len(data.load(tmp_path).validation) == 3


@pytest.mark.parametrize(
    ("code", "dtype"), [(0x09, "i1"), (0x0B, "i2"), (0x0C, "i4"), (0x0D, "f4"), (0x0E, "f8")]
)
def test_every_type_comes_in_native_byte_order(tmp_path, code, dtype):
    values = np.array([[-100, 0, 7]], dtype)
    (tmp_path / "a").write_bytes(encode(values, code))
    np.testing.assert_array_equal(read_idx(tmp_path / "a"), values, strict=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path, pack):
    whole = pack(encode(IMAGES))
    for size in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut' is not a whole IDX file"):
            read_idx(tmp_path / "cut")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Not found</html>", "IDX header"),
        (encode(IMAGES) + b"\0", "holds more"),
        (struct.pack(">HBB3I", 0, 8, 3, *[2**32 - 1] * 3), "bytes early"),
        (gzip.compress(encode(IMAGES))[:-8] + bytes(8), "CRC"),
    ],
    ids=["foreign", "too long", "huge header", "checksum"],
)
def test_a_damaged_file_is_explained(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_idx(tmp_path / "a")


def test_a_folder_that_is_incomplete_or_ambiguous_is_explained(tmp_path):
    with pytest.raises(ValueError, match=r"Expected .*a folder of IDX files"):
        data.load(tmp_path)
    write_part(tmp_path, "a-train-{}-idx{}-ubyte")
    with pytest.raises(ValueError, match="no images for split='test'"):
        data.load(tmp_path, split="test")
    (tmp_path / "a-train-labels-idx1-ubyte").unlink()
    with pytest.raises(ValueError, match="no labels"):
        data.load(tmp_path)
    write_part(tmp_path, "b-train-{}-idx{}-ubyte")
    with pytest.raises(ValueError, match="several data sets"):
        data.load(tmp_path)
