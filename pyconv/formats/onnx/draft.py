"""An ONNX graph that is being written."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike

from ...core.graph import Names
from ...layers import Layer


class Draft:
    """Nodes and constants. Between layers, every value has its channels on axis 1."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.scope = "input"  # new values are named after this layer
        self.unpooled: set[Layer] = set()
        self.winners: dict[Layer, tuple[str, str]] = {}  # of such a pool: its indices, its input
        self._names = Names()

    def name(self, stem: str) -> str:
        """A name that no other value has."""
        name = self._names.unused(f"{self.scope}/{stem}")
        self._names.take(name)
        return name

    def _constant(self, stem: str, array: Any) -> str:
        self.constants.append(onnx.numpy_helper.from_array(array, name := self.name(stem)))
        return name

    def floats(self, stem: str, values: ArrayLike) -> str:
        """Adds a constant of float32."""
        return self._constant(stem, np.asarray(values, np.float32))

    def integers(self, *values: int) -> str:
        """Adds a list of int64."""
        return self._constant("numbers", np.array(values, np.int64))

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Adds a node, and returns its output."""
        name = self.name(operator)
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def channels_first(self, x: str, rank: int) -> str:
        """Moves the last axis to 1. `rank` leaves out the batch."""
        return self.add("Transpose", x, perm=[0, rank, *range(1, rank)]) if rank > 1 else x

    def channels_last(self, x: str, rank: int) -> str:
        """Moves axis 1 to the end."""
        return self.add("Transpose", x, perm=[0, *range(2, rank + 1), 1]) if rank > 1 else x

    def sliced(self, x: str, starts: str, ends: str, *steps: str) -> str:
        """Slices rows and columns."""
        return self.add("Slice", x, starts, ends, self.integers(2, 3), *steps)
