"""Layers, and the tensors that calling them gives.

A layer is a dataclass of its settings, a shape rule and a lowering.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, MISSING, InitVar, dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from ..engine.locks import joined
from ..engine.options import Options
from ..engine.steps import Step
from ..engine.storage import Floats, Weight, assign_all
from ..support.names import Names
from ..support.validation import as_real_array, check_bool, check_int, format_count, format_shape

Dims = tuple[int | None, ...]  # a shape without the batch axis; None is a side that can vary

INPUT = "input"

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")  # as Keras finds them


class Lowering(NamedTuple):
    """What a layer knows while it turns into steps."""

    options: Options
    training: bool = False
    exporting: bool = False
    position: int = 0  # among the model's calls of layers, in running order
    references: Sequence[Step] = ()  # those of `Layer.references`


class Preset:
    """How a menu offers a layer: a title, and typical settings."""

    def __init__(self, title: str, **settings: Any) -> None:
        self.title, self.settings = title, settings


class NestedCall(NamedTuple):
    """A whole model that was called on `source`. Its `layers` stay together, in this order."""

    source: Tensor
    layers: tuple[Layer, ...]


class Tensor:
    """The result of one call of a layer, or a model's input. Calling a layer on one gives the next.

    `name` is the one that its node will have, unless another in the same model has that.
    """

    def __init__(
        self,
        name: str,
        dims: Dims,
        layer: Layer,
        inputs: Sequence[Tensor] = (),
        references: Sequence[Tensor] = (),
    ) -> None:
        self.name, self.dims, self.layer = name, dims, layer
        self.inputs, self.references = tuple(inputs), tuple(references)
        self.given_name: str | None = None  # by renaming an alias
        self.ends: NestedCall | None = None  # the call of a model whose output it is
        self.scope: _Scope = inputs[0].scope if inputs else _Scope()
        self.order = self.scope.tensors  # inputs always come earlier
        self.scope.tensors += 1
        self.scope.take(name)

    @property
    def shape(self) -> Dims:
        """The shape, with None for the batch."""
        return (None, *self.dims)

    def __repr__(self) -> str:
        return f"<Tensor {self.name} {self.shape}>"


class _Scope(Names):
    """All that comes from one input. Names count within it, and not across the process."""

    tensors = 0


class _SharedFlag:
    """`trainable`, which a layer and its aliases have in common."""

    def __get__(self, layer: Layer | None, kind: type) -> bool:
        return True if layer is None else layer._trainable[0]

    def __set__(self, layer: Layer, value: bool) -> None:
        vars(layer).setdefault("_trainable", [])[:] = [check_bool("trainable", value)]


@dataclass(eq=False, repr=False)
class Layer:
    """The base of all layers. Settings are fixed once made; `dataclasses.replace` makes a new one.

    A layer that is not `trainable` keeps its weights during training. `input_shape` stands in for
    an `Input` on the first layer of a `Sequential`. Without a `name`, its first call gives it one.
    """

    _: KW_ONLY
    name: str | None = None
    trainable: bool = cast(bool, _SharedFlag())
    input_shape: InitVar[Sequence[int | None] | None] = None

    needs_images: ClassVar[bool] = False
    merges: ClassVar[bool] = False
    preset: ClassVar[Preset | None] = None
    clock: ClassVar[object] = object()  # replaced when any layer is renamed

    def __post_init__(self, input_shape: Sequence[int | None] | None) -> None:
        self._trainable: list[bool]
        self.declared_input = input_shape
        self.weights: list[Weight] = []  # as get_weights gives them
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
        if name == "name":
            if value is not None and (not isinstance(value, str) or value in ("", INPUT)):
                raise ValueError(f"name is {value!r}; expected some text other than {INPUT!r}.")
            if self.original is self:
                self.keeps_name = value is not None  # else a model may number it
            else:
                self.output.given_name = value
        super().__setattr__(name, value)
        if name == "name":
            Layer.clock = object()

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

    def dims_after(self, inputs: Sequence[tuple[str, Dims]], name: str | None = None) -> Dims:
        """The output's dims, given each input's name and dims. An error names the layers."""
        try:
            if self.needs_images and len(inputs[0][1]) != 3:
                raise ValueError(
                    "it takes images of height×width×channels. Put it before Flatten and global "
                    "pooling, and give grey images a last axis of 1."
                )
            return self.output_dims(*(dims for _, dims in inputs))
        except ValueError as error:
            sources = " and ".join(f"{format_shape(dims)} from {source}" for source, dims in inputs)
            raise ValueError(f"Layer {name or self.name} cannot take {sources}: {error}") from None

    def __call__(self, inputs: Tensor | Sequence[Tensor]) -> Tensor:
        """Connects the layer to a tensor (or, for a merging layer, a list of them)."""
        return self.connect(inputs)

    def connect(self, inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
        """A call, whose node may be given a name of its own."""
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
        return self._connect(connected, name)

    def references(self, x: Tensor) -> list[Tensor]:
        """Earlier tensors whose shapes the shape rule takes, after the inputs'."""
        return []

    def _connect(self, tensors: list[Tensor], name: str | None) -> Tensor:
        scope = tensors[0].scope
        if any(x.scope is not scope for x in tensors):
            raise ValueError(f"{type(self).__name__} joins two Inputs, but a model has only one.")
        if name is None:
            free = self.name is not None and (self.keeps_name or self.name not in scope)
            name = str(self.name) if free else scope.unused(self.default_name())
        references = self.references(tensors[0])
        dims = self.dims_after([(x.name, x.dims) for x in tensors + references], name)
        self._build(tensors[0].dims)
        output = Tensor(name, dims, self, tensors, references)
        vars(self).update(name=self.name or name, _output=self._output or output)
        return output

    @classmethod
    def default_name(cls) -> str:
        """The class's name in Keras's style, such as max_pooling2d."""
        return _WORD_START.sub("_", cls.__name__).lower()

    @property
    def original(self) -> Layer:
        """The layer that this is an `alias` of, or itself."""
        return cast(Layer, vars(self).get("_original", self))

    def alias(self, name: str, output: Tensor) -> Self:
        """This layer as a model shows it whose node has another name. All else is shared."""
        alias = copy.copy(self)
        own = {"name": name, "keeps_name": False, "_output": output, "_original": self.original}
        vars(alias).update(own)
        return alias

    def _build(self, dims: Dims) -> None:
        if self._built_for is None:
            self.weights, self._built_for = self.make_weights(dims), dims
        elif self.weights and self._built_for[-1] != dims[-1]:
            raise ValueError(
                f"Layer {self.name} has weights for {format_shape(self._built_for)} and cannot "
                f"take {format_shape(dims)}. dataclasses.replace(layer) makes a new one like it."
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
        return sum(weight.size for weight in self.weights)

    def get_weights(self) -> list[Floats]:
        """Copies of the weights, in Keras's order and layout."""
        if any(weight.initializer for weight in self.weights):
            raise ValueError(f"Layer {self.name} gets its weights when it becomes part of a model.")
        with joined(weight.lock for weight in self.weights):
            return [weight.value.copy() for weight in self.weights]

    def assignments(self, arrays: Sequence[ArrayLike]) -> list[tuple[Weight, ArrayLike]]:
        """What `set_weights` would write. It refuses arrays that do not fit."""
        if len(arrays) != len(self.weights):
            expected = ", ".join(weight.name for weight in self.weights) or "none"
            raise ValueError(
                f"Layer {self.name} was given {len(arrays)} arrays; it has {expected}."
            )
        checked: list[tuple[Weight, ArrayLike]] = []
        for weight, array in zip(self.weights, arrays, strict=True):
            what = f"The {weight.name} for layer {self.name}"
            with np.errstate(over="ignore"):
                values = as_real_array(what, array).astype(np.float32, copy=False)
            if values.shape != weight.shape:
                raise ValueError(f"{what} has shape {values.shape}; expected {weight.shape}.")
            if not np.isfinite([values.min(), values.max()]).all():
                raise ValueError(f"{what} holds NaN or infinity; expected finite float32 values.")
            if weight.name.endswith("variance") and values.min() < 0:
                raise ValueError(f"{what} holds {values.min():g}; a variance is never negative.")
            checked.append((weight, values))
        return checked

    def set_weights(self, arrays: Sequence[ArrayLike]) -> None:
        """Replaces all the weights, or none of them if any array is wrong."""
        assign_all(self.assignments(arrays))


@dataclass(eq=False, repr=False)
class InputLayer(Layer):
    """What an `Input` comes from."""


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
    dims = tuple(None if side is None else check_int("A side of the input", side) for side in shape)
    layer = InputLayer()
    vars(layer)["name"] = INPUT
    return Tensor(INPUT, dims, layer)


def ancestors(end: Tensor, start: Tensor | None = None) -> list[Tensor]:
    """All the tensors from the input (or `start`) to `end`, in an order that they can run in."""
    found, pending = set(), [end]
    while pending:
        tensor = pending.pop()
        if tensor not in found:
            found.add(tensor)
            pending += () if tensor is start else tensor.inputs
    return sorted(found, key=lambda tensor: tensor.order)


def known(dims: Dims) -> tuple[int, ...]:
    """The dims, all of which must be fixed."""
    if None in dims:
        sides, pool = ("a length", "1D") if len(dims) == 2 else ("a height and a width", "2D")
        raise ValueError(
            f"it needs a fixed size. Give Input {sides}, or use GlobalAveragePooling{pool}."
        )
    return tuple(side or 0 for side in dims)
