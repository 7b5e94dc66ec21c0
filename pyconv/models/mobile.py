"""Networks of inverted residual blocks: widen by a 1×1 convolution, filter each channel, narrow."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import layers
from ..core.layer import Tensor
from . import imagenet
from .backbones import Backbone, Features, channels_of, classifier, normalized_conv
from .imagenet import Release
from .model import Model
from .start import Shape


class _Stage(NamedTuple):
    """Blocks with one output width. The first has the stride."""

    filters: int
    size: int
    strides: int
    wide: Sequence[int]  # each block's channels in the middle
    squeezed: Sequence[int] = ()  # and those of its squeeze and excitation, if it has one
    activation: str | None = None  # where it is not the network's


class _Design(NamedTuple):
    stem: int
    activation: str
    stages: Sequence[_Stage]
    squeezing: tuple[str, str] = ("relu", "sigmoid")  # a squeeze and excitation's two activations

    def body(self, x: Tensor) -> list[Tensor]:
        """The last block's output at each scale."""
        x = _activated(x, self.stem, 3, 2, self.activation, "conv_stem", "bn1")
        scales = []
        for index, stage in enumerate(self.stages):
            if stage.strides > 1:
                scales.append(x)
            for number in range(len(stage.wide)):
                x = self._block(x, stage, number, f"blocks_{index}_{number}")
        return [*scales, x]

    def _block(self, x: Tensor, stage: _Stage, number: int, name: str) -> Tensor:
        activation, strides = stage.activation or self.activation, 1 if number else stage.strides
        norms = (f"{name}_bn{count}" for count in (1, 2, 3))
        y, wide, last = x, stage.wide[number], "conv_pw"
        if wide != channels_of(x):
            y, last = (
                _activated(x, wide, 1, 1, activation, f"{name}_conv_pw", next(norms)),
                "conv_pwl",
            )
        y = _activated(y, None, stage.size, strides, activation, f"{name}_conv_dw", next(norms))
        if stage.squeezed:
            y = _excited(y, stage.squeezed[number], *self.squeezing, f"{name}_se")
        y = normalized_conv(y, stage.filters, 1, 1, f"{name}_{last}", next(norms))
        adds = strides == 1 and stage.filters == channels_of(x)
        return layers.Add(name=f"{name}_add")([y, x]) if adds else y

    def features(self, x: Tensor) -> Features:
        """With the usual end: a wide 1×1 convolution, and then the pool."""
        scales = self.body(x)
        x = _activated(scales[-1], 1280, 1, 1, self.activation, "conv_head", "bn2")
        return Features(scales, layers.GlobalAveragePooling2D()(x))


def _activated(
    x: Tensor, filters: int | None, size: int, strides: int, activation: str, conv: str, norm: str
) -> Tensor:
    x = normalized_conv(x, filters, size, strides, conv, norm)
    return layers.Activation(activation, name=f"{norm}_act")(x)


def _excited(x: Tensor, squeezed: int, inner: str, outer: str, name: str) -> Tensor:
    """Weighs each channel by a gate that sees the whole image."""
    gate = layers.GlobalAveragePooling2D(keepdims=True, name=f"{name}_pool")(x)
    gate = layers.Conv2D(squeezed, 1, activation=inner, name=f"{name}_conv_reduce")(gate)
    gate = layers.Conv2D(channels_of(x), 1, activation=outer, name=f"{name}_conv_expand")(gate)
    return layers.Multiply(name=name)([x, gate])


_V2 = _Design(
    32,
    "relu6",
    [
        _Stage(16, 3, 1, [32]),
        _Stage(24, 3, 2, [96, 144]),
        _Stage(32, 3, 2, [144, 192, 192]),
        _Stage(64, 3, 2, [192, 384, 384, 384]),
        _Stage(96, 3, 1, [384, 576, 576]),
        _Stage(160, 3, 2, [576, 960, 960]),
        _Stage(320, 3, 1, [960]),
    ],
)
_V3 = _Design(
    16,
    "hard_silu",
    [
        _Stage(16, 3, 1, [16], activation="relu"),
        _Stage(24, 3, 2, [64, 72], activation="relu"),
        _Stage(40, 5, 2, [72, 120, 120], [24, 32, 32], activation="relu"),
        _Stage(80, 3, 2, [240, 200, 184, 184]),
        _Stage(112, 3, 1, [480, 672], [120, 168]),
        _Stage(160, 5, 2, [672, 960, 960], [168, 240, 240]),
    ],
    ("relu", "hard_sigmoid"),
)
_B0 = _Design(
    32,
    "silu",
    [
        _Stage(16, 3, 1, [32], [8]),
        _Stage(24, 3, 2, [96, 144], [4, 6]),
        _Stage(40, 5, 2, [144, 240], [6, 10]),
        _Stage(80, 3, 2, [240, 480, 480], [10, 20, 20]),
        _Stage(112, 5, 1, [480, 672, 672], [20, 28, 28]),
        _Stage(192, 5, 2, [672, 1152, 1152, 1152], [28, 48, 48, 48]),
        _Stage(320, 3, 1, [1152], [48]),
    ],
    ("silu", "sigmoid"),
)


def _v3_features(x: Tensor) -> Features:
    """Its widest convolution comes after the pool, where it costs little."""
    scales = _V3.body(x)
    x = _activated(scales[-1], 960, 1, 1, "hard_silu", "blocks_6_0_conv", "blocks_6_0_bn1")
    x = layers.GlobalAveragePooling2D(keepdims=True)(x)
    x = layers.Conv2D(1280, 1, activation="hard_silu", name="conv_head")(x)
    return Features(scales, layers.Flatten()(x))


MOBILENET_V2 = Backbone(_V2.features, Release("timm/mobilenetv2_100.ra_in1k"), "classifier")
MOBILENET_V3 = Backbone(_v3_features, Release("timm/mobilenetv3_large_100.ra_in1k"), "classifier")
EFFICIENTNET_B0 = Backbone(_B0.features, Release("timm/efficientnet_b0.ra_in1k"), "classifier")


def mobilenet_v2(
    input_shape: Shape = imagenet.SHAPE,
    classes: int = imagenet.CLASSES,
    *,
    weights: imagenet.Weights = None,
    seed: int | None = None,
) -> Model:
    """Sandler's MobileNetV2: seventeen inverted residual blocks.

    The arguments are those of `resnet18`.
    """
    return classifier(MOBILENET_V2, input_shape, classes, weights, seed)


def mobilenet_v3(
    input_shape: Shape = imagenet.SHAPE,
    classes: int = imagenet.CLASSES,
    *,
    weights: imagenet.Weights = None,
    seed: int | None = None,
) -> Model:
    """Howard's MobileNetV3-Large: fifteen blocks, eight of which weigh their channels by a gate.

    The arguments are those of `resnet18`.
    """
    return classifier(MOBILENET_V3, input_shape, classes, weights, seed)


def efficientnet_b0(
    input_shape: Shape = imagenet.SHAPE,
    classes: int = imagenet.CLASSES,
    *,
    weights: imagenet.Weights = None,
    seed: int | None = None,
) -> Model:
    """Tan and Le's EfficientNet-B0: sixteen blocks, each with a gate.

    The arguments are those of `resnet18`.
    """
    return classifier(EFFICIENTNET_B0, input_shape, classes, weights, seed)
