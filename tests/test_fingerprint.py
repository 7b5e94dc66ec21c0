"""The keys that tell which samples a model has trained on. Saved models rely on their values."""

import numpy as np
import pytest
from compare import INSTRUCTION_SETS, running_on

import pyconv
from pyconv.engine.fingerprint import content_keys


def key_of(sample):
    raw = sample.tobytes()
    raw += bytes(8 - len(raw) % 8)
    total = 0
    for place, (low, high) in enumerate(np.frombuffer(raw, "<u4").reshape(-1, 2).tolist()):
        key = (place + 1) * 0x9E3779B1 % 2**32
        key = (key ^ key >> 15) * 0x85EBCA6B % 2**32
        total += (low + (key ^ key >> 13)) % 2**32 * ((high + key) % 2**32)
    return total % 2**64


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("width", [1, 8, 37, 260])
def test_keys_follow_their_definition(instruction_set, dtype, width):
    samples = np.random.default_rng(0).integers(0, 256, (9, width)).astype(dtype)[::-1]
    with running_on(instruction_set, threads=2):
        assert content_keys(samples).tolist() == [key_of(sample) for sample in samples]


def test_different_images_have_different_keys():
    images, _ = pyconv.data.load("digits").arrays()
    for variant in (images, images > 127):
        distinct = len(np.unique(variant.reshape(len(variant), -1), axis=0))
        assert len(set(content_keys(variant).tolist())) == distinct
