"""Pooling and unpooling. Padding never counts towards a maximum or an average."""

from dataclasses import dataclass
from typing import ClassVar

from ..core.layer import Dims, Layer, Lowering, Preset, Tensor, ancestors
from ..engine import steps
from ..engine.steps import Step
from ..engine.windows import Axes, axes_of
from ..support.validation import Pair, check_pair, format_shape
from .sliding import MAX_WINDOW, Padding, Sliding, checked_padding


@dataclass(eq=False, repr=False)
class _Pooling(Sliding):
    pool_size: int | Pair = 2
    strides: int | Pair | None = None
    padding: Padding = "valid"

    def check_settings(self) -> None:
        self.pool_size = size = check_pair("pool_size", self.pool_size, most=MAX_WINDOW)
        strides = (
            size if self.strides is None else check_pair("strides", self.strides, most=MAX_WINDOW)
        )
        self.strides = strides
        self.padding = padding = checked_padding(self.padding)
        self._axes = axes_of(size, strides, (1, 1), padding)
        if not isinstance(padding, str) and any(max(padding[i]) >= size[i] for i in (0, 1)):
            raise ValueError(
                f"padding is {padding}, so some {format_shape(size)} windows would hold only "
                "padding. "
                "Keep the padding smaller than pool_size."
            )

    @property
    def axes(self) -> Axes:
        return self._axes


@dataclass(eq=False, repr=False)
class MaxPooling2D(_Pooling):
    """The largest value of each window, per channel. `strides` defaults to `pool_size`."""

    preset = Preset("Max pooling")

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.MaxPool(inputs[0], self.axes)


@dataclass(eq=False, repr=False)
class AveragePooling2D(_Pooling):
    """The mean of each window, per channel. `strides` defaults to `pool_size`."""

    preset = Preset("Average pooling")

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.AveragePool(inputs[0], self.axes)


@dataclass(eq=False, repr=False)
class _GlobalPooling(Layer):
    needs_images: ClassVar[bool] = True

    def output_dims(self, *inputs: Dims) -> Dims:
        return inputs[0][-1:]


@dataclass(eq=False, repr=False)
class GlobalAveragePooling2D(_GlobalPooling):
    """The mean of each channel: (height, width, channels) to (channels,)."""

    preset = Preset("Global average pooling")

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.GlobalAveragePool(inputs[0])


@dataclass(eq=False, repr=False)
class GlobalMaxPooling2D(_GlobalPooling):
    """The largest value of each channel: (height, width, channels) to (channels,)."""

    preset = Preset("Global max pooling")

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.GlobalMaxPool(inputs[0])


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
