import os
import pickle
import struct
import tarfile

import numpy as np
import pytest
from image_files import noise
from numpy.testing import assert_array_equal

from pyconv import data

IMAGES, LABELS = noise(4, 32, 32, 3), [3, 0, 1, 3]
ROWS = IMAGES.transpose(0, 3, 1, 2).reshape(4, -1)
NAMES = ["airplane", "automobile", "bird", "cat"]


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("keys", [("x_{}", "y_{}"), ("{}_images", "{}_labels")])
def test_keras_and_medmnist_archives(tmp_path, keys):
    arrays = {}
    for split, count in (("train", 4), ("val", 3), ("test", 2)):
        arrays[keys[0].format(split)] = IMAGES[:count]
        arrays[keys[1].format(split)] = np.c_[LABELS][:count]
    np.savez_compressed(path := tmp_path / "a.npz", **arrays)
    loaded = data.load(path)
    assert_array_equal(loaded.images, IMAGES, strict=True)
    assert (loaded.labels.tolist(), len(loaded.validation)) == (LABELS, 3)
    assert len(data.load(path, split="test")) == 2


def test_an_archive_may_be_channels_first_and_hold_words_or_masks(tmp_path):
    np.savez(path := tmp_path / "a.npz", IMAGES.transpose(0, 3, 1, 2), ["b", "a10", "a2", "b"])
    loaded = data.load(path)
    assert_array_equal(loaded.images, IMAGES)
    assert (loaded.class_names, loaded.labels.tolist()) == (["a2", "a10", "b"], [2, 1, 0, 2])
    np.savez(path, images=IMAGES, masks=(IMAGES[..., :1] > 127) * 255)
    loaded = data.load(path)
    assert loaded.recipe.mask_values == (0, 255)
    assert_array_equal(loaded.labels, IMAGES[..., 0] > 127)
    np.savez(path, pictures=IMAGES)
    with pytest.raises(ValueError, match=r"has the arrays \['pictures'\]; expected x_train"):
        data.load(path)


def as_python_2(batch):
    """The instructions that Python 2 wrote for the real files, whose strings are bytes."""

    def string(value):
        return b"T" + struct.pack("<I", len(value)) + value

    rows = batch[b"data"]
    return b"".join(
        [
            b"\x80\x02}q\x01(U\x06labelsq\x02]q\x03(",
            *(b"K" + bytes([label]) for label in batch[b"labels"]),
            b"eU\x04dataq\x04cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b",
            b"\x87R(K\x01K" + bytes([len(rows)]) + b"M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01",
            b"\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89",
            string(rows.tobytes()),
            b"tbu.",
        ]
    )


def write_cifar(root, dump=pickle.dumps, order="C", **extra):
    (folder := root / "cifar-10-batches-py").mkdir()
    for name, rows in (("data_batch_1", [0, 1]), ("data_batch_2", [2, 3]), ("test_batch", [2, 0])):
        pixels = np.array(ROWS[rows], order=order)
        batch = {b"labels": [LABELS[row] for row in rows], b"data": pixels, **extra}
        (folder / name).write_bytes(dump(batch))
    meta = {"num_cases_per_batch": 2, "label_names": NAMES, "num_vis": 3072}
    (folder / "batches.meta").write_bytes(pickle.dumps(meta, 2))
    return folder


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("protocol", ["python 2", 2, 3, 4, 5])
def test_cifar_loads_as_keras_and_torchvision_cache_it(tmp_path, protocol, order):
    dump = as_python_2 if protocol == "python 2" else lambda batch: pickle.dumps(batch, protocol)
    folder = write_cifar(tmp_path, dump, order)
    with tarfile.open(packed := tmp_path / "cifar-10-python.tar.gz", "w:gz") as archive:
        archive.add(folder, folder.name)
    for path in (tmp_path, folder, packed):
        loaded = data.load(path)
        assert_array_equal(loaded.images, IMAGES, strict=True)
        assert (loaded.labels.tolist(), loaded.class_names) == (LABELS, NAMES)
        assert_array_equal(data.load(path, split="test").images, IMAGES[[2, 0]])


def test_binary_cifar_and_cifar_100(tmp_path):
    (tmp_path / "data_batch_1.bin").write_bytes(np.c_[np.uint8(LABELS), ROWS].tobytes())
    (folder := tmp_path / "100").mkdir()
    batch = {"coarse_labels": [0] * 4, "fine_labels": LABELS, "data": ROWS}
    (folder / "train").write_bytes(pickle.dumps(batch))
    meta = {"fine_label_names": NAMES, "coarse_label_names": ["things"]}
    (folder / "meta").write_bytes(pickle.dumps(meta))
    for loaded in (data.load(tmp_path), data.load(folder)):
        assert_array_equal(loaded.images, IMAGES)
        assert loaded.labels.tolist() == LABELS
    assert loaded.class_names == NAMES


def test_nothing_in_a_file_is_executed(tmp_path):
    payload = MakesAFolder(tmp_path / "ran")
    assert len(data.load(write_cifar(tmp_path, payload=payload))) == 4
    np.savez(tmp_path / "a.npz", x=np.array([payload]), y=[0])
    with pytest.raises(ValueError, match="plain arrays"):
        data.load(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()
