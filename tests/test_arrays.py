"""Arrays in any layout and type give what a clean copy gives, and are left as they were."""

import tracemalloc

import numpy as np
import pytest
from compare import assert_same_arrays, chain
from networks import classifier
from numpy.testing import assert_array_equal

from pyconv import layers, ops


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "reversed": np.flip,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "Fortran order": np.asfortranarray,
    "broadcast": lambda array: np.broadcast_to(array[:1], array.shape),
    "read-only": read_only,
    "unaligned": unaligned,
    "lists": np.ndarray.tolist,
    **{
        dtype: lambda array, dtype=dtype: array.astype(dtype)
        for dtype in [
            ">f4",
            ">u2",
            "float64",
            "float16",
            "bool",
            "uint8",
            "uint16",
            "int8",
            "int64",
        ]
    },
}


def results(x, y, weights):
    model = classifier()
    model.set_weights(weights)
    found = [model(x), ops.conv2d(x, weights[0]), ops.max_pool2d(x, 2), model.train_on_batch(x, y)]
    model.fit(x, y, batch_size=4, validation_data=(x, y), verbose=0)
    return [*found, *model.evaluate(x, y, verbose=0), *model.get_weights()]


@pytest.mark.parametrize("form", FORMS)
def test_form(form):
    rng = np.random.default_rng(0)
    shapes = [(6, 8, 8, 1), (6,), *(weight.shape for weight in classifier().get_weights())]
    odd = [FORMS[form](rng.integers(3, size=shape).astype(np.float32)) for shape in shapes]
    clean = [np.array(array, np.float32, order="C") for array in odd]
    expected = results(clean[0], clean[1].astype(int), clean[2:])
    assert_same_arrays(results(odd[0], odd[1], odd[2:]), expected)
    for array, copy in zip(odd, clean, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_fit_does_not_copy_the_images(dtype):
    count = 40_000 // np.dtype(dtype).itemsize
    x, y = np.ones((count, 32, 32, 1), dtype), np.arange(count) % 2
    model = chain(x.shape[1:], layers.Normalization(), layers.Flatten(), layers.Dense(2))
    tracemalloc.start()
    try:
        model.fit(x, y, validation_split=0.2, verbose=0)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 2
