"""One ONNX node, as the operators see it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from ...core.layer import Tensor, known
from ...layers import Flatten, Layer, Reshape
from ..limits import MAX_LAYERS, check_limit, check_tensors
from .stored import Stored
from .views import Trimmed, View

# They change nothing in a prediction, or only repeat what the inputs say.
_HARMLESS = {"consumed_inputs", "is_test", "broadcast", "seed", "saturate", "round_mode"}


class Constant(NamedTuple):
    """A value that does not depend on the pixels."""

    array: NDArray[Any]
    varies: bool = False  # it may come from a side that can vary, and then is only a stand-in
    sides_of: Trimmed | None = None  # it is the least height and width of these tensors


Value = View | Constant


class Refusal(NamedTuple):
    """Stands for the result of a node that could not be imported."""

    place: int  # among the nodes
    message: str


class Source(NamedTuple):
    """A value, and the node that gave it as its first output."""

    value: Value | Refusal | None
    node: "OnnxNode | None" = None


class OnnxNode:
    """Inputs and attributes. An attribute that no operator asks for gets the node refused."""

    def __init__(
        self, proto: onnx.NodeProto, sources: Sequence[Source], opset: int, stored: Stored
    ) -> None:
        self.operator, self.sources = proto.op_type, sources
        self.inputs = [source.value for source in sources]
        self.opset, self.stored = opset, stored
        self._attributes = {attribute.name: attribute for attribute in proto.attribute}
        self.unread = set(self._attributes) - _HARMLESS

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute."""
        self.unread.discard(name)
        if name not in self._attributes:
            return default
        value = onnx.helper.get_attribute_value(self._attributes[name])
        if isinstance(value, onnx.TensorProto):
            return self.stored.array(value)
        return value.decode() if isinstance(value, bytes) else value

    def require(self, name: str, *supported: Any) -> Any:
        """An attribute that must have one of some values. The first is its default."""
        value = self.get(name, supported[0])
        if value not in supported:
            options = " or ".join(map(repr, supported))
            raise ValueError(f"{name} is {value!r:.60}, and pyconv supports only {options}.")
        return value

    def given(self, index: int) -> Value | Refusal | None:
        """An optional input."""
        return self.inputs[index] if index < len(self.inputs) else None

    def view(self, index: int = 0, *pending: type) -> View:
        """An input that is computed from the image. It may be pending in the given ways."""
        value = self.given(index)
        if not isinstance(value, View):
            raise ValueError(f"its input {index} is not computed from the model's input.")
        if value.pending is not None and not isinstance(value.pending, pending):
            raise ValueError(
                "it takes a pool's indices, a Pad whose mode or value is not zeros, or a Slice "
                "of varying size, which pyconv supports only before unpooling, MaxPool and Concat."
            )
        return value

    def array(self, index: int, *, may_vary: bool = False) -> NDArray[Any]:
        """An input that is a constant."""
        value = self.given(index)
        if not isinstance(value, Constant):
            raise ValueError(f"its input {index} is not a constant.")
        if value.varies and not may_vary:
            raise ValueError("it depends on the image's size. Export the model at a fixed size.")
        return value.array

    def floats(self, index: int) -> NDArray[Any]:
        """A constant that is about to be copied into a layer."""
        array = self.array(index)
        self.stored.spend(4 * array.size)
        return array

    def listed(self, name: str, index: int, default: Any = None, *, may_vary: bool = False) -> Any:
        """A short list that older opsets give as an attribute, and newer ones as an input."""
        if self.given(index) is None:
            values = self.get(name)
        else:
            values = self.array(index, may_vary=may_vary)
        if values is None or np.size(values) == 0:
            return default
        if np.size(values) > 16:
            raise ValueError(f"{name} has {np.size(values):,} values.")
        return np.ravel(values).tolist()

    def with_rank(self, x: Tensor, rank: int) -> Tensor:
        """Adds or removes a height, and then a width, of 1. Longer sides stay."""
        sides = (1, 1, *x.dims)
        if len(x.dims) == rank or set(sides[:-rank]) - {1}:
            return x
        if None in sides:
            raise ValueError("pyconv needs the signal's length for it. Export at a fixed size.")
        return self.connect(Flatten() if rank == 1 else Reshape(known(sides[-rank:])), x)

    def joinable(self, views: Sequence[View]) -> list[Tensor]:
        """Their tensors. Beside the vector of a global pool, a map of one pixel becomes one too."""
        rank = min(len(view.tensor.dims) for view in views)
        return [self.with_rank(view.tensor, rank) for view in views]

    def then(self, x: View, layer: Layer, *weights: Any) -> View:
        """Adds a layer that keeps the shape."""
        return x.over(self.connect(layer, x.tensor, weights=weights))

    def as_image(self, layer: Layer, x: Tensor, weights: Sequence[Any] = ()) -> Tensor:
        """Adds a 2-D layer, which takes a signal as an image of one row."""
        y = self.connect(layer, self.with_rank(x, 3), weights=weights)
        return self.with_rank(y, 2) if len(x.dims) == 2 else y

    def connect(self, layer: Layer, *inputs: Tensor, weights: Sequence[Any] = ()) -> Tensor:
        """Adds a layer. The caller has checked that `weights` suit the channels of the input."""
        output = layer(list(inputs))
        check_tensors([output])
        check_limit("The number of layers, before merging,", output.order, 2 * MAX_LAYERS)
        layer.set_weights(weights)
        return output
