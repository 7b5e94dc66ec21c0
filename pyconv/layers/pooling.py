"""Pooling and unpooling. Padding never counts towards a maximum or an average."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from ..core.layer import Dims, Layer, Lowering, Preset, Tensor, ancestors
from ..engine import steps
from ..engine.steps import Step
from ..support.settings import optional
from ..support.validation import Pair, check_bool, format_shape
from .sliding import Padding, Sliding, check_signals


@dataclass(eq=False, repr=False)
class _Pooling(Sliding):
    pool_size: int | Pair = 2
    strides: int | Pair | None = None
    padding: Padding = "valid"

    averages: ClassVar[bool] = False

    def check_settings(self) -> None:
        self.strides = self.pool_size if self.strides is None else self.strides
        self.check_window("pool_size")
        if any(not isinstance(a.padding, str) and max(a.padding) >= a.size for a in self.axes):
            raise ValueError(
                f"padding is {self.padding}, so some windows would hold only padding. Keep the "
                f"padding smaller than pool_size, which is {self.pool_size}."
            )

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return (steps.AveragePool if self.averages else steps.MaxPool)(inputs[0], self.axes)


@dataclass(eq=False, repr=False)
class MaxPooling2D(_Pooling):
    """The largest value of each window, per channel. `strides` defaults to `pool_size`."""

    preset = Preset("Max pooling")


@dataclass(eq=False, repr=False)
class AveragePooling2D(_Pooling):
    """The mean of each window, per channel. `strides` defaults to `pool_size`."""

    averages, preset = True, Preset("Average pooling")


@dataclass(eq=False, repr=False)
class MaxPooling1D(_Pooling):
    """`MaxPooling2D` for signals of (length, channels)."""

    needs_images = False


@dataclass(eq=False, repr=False)
class AveragePooling1D(_Pooling):
    """`AveragePooling2D` for signals of (length, channels)."""

    averages, needs_images = True, False


@dataclass(eq=False, repr=False)
class _GlobalPooling(Layer):
    _: KW_ONLY
    keepdims: bool = optional(False)

    averages: ClassVar[bool] = False
    needs_images: ClassVar[bool] = True

    def check_settings(self) -> None:
        self.keepdims = check_bool("keepdims", self.keepdims)

    def output_dims(self, *inputs: Dims) -> Dims:
        if not self.needs_images:
            check_signals(inputs[0])
        *lengths, channels = inputs[0]
        return (*[1] * len(lengths), channels) if self.keepdims else (channels,)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return (steps.GlobalAveragePool if self.averages else steps.GlobalMaxPool)(inputs[0])


@dataclass(eq=False, repr=False)
class GlobalAveragePooling2D(_GlobalPooling):
    """The mean of each channel, as (channels,) or with `keepdims` as (1, 1, channels)."""

    averages, preset = True, Preset("Global average pooling")


@dataclass(eq=False, repr=False)
class GlobalMaxPooling2D(_GlobalPooling):
    """The largest value of each channel, as (channels,) or with `keepdims` as (1, 1, channels)."""

    preset = Preset("Global max pooling")


@dataclass(eq=False, repr=False)
class GlobalAveragePooling1D(_GlobalPooling):
    """`GlobalAveragePooling2D` for signals of (length, channels)."""

    averages, needs_images = True, False


@dataclass(eq=False, repr=False)
class GlobalMaxPooling1D(_GlobalPooling):
    """`GlobalMaxPooling2D` for signals of (length, channels)."""

    needs_images = False


@dataclass(eq=False, repr=False)
class MaxUnpooling2D(Layer):
    """Puts each value where `pool_layer` found that window's maximum, and zeros elsewhere.

    It takes the shape of the pool's output, and gives the shape of the pool's input.
    """

    pool_layer: MaxPooling2D

    needs_images: ClassVar[bool] = True

    def check_settings(self) -> None:
        if not isinstance(self.pool_layer, MaxPooling2D):
            raise TypeError(f"pool_layer is {self.pool_layer!r}; expected a MaxPooling2D layer.")

    def references(self, x: Tensor) -> list[Tensor]:
        """The pool's output and its input. Of several calls, the last that is not yet undone."""
        earlier = ancestors(x)
        calls = [each for each in earlier if each.layer.original is self.pool_layer.original]
        undone = {each.references[0] for each in earlier if isinstance(each.layer, MaxUnpooling2D)}
        if calls:
            call = max(calls, key=lambda each: (each not in undone, each.order))
            return [call, *call.inputs]
        raise ValueError(
            f"MaxUnpooling2D was called on {x.name}, which does not come after its "
            "pool_layer. Give it a pooling layer from earlier in the same model."
        )

    def output_dims(self, *inputs: Dims) -> Dims:
        x, pooled, unpooled = inputs
        if x != pooled:
            raise ValueError(
                f"it takes the shape that its pool gives, {format_shape(pooled)}. "
                "Use padding='same' and that many filters in the layers before it."
            )
        return unpooled

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        pool = lowering.references[0]
        assert isinstance(pool, steps.MaxPool)
        return steps.Unpool(inputs[0], pool)
