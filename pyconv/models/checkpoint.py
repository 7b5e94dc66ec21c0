"""Reads PyTorch's weights from a safetensors file into layers, a few megabytes at a time."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ..engine.storage import Floats
from ..layers import DepthwiseConv2D, Layer

_TORCH_NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "bias": "bias",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}
_FLOAT_TYPES = ("F16", "F32", "F64")
_BLOCK_FLOATS = 1 << 21


def _pooled_from(length: int, pooled: int) -> Floats:
    """PyTorch's adaptive average pool, as a matrix of (length, pooled)."""
    matrix = np.zeros((length, pooled), np.float32)
    for index in range(pooled):
        first, end = index * length // pooled, math.ceil((index + 1) * length / pooled)
        matrix[first:end, index] = 1 / (end - first)
    return matrix


class Checkpoint:
    """A file of PyTorch's weights. `expected` says, in errors, what it ought to hold."""

    def __init__(self, path: Path, expected: str) -> None:
        self._path, self._expected = path, expected
        try:
            with self._open() as file:
                names = file.keys()
                slices = {name: file.get_slice(name) for name in names}
                self._shapes = {name: tuple(part.get_shape()) for name, part in slices.items()}
                self._types = {name: part.get_dtype() for name, part in slices.items()}
        except SafetensorError as error:
            raise self._refusal(f"is cut short, or is no safetensors file ({error})") from error
        modules = (part for name in self._shapes for part in (name, name.rpartition(".")[0]))
        self._dotted = {module.replace(".", "_"): module for module in modules}

    def fill(self, layer: Layer, module: str, window: tuple[int, int] | None = None) -> None:
        """Gives a connected layer the weights of PyTorch's `module`, whose dots may be written _.

        For a dense layer, `window` says that the file holds it as a convolution of that size. It
        may follow a Flatten of smaller maps: it then acts as if they had been stretched to fit.
        """
        module = module if "." in module else self._dotted.get(module, module.replace("_", "."))
        for weight in layer.weights:
            name = f"{module}.{_TORCH_NAMES[weight.name]}"
            with weight.editing() as stored:
                by_channel = isinstance(layer, DepthwiseConv2D) and stored.ndim == 4
                values = stored.swapaxes(2, 3) if by_channel else stored
                if module in self._shapes:  # a bare parameter, such as a layer's scale
                    name, values = module, stored.ravel()
                if values.ndim == 2 and window:
                    self._fill_flattened(name, values, layer, window)
                else:
                    *taps, outputs = values.shape
                    self._read(name, (outputs, *taps[-1:], *taps[:-1]), values)
        try:
            layer.set_weights([weight.value for weight in layer.weights])
        except ValueError as error:
            raise self._refusal(f"is damaged at {module} ({error})") from error

    def _fill_flattened(
        self, name: str, kernel: Floats, layer: Layer, window: tuple[int, int]
    ) -> None:
        (flat,) = layer.output.inputs
        maps = flat.inputs[0].dims if window != (1, 1) else (1, 1, *flat.dims)
        height, width, channels = (side or 0 for side in maps)
        rows, columns = _pooled_from(height, window[0]), _pooled_from(width, window[1])

        def shrink(block: NDArray[Any]) -> NDArray[Any]:
            return block if (height, width) == window else np.asarray(rows @ block @ columns.T)

        shape = (kernel.shape[1], channels, *window)
        self._read(name, shape, kernel.reshape(height, width, channels, -1), shrink)

    def _read(
        self,
        name: str,
        shape: tuple[int, ...],
        target: Floats,
        convert: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray,
    ) -> None:
        """Copies (outputs, inputs, rows, columns) to (rows, columns, inputs, outputs)."""
        if name not in self._shapes:
            raise self._refusal(f"has no tensor {name}")
        if self._shapes[name] != shape:
            raise self._refusal(f"holds {name} with shape {self._shapes[name]}, and not {shape}")
        if self._types[name] not in _FLOAT_TYPES:
            raise self._refusal(f"holds {name} as {self._types[name]}, and not as F32 or F16")
        axes = (2, 3, 1, 0) if len(shape) == 4 else None
        step = max(1, _BLOCK_FLOATS // math.prod(shape[1:]))
        for first in range(0, shape[0], step):
            outputs = slice(first, min(first + step, shape[0]))
            # The file is mapped, and what was read of it stays resident until it is closed.
            with self._open() as file:
                block = file.get_slice(name)[outputs]
            target[..., outputs] = convert(block).transpose(axes)

    def _open(self) -> Any:
        return safe_open(self._path, framework="numpy")

    def _refusal(self, fault: str) -> ValueError:
        return ValueError(f"{self._path} {fault}. Expected {self._expected}.")
