"""A network, its weights and its batches, described once for every engine.

Layers are written as words:

| Word | Layer |
|---|---|
| `c32` | A 3×3 convolution of 32 filters, with ReLU and no padding |
| `c32k5/2sbt` | The same at 5×5 and stride 2, with same padding, BatchNorm (so no bias) and tanh |
| `c32k3x5g8` | The same at 3×5, in 8 groups. With as many groups as channels, it is depthwise |
| `d10`, `d10t` | Dense, with ReLU or tanh; it flattens its input |
| `P`, `A`, `G` | 2×2 max pooling, 2×2 average pooling, global average pooling |
| `u32` | A 2×2 transposed convolution at stride 2, with no activation |
| `[`, `]` | Keep the tensor; concatenate the last one kept |

The last layer gives logits: for a sigmoid if it has one output, and else for a softmax.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Dims = tuple[int, ...]

BATCH_NORM_EPSILON = 1e-3

_KINDS = {
    "c": "conv",
    "d": "dense",
    "u": "up",
    "P": "max_pool",
    "A": "average_pool",
    "G": "global_pool",
    "[": "keep",
    "]": "join",
}
_WEIGHTED = re.compile(r"[cdu](\d+)(?:k(\d+)(?:x(\d+))?)?(?:/(\d+))?(?:g(\d+))?(s)?(b)?(t)?")


@dataclass(frozen=True)
class Layer:
    """One word of a network, with the shapes on either side of it, less the batch axis."""

    kind: str
    input_dims: Dims
    dims: Dims
    kernel: Dims = ()
    stride: int = 1
    padding: Dims = (0, 0)
    batch_norm: bool = False
    activation: str = "linear"
    groups: int = 1

    @property
    def kernel_shape(self) -> Dims:
        """The kernel's shape in Keras's layout; empty if the layer has no weights."""
        window, inputs, outputs = self.kernel, self.input_dims[-1], self.dims[-1]
        return {
            "conv": (*window, inputs // self.groups, outputs),
            "up": (*window, outputs, inputs),
            "dense": (math.prod(self.input_dims), outputs),
        }.get(self.kind, ())

    @property
    def multiply_adds(self) -> int:
        """For one image, going forward, by the direct algorithm."""
        positions = (self.input_dims if self.kind == "up" else self.dims)[:-1]
        return math.prod(positions) * math.prod(self.kernel_shape) if self.kernel_shape else 0


@dataclass(frozen=True)
class Workload:
    """An image shape, a batch size and layers in the notation above."""

    name: str
    input_dims: Dims
    batch: int
    words: str

    def __str__(self) -> str:
        return f"{'×'.join(map(str, self.input_dims))}, batch {self.batch}: {self.words}"

    @cached_property
    def layers(self) -> list[Layer]:
        """The parsed words."""
        layers: list[Layer] = []
        kept: list[Dims] = []
        for word in self.words.split():
            layers.append(_parse(word, layers[-1].dims if layers else self.input_dims, kept))
        return layers[:-1] + [replace(head, activation="linear") for head in layers[-1:]]

    @property
    def output_dims(self) -> Dims:
        """The shape after the last layer."""
        return self.layers[-1].dims

    @property
    def binary(self) -> bool:
        """Whether the network ends in one sigmoid rather than a softmax."""
        return self.output_dims[-1] == 1

    @property
    def gflop(self) -> float:
        """The direct arithmetic of a training step. The first layer needs no input gradient."""
        costs = [layer.multiply_adds for layer in self.layers]
        return 2 * self.batch * (3 * sum(costs) - costs[0]) / 1e9

    def at_batch(self, batch: int) -> Self:
        """Return the same network at another batch size, which its name then gives."""
        return replace(self, name=f"{self.name}, batch {batch}", batch=batch)

    def weights(self) -> list[Array]:
        """Draw the weights that every engine starts from, in Keras's order and layout."""
        rng = np.random.default_rng(0)
        weights = []
        for layer in self.layers:
            if not (shape := layer.kernel_shape):
                continue
            glorot_limit = math.sqrt(6 / math.prod(shape[:-2]) / sum(shape[-2:]))
            weights.append(rng.uniform(-glorot_limit, glorot_limit, shape))
            # Gamma, beta, mean and variance, or the bias: none so plain that it could hide a fault.
            centres = (1, 0, 0, 1) if layer.batch_norm else (0,)
            weights += [centre + rng.uniform(-0.05, 0.05, layer.dims[-1]) for centre in centres]
        return [weight.astype(np.float32) for weight in weights]

    def batches(self, count: int) -> list[tuple[Array, Array]]:
        """Draw `count` batches of channels-last noise, with integer labels."""
        rng = np.random.default_rng(1)
        *positions, outputs = self.output_dims
        return [
            (
                rng.standard_normal((self.batch, *self.input_dims), np.float32),
                rng.integers(max(outputs, 2), size=(self.batch, *positions)),
            )
            for _ in range(count)
        ]


