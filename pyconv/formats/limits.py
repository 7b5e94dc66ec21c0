"""How large a model in a file may be. Each limit is checked before the memory is spent."""

import errno
import math
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from ..core.layer import Tensor
from ..support.validation import format_shape

MAX_FILE_BYTES = 8 << 30  # VGG-16 with Adam's state takes 1.7 GB
MAX_DESCRIPTION_BYTES = 16 << 20
MAX_LAYERS = 4096  # ResNet-152 has about 520
MAX_SAMPLE_VALUES = 1 << 30  # in one tensor; VGG-16's largest has 3 million

MAX_ONNX_BYTES = 2_000_000_000  # under the 2 GiB of protobuf; external data counts apart
MAX_ONNX_NODES = 1 << 16  # Keras on PyTorch writes up to a hundred for a layer
MAX_ONNX_FIELDS = 1 << 20  # an array is one field; a node has about 20
# Weights can be shared or computed, so a graph may ask for more memory than its file takes.
ONNX_GROWTH, ONNX_SPARE_BYTES = 8, 256 << 20


def check_limit(what: str, amount: int, most: int) -> None:
    """Refuses an amount over its limit."""
    if amount > most:
        raise ValueError(f"{what} is {amount:,}, and the limit is {most:,}.")


def check_tensors(tensors: Iterable[Tensor]) -> None:
    """Refuses a tensor that is too large for even one sample."""
    for tensor in tensors:
        values = math.prod(side or 1 for side in tensor.dims)
        what = f"The number of values in {tensor.name} ({format_shape(tensor.dims)})"
        check_limit(what, values, MAX_SAMPLE_VALUES)


def checked_size(path: Path, most: int) -> int:
    """The size of an ordinary file of at most so many bytes."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is a device or a pipe; expected a file.")
    check_limit(f"The size of {path} in bytes", status.st_size, most)
    return status.st_size
