"""A number for each sample that follows from its content, and not from its place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_WORDS = 1 << 16  # of one sample at a time
_BLOCK_WORDS = 1 << 18


def content_keys(images: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash each sample as the sum of its 32-bit words, each times a fixed 64-bit factor.

    It is fast enough to run before every fit. Two samples that collide only count as copies.
    """
    keys = np.zeros(len(images), np.uint64)
    if not images.size:
        return keys
    step = max(1, 4 * _BLOCK_WORDS // images[0].nbytes)
    factors = np.random.PCG64(0).random_raw(min(_WORDS, images[0].nbytes // 4 + 1)) | np.uint64(1)
    for start in range(0, len(images), step):
        block = np.ascontiguousarray(images[start : start + step])
        raw = block.reshape(len(block), -1).view(np.uint8)
        if raw.shape[1] % 4:
            raw = np.pad(raw, ((0, 0), (0, -raw.shape[1] % 4)))
        words, sums = raw.view("<u4"), keys[start : start + step]
        for column in range(0, words.shape[1], _WORDS):
            some = words[:, column : column + _WORDS]
            sums *= factors[0]
            sums += np.einsum("ij,j->i", some, factors[: some.shape[1]], dtype=np.uint64)
    return keys
