"""A number for each sample that follows from its content, and not from its place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .options import current_options
from .program import Program, Workspace
from .tasks import Buffer, Task

_BLOCK_BYTES = 1 << 26  # at a time, which bounds the copy of an array that is not contiguous


def content_keys(images: NDArray[Any]) -> NDArray[np.uint64]:
    """Hashes each sample's bytes. Two samples that collide only count as copies."""
    keys = np.zeros(len(images), np.uint64)
    if not images.size:
        return keys
    size, workspace = images[0].nbytes, Workspace()
    step = max(1, _BLOCK_BYTES // size)
    for start in range(0, len(images), step):
        block = np.ascontiguousarray(images[start : start + step])
        hashes = Buffer(2, kept=True)
        task = Task("fingerprint", {"hashes": hashes, "bytes": size}, block.nbytes / 8, rows=1)
        program = Program([[task]], len(block), current_options(), (size, 0))
        program.run(workspace, block.reshape(-1).view(np.uint8))
        keys[start : start + step] = program.read(workspace, hashes).view(np.uint64)
    return keys
