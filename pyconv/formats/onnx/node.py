"""One ONNX node, as the operators see it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from ...core.layer import Tensor
from ...layers import Flatten, Layer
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


class OnnxNode:
    """Inputs and attributes. An attribute that no operator asks for gets the node refused."""

    def __init__(
        self, proto: onnx.NodeProto, inputs: Sequence[Value | None], opset: int, stored: Stored
    ) -> None:
        self.operator, self.inputs = proto.op_type, list(inputs)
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

    def given(self, index: int) -> Value | None:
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

    def joinable(self, views: Sequence[View]) -> list[Tensor]:
        """Their tensors. Beside the vector of a global pool, a map of one pixel becomes one too."""
        tensors = [view.tensor for view in views]
        if all(len(x.dims) > 1 for x in tensors):
            return tensors
        return [self.connect(Flatten(), x) if x.dims[:-1] == (1, 1) else x for x in tensors]

    def connect(self, layer: Layer, *inputs: Tensor, weights: Sequence[Any] = ()) -> Tensor:
        """Adds a layer. The caller has checked that `weights` suit the channels of the input."""
        output = layer(list(inputs))
        check_tensors([output])
        check_limit("The number of layers, before merging,", output.order, 2 * MAX_LAYERS)
        layer.set_weights(weights)
        return output
