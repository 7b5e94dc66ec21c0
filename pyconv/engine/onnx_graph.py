"""The ONNX nodes that steps write, as plain values. Only pyconv.formats needs the onnx package."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.names import Names
from ..support.validation import MAX_SIZE, Pair
from .shapes import Plane
from .windows import Axes, Axis


class Operation(NamedTuple):
    """One ONNX node."""

    operator: str
    inputs: tuple[str, ...]
    outputs: list[str]
    attributes: dict[str, Any]


def flat_pads(pads: Sequence[Pair]) -> list[int]:
    """ONNX's order: the padding before each axis, then the padding after each."""
    return [*(before for before, _ in pads), *(after for _, after in pads)]


class OnnxGraph:
    """Operations and constants. Between steps, every value has its channels on axis 1.

    Attributes:
        scope: The layer that is being written. New values are named after it.
        varies: Whether the height, and the width, of that layer's input can vary.
        ranks: Each value's axes, without the batch: by default, its first input's.
        winners: For a max pool that is unpooled, its indices and its input.
    """

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.constants: dict[str, NDArray[Any]] = {}
        self.scope, self.varies = "input", (False, False)
        self.ranks: dict[str, int] = {}
        self.winners: dict[object, tuple[str, str]] = {}
        self._names = Names()

    def _name(self, stem: str) -> str:
        return self._names.take(self._names.unused(f"{self.scope}/{stem}"))

    def floats(self, stem: str, values: ArrayLike) -> str:
        """Adds a constant of float32."""
        self.constants[name := self._name(stem)] = np.asarray(values, np.float32)
        return name

    def integers(self, *values: int) -> str:
        """Adds a list of int64."""
        self.constants[name := self._name("numbers")] = np.array(values, np.int64)
        return name

    def per_channel(self, stem: str, values: NDArray[Any], x: str) -> str:
        """Adds a constant that broadcasts along the channels of x."""
        values = values[:1] if (values == values[0]).all() else values
        return self.floats(stem, values.reshape(-1, *[1] * (self.ranks[x] - 1)))

    def add(self, operator: str, *inputs: str, rank: int | None = None, **attributes: Any) -> str:
        """Adds an operation, and returns its output."""
        name = self._name(operator)
        self.operations.append(Operation(operator, inputs, [name], attributes))
        self.ranks[name] = rank or self.ranks.get(inputs[0], 0)
        return name

    def channels_first(self, x: str) -> str:
        """Moves the last axis to 1."""
        rank = self.ranks[x]
        return self.add("Transpose", x, perm=[0, rank, *range(1, rank)]) if rank > 1 else x

    def channels_last(self, x: str) -> str:
        """Moves axis 1 to the end."""
        rank = self.ranks[x]
        return self.add("Transpose", x, perm=[0, *range(2, rank + 1), 1]) if rank > 1 else x

    def with_rank(self, x: str, rank: int) -> str:
        """Adds or removes a height, and then a width, of 1."""
        own = self.ranks[x]
        if own == rank:
            return x
        if rank == 1:
            return self.add("Flatten", x, rank=1)
        axes = self.integers(*range(2, 2 + abs(own - rank)))
        return self.add("Squeeze" if rank < own else "Unsqueeze", x, axes, rank=rank)

    def sliced(self, x: str, starts: str, ends: str, *steps: str) -> str:
        """Slices rows and columns."""
        return self.add("Slice", x, starts, ends, self.integers(2, 3), *steps)

    def add_window(
        self,
        operator: str,
        inputs: Sequence[str],
        axes: Axes,
        plane: Plane,
        indices: bool = False,
        **attributes: Any,
    ) -> list[str]:
        """Adds a convolution or a pool over an input of `plane`, and returns its outputs."""
        x, strides = self.with_rank(inputs[0], 3), [axis.stride for axis in axes]
        attributes |= {"kernel_shape": [a.size for a in axes], "strides": strides}
        if operator == "Conv":
            attributes["dilations"] = [axis.dilation for axis in axes]
        lengths = [None if varies else n for varies, n in zip(self.varies, plane, strict=False)]
        pads = [pair for pair in map(_fixed_pads, axes, lengths) if pair is not None]
        first = None
        if len(pads) == len(axes):
            attributes["pads"] = flat_pads(pads)
        elif all(axis.dilation == 1 and axis.size >= axis.stride for axis in axes):
            attributes["auto_pad"] = "SAME_UPPER"
        else:
            # ONNX Runtime refuses auto_pad with dilation, and shifts windows that leave gaps.
            attributes |= {"pads": flat_pads([axis.pads(1) for axis in axes]), "strides": [1, 1]}
            first = self._first_kept(x, axes)
        self.add(operator, x, *inputs[1:], **attributes)
        outputs = self.operations[-1].outputs
        if indices:
            outputs.append(self._name("winners"))
        if first is None:
            return outputs
        ends, steps = self.integers(MAX_SIZE, MAX_SIZE), self.integers(*strides)
        return [self.sliced(y, first, ends, steps) for y in outputs]

    def _first_kept(self, x: str, axes: Axes) -> str:
        """For "same" padding: the first window of stride 1 that a larger stride would also make."""
        strides = self.integers(*(axis.stride for axis in axes))
        spans, one = self.integers(*(axis.span - 1 for axis in axes)), self.integers(1)
        spare = self.add("Mod", self.add("Sub", self.add("Shape", x, start=2), one), strides)
        total = self.add("Max", self.add("Sub", spans, spare), self.integers(0))
        before = self.add("Div", total, self.integers(2))
        return self.add("Sub", self.integers(*(axis.pads(1)[0] for axis in axes)), before)


def _fixed_pads(axis: Axis, length: int | None) -> Pair | None:
    """Padding that is right for this length, or for every length; None if there is none."""
    if length is not None or axis.padding != "same":
        return axis.pads(length or 1)
    # The most padding, which one pixel gets, never adds a window to a longer input.
    return axis.pads(1) if axis.pads(1)[0] == axis.pads(axis.stride)[0] else None
