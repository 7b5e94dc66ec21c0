"""Tensors: the nodes of a model's graph, which stand for values that do not exist yet."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

from ..support.validation import check_int

if TYPE_CHECKING:
    from ..layers import Layer

Dims = tuple[int | None, ...]  # a shape without the batch axis; None is a side that can vary

INPUT = "input"


class Names:
    """The layer names in use below one input. Names count per model, and not per process."""

    def __init__(self) -> None:
        self._taken = {INPUT}
        self._counts: dict[str, int] = {}
        self.tensors = 0

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def take(self, name: str) -> None:
        """Notes that a name is in use."""
        self._taken.add(name)

    def unused(self, stem: str) -> str:
        """The first free one of stem, stem_1, stem_2..."""
        for index in count(self._counts.get(stem, 0)):
            name = f"{stem}_{index}" if index else stem
            if name not in self._taken:
                break
        self._counts[stem] = index
        return name


class Tensor:
    """The output of a layer, or a model's input. Calling a layer on one gives the next."""

    def __init__(
        self,
        dims: Dims,
        layer: Layer | None = None,
        inputs: Sequence[Tensor] = (),
        references: Sequence[Tensor] = (),
    ) -> None:
        self.dims, self.layer, self.inputs = dims, layer, tuple(inputs)
        self.shape_sources = (*inputs, *references)  # a reference gives only its shape
        self.names: Names = inputs[0].names if inputs else Names()
        self.order = self.names.tensors  # inputs always come earlier
        self.names.tensors += 1

    @property
    def name(self) -> str:
        """Its layer's name, or "input"."""
        return INPUT if self.layer is None else str(self.layer.name)

    @property
    def shape(self) -> Dims:
        """The shape, with None for the batch."""
        return (None, *self.dims)

    def __repr__(self) -> str:
        return f"<Tensor {self.name} {self.shape}>"


def Input(shape: Any) -> Tensor:  # noqa: N802
    """Starts a model. `shape` is one sample's: (height, width, channels), or (features,).

    A height and width of None allow any image size, where no layer fixes it.
    """
    if not isinstance(shape, tuple | list):
        raise TypeError(f"The input shape is {shape!r}; expected a tuple such as (28, 28, 1).")
    if not 1 <= len(shape) <= 3 or shape[-1] is None:
        raise ValueError(
            f"The input shape is {tuple(shape)}; expected (height, width, channels) or "
            "(features,), without the batch axis, and with a known last axis."
        )
    return Tensor(
        tuple(None if side is None else check_int("A side of the input", side) for side in shape)
    )


def ancestors(end: Tensor, start: Tensor | None = None) -> list[Tensor]:
    """All the tensors from the input (or `start`) to `end`, in an order that they can run in."""
    found, pending = set(), [end]
    while pending:
        tensor = pending.pop()
        if tensor not in found:
            found.add(tensor)
            pending += () if tensor is start else tensor.inputs
    return sorted(found, key=lambda tensor: tensor.order)