@dataclass(frozen=True)
class Pretrained(Workload):
    """`words` names it in pyconv, `file` is from timm's `repository`, and `images` are photos."""

    binary = False

    repository: str
    file: str
    images: Array = field(compare=False, repr=False)

    def batches(self, count: int) -> list[tuple[Array, Array]]:
        """Take the images in turn, from 0 to 255. The labels mean nothing."""
        rows = np.arange(count * self.batch).reshape(count, -1) % len(self.images)
        return [(self.images[batch].astype(np.float32), batch) for batch in rows]


@dataclass(frozen=True)
class FineTuned(Pretrained):
    """A pretrained network under a head of ten classes. All of it trains.

    Its gradients are given as one vector, in the order of the weights' names. Compared one by one,
    those that a later BatchNorm cancels would be rounding alone.
    """

    classes = 10

    def head(self, features: int) -> list[Array]:
        """Draw the head's kernel and bias."""
        rng = np.random.default_rng(0)
        shapes = (features, self.classes), (self.classes,)
        return [rng.uniform(-0.05, 0.05, shape).astype(np.float32) for shape in shapes]

    def batches(self, count: int) -> list[tuple[Array, Array]]:
        return [(x, rows % self.classes) for x, rows in super().batches(count)]


def joined(named: Iterable[tuple[str, Array]]) -> list[Array]:
    """Return the one vector of a `FineTuned`, from each gradient with its layer's name."""
    return [np.concatenate([part.ravel() for _, part in sorted(named, key=lambda pair: pair[0])])]


def _parse(word: str, dims: Dims, kept: list[Dims]) -> Layer:
    kind = _KINDS[word[0]]
    *sides, channels = dims
    match kind:
        case "keep":
            kept.append(dims)
            return Layer(kind, dims, dims)
        case "join":
            return Layer(kind, dims, (*sides, channels + kept.pop()[-1]))
        case "global_pool":
            return Layer(kind, dims, (channels,))
        case "max_pool" | "average_pool":
            return Layer(kind, dims, (*(side // 2 for side in sides), channels), (2, 2), 2)
    if not (parts := _WEIGHTED.fullmatch(word)):
        raise ValueError(f"{word!r} is not a layer; see benchmarks/engines/workload.py.")
    width, stride, groups = int(parts[1]), int(parts[4] or 1), int(parts[5] or 1)
    kernel = int(parts[2] or 3), int(parts[3] or parts[2] or 3)
    activation = "tanh" if parts[8] else "relu"
    if kind == "dense":
        return Layer(kind, dims, (width,), activation=activation)
    if kind == "up":
        return Layer(kind, dims, (*(side * 2 for side in sides), width), (2, 2), 2)
    padding = tuple(size // 2 if parts[6] else 0 for size in kernel)
    axes = zip(sides, padding, kernel, strict=True)
    sides = [(side + 2 * margin - size) // stride + 1 for side, margin, size in axes]
    window = kernel, stride, padding
    return Layer(kind, dims, (*sides, width), *window, bool(parts[7]), activation, groups)
