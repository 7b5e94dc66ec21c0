"""ConvNeXt: large depthwise kernels, layer normalisation, and dense layers on each pixel."""

import numpy as np

from .. import layers
from ..core.layer import Tensor
from . import imagenet
from .backbones import Backbone, Features, channels_of, classifier
from .imagenet import Release
from .model import Model
from .start import Shape

_STAGES = ((96, 3), (192, 3), (384, 9), (768, 3))  # channels and blocks
_FIRST_SCALE = 1e-6  # each block starts as next to nothing


def _normalized(x: Tensor, name: str) -> Tensor:
    return layers.LayerNormalization(epsilon=1e-6, name=name)(x)


def _block(x: Tensor, name: str) -> Tensor:
    channels = channels_of(x)
    y = layers.DepthwiseConv2D(7, padding="same", name=f"{name}_conv_dw")(x)
    y = layers.Dense(4 * channels, "gelu", name=f"{name}_mlp_fc1")(_normalized(y, f"{name}_norm"))
    y = layers.Dense(channels, name=f"{name}_mlp_fc2")(y)
    scale = layers.DepthwiseConv2D(1, use_bias=False, name=f"{name}_gamma")
    y = scale(y)
    scale.set_weights([np.full((1, 1, channels, 1), _FIRST_SCALE)])
    return layers.Add(name=f"{name}_add")([y, x])


def _features(x: Tensor) -> Features:
    scales: list[Tensor] = []
    for index, (channels, depth) in enumerate(_STAGES):
        name = f"stages_{index}"
        if scales:
            x = _normalized(x, f"{name}_downsample_0")
            x = layers.Conv2D(channels, 2, 2, name=f"{name}_downsample_1")(x)
        else:
            x = _normalized(layers.Conv2D(channels, 4, 4, name="stem_0")(x), "stem_1")
        for number in range(depth):
            x = _block(x, f"{name}_blocks_{number}")
        scales.append(x)
    return Features(scales, _normalized(layers.GlobalAveragePooling2D()(x), "head_norm"))


CONVNEXT_TINY = Backbone(_features, Release("timm/convnext_tiny.in12k_ft_in1k", 0.95), "head.fc")


def convnext_tiny(
    input_shape: Shape = imagenet.SHAPE,
    classes: int = imagenet.CLASSES,
    *,
    weights: imagenet.Weights = None,
    seed: int | None = None,
) -> Model:
    """Liu's ConvNeXt-T: eighteen blocks. Images need at least 32 pixels a side.

    The arguments are those of `resnet18`.
    """
    return classifier(CONVNEXT_TINY, input_shape, classes, weights, seed)
