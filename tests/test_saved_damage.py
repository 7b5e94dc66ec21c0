"""A `.pyconv` file that is cut, changed or something else gives a model or a clear error."""

import pickle
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from saved import VERSION_1, parts, write_parts

import pyconv

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
CONTENT = VERSION_1.read_bytes()
ODD_VALUES = [None, True, -1, 0, 2, 2**31 - 1, 10**400, 0.5, np.nan, "", "input", "same", "Dense"]
ODD_VALUES += [[], [1], [None, None], [[]], ["input"] * 2, {}, {"type": "Adam", "settings": {}}]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "model.pyconv"


def places(value):
    """Each (container, key) in some JSON."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def error_from(path):
    """The message, or None if the file opens as a model that can be saved again."""
    try:
        model = pyconv.load_model(path)
    except ValueError as error:
        message = str(error)
    else:
        return model.save(path)
    assert str(path) in message
    return message


@seeded
@given(st.integers(0, len(CONTENT) - 1))
def test_a_cut_file_is_called_cut(path, size):
    path.write_bytes(CONTENT[:size])
    assert "cut short" in error_from(path)


@seeded
@given(st.integers(0, len(CONTENT) - 1), st.integers(1, 255))
def test_a_changed_byte_never_gives_other_weights(path, place, bits):
    path.write_bytes(CONTENT[:place] + bytes([CONTENT[place] ^ bits]) + CONTENT[place + 1 :])
    if error_from(path) is None:
        np.testing.assert_equal(parts(path)[1], parts(VERSION_1)[1])


@seeded
@given(st.integers(0, 10_000), st.sampled_from([*ODD_VALUES, ...]))
def test_a_changed_description(path, place, value):
    description, arrays = parts(VERSION_1)
    found = list(places(description))
    container, key = found[place % len(found)]
    if value is ...:
        del container[key]
    else:
        container[key] = value
    message = error_from(write_parts(path, description, arrays))
    assert message is None or "damaged or invalid" in message or "newer" in message


@pytest.mark.parametrize(
    "content",
    [
        b"hello",
        b"PK\x03\x04" + bytes(range(200)),
        b"\x89HDF\r\n\x1a\n" + bytes(100),
        pickle.dumps({"weights": list(range(100))}),
        safetensors.numpy.save({"w": np.ones(3)}, {"format": "pt"}),
        safetensors.numpy.save({"w": np.ones(3)}),
    ],
    ids=range(6),
)
def test_a_foreign_file_is_called_foreign(path, content):
    path.write_bytes(content)
    assert "is not a pyconv model" in error_from(path)


def test_a_newer_file_is_called_newer(path):
    write_parts(path, {"format_version": 2}, {"w": np.ones(3, np.float16)})
    assert "newer pyconv: its format version is 2" in error_from(path)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(FileNotFoundError):
        pyconv.load_model(tmp_path / "none.pyconv")
    with pytest.raises(IsADirectoryError):
        pyconv.load_model(tmp_path)


def one_layer(kind, **settings):
    return {"name": "x", "type": kind, "inputs": ["input"], "trainable": True, "settings": settings}


@pytest.mark.parametrize(
    ("shape", "records", "message"),
    [
        ([3], [one_layer("Dense", units=10**9)], "'weights/x/kernel' is missing"),
        ([9, 9, 3], [one_layer("Conv2D", filters=9, kernel_size=9999, padding="same")], "weights"),
        ([10**9], [one_layer("BatchNormalization")], "'weights/x/gamma' is missing"),
        ([10**9], [one_layer("Normalization")], "'weights/x/mean' is missing"),
        ([3], [one_layer("Dense", units=10**9) | {"name": "dense"}], "expected float32"),
        ([9, 9, 3], [one_layer("UpSampling2D", size=30000)], "number of values in x"),
        ([3], [one_layer("ReLU")] * 4097, "number of layers is 4,097"),
        ([3], [one_layer("os.system")], "type of layer x is 'os.system'"),
        ([3], [one_layer("ReLU", ceiling=6)], "ReLU has no setting 'ceiling'"),
    ],
    ids=range(9),
)
def test_a_small_file_cannot_ask_for_much(path, shape, records, message):
    description, arrays = parts(VERSION_1)
    description["graph"] |= {"input_shape": shape, "layers": records}
    write_parts(path, description, arrays)
    tracemalloc.start()
    try:
        assert message in error_from(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("a.pyconv", 2**33 + 1, "size of"),
        ("a.pyconv", 2**26, "description"),
        ("a.onnx", 2**31, "size"),
    ],
)
def test_an_oversized_file_is_refused_unread(tmp_path, name, size, message):
    with (path := tmp_path / name).open("wb") as stream:
        stream.write((2**25).to_bytes(8, "little") + b"{")
        stream.truncate(size)
    with pytest.raises(ValueError, match=f"{message}.*the limit is"):
        pyconv.load_model(path)
    path.unlink()
