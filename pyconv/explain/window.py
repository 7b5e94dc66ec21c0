"""The arithmetic behind one value of a layer's output."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import layers
from ..core.lowering import LoneNodes
from ..core.network import Network
from ..engine.steps.base import TapOperation
from ..engine.storage import Floats
from .activations import activations
from .places import indices, layer_name
from .taps import rule_of

Indices = NDArray[np.intp]


def as_maps(values: NDArray[Any]) -> NDArray[Any]:
    """Values as (height, width, channels): a vector is one pixel with many channels."""
    return values.reshape((1,) * (3 - values.ndim) + values.shape)


@dataclass(frozen=True)
class Window:
    """One output value and the terms that made it.

    `patch`, `kernel` and `products` are (len(rows), len(columns), len(channels)). `total` and
    `result` are the engine's own numbers, and `channel_sums.sum() + bias` is `total` to rounding.
    Pools and copies are sums too: a maximum weighs its winner 1 and the rest 0.
    """

    operation: TapOperation
    rows: Indices  # of the input, one for each row of the kernel
    columns: Indices
    channels: Indices
    inside: NDArray[np.bool_]  # False on padding, and where a transposed kernel lays nothing
    patch: Floats
    kernel: Floats
    products: Floats
    channel_sums: Floats
    bias: float
    total: float  # before the activation
    activation: str
    result: float
    winner: tuple[int, int] | None  # a maximum's place in the patch
    softmax: tuple[float, float] | None  # exp(total - largest total), and its sum over channels


class Scan:
    """Every window of one layer on one image; `at` then costs no pass through the network.

    `after` and `before` are the model's `activations` of the image, after and before each
    activation function. A scan keeps its own copy of the layer's weights.

    `x` is the layer's input (several inputs lie side by side, as channels) and `y` its output,
    both (height, width, channels). `geometry` is None unless the layer slides a window.
    """

    def __init__(
        self, model: Network, layer: str, after: Mapping[str, Floats], before: Mapping[str, Floats]
    ) -> None:
        nodes = {node.name: node for node in model.nodes[1:]}
        node = nodes[layer_name(layer, nodes)]
        inputs = [as_maps(after[source.name]) for source in node.inputs]
        self.layer = layer
        self.x, self.y = inputs[0], as_maps(after[layer])
        if len(inputs) > 1:  # a Concatenate may crop, and a Multiply broadcast
            height, width, _ = self.y.shape
            fitted = (
                np.broadcast_to(x[:height, :width], (height, width, x.shape[2])) for x in inputs
            )
            self.x = np.concatenate(list(fitted), axis=-1)
        sliding = node.layer if isinstance(node.layer, layers.Sliding) else None
        self.transposed = bool(sliding and sliding.transposed)
        self.geometry = sliding.geometry(self.x.shape) if sliding else None
        lowered = LoneNodes({name: values.shape for name, values in after.items()})[node]
        self.activation = lowered.activation_name
        self._totals = as_maps(before[layer])
        with model.lock:
            self._rule = rule_of(lowered, lambda step: as_maps(after[step.names[0]]))

    @classmethod
    def of(cls, model: Network, image: ArrayLike, layer: str) -> Scan:
        """Run `image` through the model and scan the named layer."""
        before = activations(model, image, before_activation=True)
        return cls(model, layer, activations(model, image), before)

    def at(self, row: int = 0, column: int = 0, channel: int = 0) -> Window:
        """The window that makes `y[row, column, channel]`."""
        place = indices(row=row, column=column, channel=channel)
        if not all(0 <= index < side for index, side in zip(place, self.y.shape, strict=True)):
            raise ValueError(
                f"Row, column and channel {place} are outside {self.layer}, whose output is "
                f"{'×'.join(map(str, self.y.shape))}. They count from 0."
            )
        taps = self._rule(row, column, channel)
        rows, columns, channels = map(np.asarray, (taps.rows, taps.columns, taps.channels))
        height, width, _ = self.x.shape
        inside = np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width))
        patch = self.x[np.ix_(rows % height, columns % width, channels)]
        patch[~inside] = 0
        kernel = np.empty_like(patch)
        kernel[...] = taps.weights
        winner = None
        if taps.operation == "average":
            kernel[..., 0] = inside / max(inside.sum(), 1)
        elif taps.operation == "max" and inside.any():
            i, j = np.argwhere(inside)[patch[inside].argmax()]
            winner = (int(i), int(j))
            kernel[...] = 0
            kernel[winner] = 1
        with np.errstate(all="ignore"):  # a diverged model's overflow is there to be seen
            products = np.where(kernel == 0, np.float32(0), patch * kernel)
            channel_sums = products.sum(axis=(0, 1))
            softmax = None
            if self.activation == "softmax":
                exponentials = np.exp(self._totals[row, column] - self._totals[row, column].max())
                softmax = (float(exponentials[channel]), float(exponentials.sum()))
        return Window(
            taps.operation,
            rows,
            columns,
            channels,
            inside,
            patch,
            kernel,
            products,
            channel_sums,
            taps.bias,
            float(self._totals[place]),
            self.activation,
            float(self.y[place]),
            winner,
            softmax,
        )

    @cached_property
    def reads(self) -> NDArray[np.int64]:
        """How often each input pixel is read for one output map: the border least, some never."""
        rows, columns, _ = self.y.shape
        down = [self._rule(row, 0, 0).rows for row in range(rows)]
        across = [self._rule(0, column, 0).columns for column in range(columns)]
        return np.outer(_counts(down, self.x.shape[0]), _counts(across, self.x.shape[1]))


def window(
    model: Network, image: ArrayLike, layer: str, row: int = 0, column: int = 0, channel: int = 0
) -> Window:
    """The patch, products, per-channel sums, bias and result behind one value of a layer.

    For a layer whose output is a vector, `channel` is the unit. `Scan` gives many windows faster.

    >>> w = window(model, image, "conv2d", row=4, column=7, channel=2)
    >>> w.channel_sums.sum() + w.bias  # w.total, to rounding
    """
    return Scan.of(model, image, layer).at(row, column, channel)


def _counts(positions: list[ArrayLike], side: int) -> Indices:
    read = np.concatenate([np.asarray(each) for each in positions])
    return np.bincount(read[(read >= 0) & (read < side)], minlength=side)
