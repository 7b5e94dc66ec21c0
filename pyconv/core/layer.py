"""What all layers share. A layer is a dataclass of its settings, a shape rule and a lowering."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, InitVar, dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..engine.options import Options
from ..engine.steps import Step
from ..engine.storage import Floats, Weight
from ..support.validation import as_real_array, check_bool, format_count, format_shape
from .graph import INPUT, Dims, Tensor

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")  # as Keras finds them


class Lowering(NamedTuple):
    """What a layer knows while it turns into steps."""

    training: bool
    options: Options
    steps: Mapping[Layer, Step]  # of the layers before it


@dataclass(eq=False, repr=False)
class Layer:
    """The base of all layers. Settings are fixed once made; `dataclasses.replace` makes a new one.

    A layer that is not `trainable` keeps its weights during training. `input_shape` stands in for
    an `Input` on the first layer of a `Sequential`.
    """

    _: KW_ONLY
    name: str | None = None
    trainable: bool = True
    input_shape: InitVar[Sequence[int | None] | None] = None

    needs_images: ClassVar[bool] = False
    merges: ClassVar[bool] = False

    def __post_init__(self, input_shape: Sequence[int | None] | None) -> None:
        if self.name is not None and (not isinstance(self.name, str) or self.name in ("", INPUT)):
            raise ValueError(f"name is {self.name!r}; expected some text other than {INPUT!r}.")
        self.declared_input = input_shape
        self.weights: list[Weight] = []  # as get_weights gives them
        self._named_by_user = self.name is not None
        self._built_for: Dims | None = None
        self._output: Tensor | None = None
        self.check_settings()
        self._fixed = {field.name for field in fields(self)} - {"name", "trainable"}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_fixed", ()):
            raise AttributeError(
                f"{name} cannot change once the layer is made. "
                f"dataclasses.replace(layer, {name}={value!r}) makes a new layer."
            )
        super().__setattr__(name, check_bool(name, value) if name == "trainable" else value)

    def __repr__(self) -> str:
        changed = (
            f"{field.name}={getattr(self, field.name)!r}"
            for field in sorted(fields(self), key=lambda field: field.name in ("name", "trainable"))
            if field.default is MISSING
            or getattr(self, field.name) not in (field.default, (field.default, field.default))
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def check_settings(self) -> None:
        """Refuses bad settings, and puts good ones in their one stored form."""

    def output_dims(self, *inputs: Dims) -> Dims:
        """The shape rule, without the batch axis. Raises ValueError if the inputs do not fit."""
        return inputs[0]

    def make_weights(self, dims: Dims) -> list[Weight]:
        """Creates the weights for an input of these dims."""
        return []

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        """The steps that compute the layer; returns the last."""
        raise NotImplementedError(
            f"{type(self).__name__} has no lower method. A layer runs as native kernels, and never "
            "through a Python `call`. Combine the built-in layers, or add a kernel."
        )

    def multiply_adds(self, dims: tuple[int, ...], output: tuple[int, ...]) -> int:
        """How many it takes to compute one sample directly."""
        return 0

    def dims_after(self, inputs: Sequence[tuple[str, Dims]]) -> Dims:
        """The output's dims, given each input's name and dims. An error names the layers."""
        try:
            if self.needs_images and len(inputs[0][1]) != 3:
                raise ValueError(
                    "it takes images of height×width×channels. Put it before Flatten and global "
                    "pooling, and give grey images a last axis of 1."
                )
            return self.output_dims(*(dims for _, dims in inputs))
        except ValueError as error:
            sources = " and ".join(f"{format_shape(dims)} from {name}" for name, dims in inputs)
            raise ValueError(f"Layer {self.name} cannot take {sources}: {error}") from None

    def __call__(self, inputs: Tensor | Sequence[Tensor]) -> Tensor:
        """Connects the layer to a tensor (or, for a merging layer, a list of them)."""
        tensors = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        connected = [x for x in tensors if isinstance(x, Tensor)]
        if len(connected) < len(tensors):
            raise TypeError(
                f"{type(self).__name__} was called on a {type(inputs).__name__}; expected a tensor "
                "from Input or a layer. To run on an array, put the layer in a model."
            )
        if not connected or (len(connected) > 1) != self.merges:
            wanted = "a list of two or more" if self.merges else "one"
            raise TypeError(
                f"{type(self).__name__} was called on {format_count(len(connected), 'tensor')}; "
                f"expected {wanted}. Branches join in a Model, as in layers.Add()([a, b])."
            )
        return self._connect(connected)

    def references(self, x: Tensor) -> list[Tensor]:
        """Earlier tensors whose shapes the shape rule takes, after the inputs'."""
        return []

    def _connect(self, tensors: list[Tensor]) -> Tensor:
        names = tensors[0].names
        if any(x.names is not names for x in tensors):
            raise ValueError(f"{type(self).__name__} joins two Inputs, but a model has only one.")
        if self.name is None or (self.name in names and not self._named_by_user):
            self.name = names.unused(_WORD_START.sub("_", type(self).__name__).lower())
        references = self.references(tensors[0])
        dims = self.dims_after([(x.name, x.dims) for x in tensors + references])
        self._build(tensors[0].dims)
        names.take(self.name)
        output = Tensor(dims, self, tensors, references)
        self._output = self._output or output
        return output

    def _build(self, dims: Dims) -> None:
        if self._built_for is None:
            self.weights, self._built_for = self.make_weights(dims), dims
        elif self.weights and self._built_for[-1] != dims[-1]:
            raise ValueError(
                f"Layer {self.name} has weights for {format_shape(self._built_for)} and cannot "
                "take "
                f"{format_shape(dims)}. dataclasses.replace(layer) makes a new one like it."
            )

    @property
    def output(self) -> Tensor:
        """The layer's output in the first model that it joined."""
        if self._output is None:
            raise AttributeError(f"This {type(self).__name__} is not part of a model yet.")
        return self._output

    @property
    def state(self) -> list[Weight]:
        """All that the layer has learned: its weights, and any bookkeeping behind them."""
        return self.weights

    def count_params(self) -> int:
        """How many numbers its weights hold."""
        return sum(weight.value.size for weight in self.weights)

    def get_weights(self) -> list[Floats]:
        """Copies of the weights, in Keras's order and layout."""
        if any(weight.initial for weight in self.weights):
            raise ValueError(f"Layer {self.name} gets its weights when it becomes part of a model.")
        return [weight.value.copy() for weight in self.weights]

    def checked_weights(self, arrays: Sequence[ArrayLike]) -> list[Floats]:
        """The arrays as float32, if `set_weights` would take them."""
        if len(arrays) != len(self.weights):
            expected = ", ".join(weight.name for weight in self.weights) or "none"
            raise ValueError(
                f"Layer {self.name} was given {len(arrays)} arrays; it has {expected}."
            )
        checked = []
        for weight, array in zip(self.weights, arrays, strict=True):
            what = f"The {weight.name} for layer {self.name}"
            with np.errstate(over="ignore"):
                values = as_real_array(what, array).astype(np.float32, copy=False)
            if values.shape != weight.value.shape:
                raise ValueError(f"{what} has shape {values.shape}; expected {weight.value.shape}.")
            if not np.isfinite([values.min(), values.max()]).all():
                raise ValueError(f"{what} holds NaN or infinity; expected finite float32 values.")
            if weight.name.endswith("variance") and values.min() < 0:
                raise ValueError(f"{what} holds {values.min():g}; a variance is never negative.")
            checked.append(values)
        return checked

    def set_weights(self, arrays: Sequence[ArrayLike]) -> None:
        """Replaces all the weights, or none of them if any array is wrong."""
        for weight, values in zip(self.weights, self.checked_weights(arrays), strict=True):
            weight.assign(values)


def known(dims: Dims) -> tuple[int, ...]:
    """The dims, all of which must be fixed."""
    if None in dims:
        raise ValueError(
            "it needs a fixed size. Give Input a height and a width, or use GlobalAveragePooling2D."
        )
    return tuple(side or 0 for side in dims)
