"""What the published networks share. A layer has the name of timm's module, with _ for each dot."""

from collections.abc import Callable
from typing import NamedTuple

from .. import layers
from ..core.layer import Tensor, ancestors, known
from . import imagenet
from .head import head_for
from .model import Model
from .start import Shape, image_input


class Features(NamedTuple):
    """The last block's output at each scale, from the finest, and the vector that a head reads."""

    scales: list[Tensor]
    pooled: Tensor


class Backbone(NamedTuple):
    """A network without its last layer, which is the module `head` in its published weights."""

    features: Callable[[Tensor], Features]
    release: imagenet.Release
    head: str


def normalized_conv(
    x: Tensor, filters: int | None, size: int, strides: int, conv_name: str, norm_name: str
) -> Tensor:
    """A convolution with PyTorch's padding, depthwise if it has no `filters`, and a BatchNorm."""
    window = size, strides, size // 2
    if filters is None:
        x = layers.DepthwiseConv2D(*window, use_bias=False, name=conv_name)(x)
    else:
        x = layers.Conv2D(filters, *window, use_bias=False, name=conv_name)(x)
    return layers.BatchNormalization(epsilon=1e-5, name=norm_name)(x)


def channels_of(x: Tensor) -> int:
    """The length of its last axis."""
    return known(x.dims[-1:])[0]


def encoded(
    backbone: Backbone, start: Tensor, weights: imagenet.Weights
) -> tuple[Tensor, Features]:
    """The standardised pixels, and the features of them."""
    pixels = layers.Normalization()(start) if weights is None else imagenet.normalized(start)
    return pixels, backbone.features(pixels)


def modules_between(pixels: Tensor, end: Tensor) -> dict[str, imagenet.TorchModule]:
    """The module that each layer on the way is."""
    return {x.name: imagenet.TorchModule(x.name) for x in ancestors(end, pixels)[1:]}


def classifier(
    backbone: Backbone,
    input_shape: Shape,
    classes: int,
    weights: imagenet.Weights,
    seed: int | None,
) -> Model:
    """The whole network. The arguments are those of `resnet18`."""
    start = image_input(input_shape)
    pixels, (_, x) = encoded(backbone, start, weights)
    if weights is None:
        return Model(start, layers.Dense(*head_for(classes), name=imagenet.HEAD)(x), seed=seed)
    sources = modules_between(pixels, x) | {imagenet.HEAD: imagenet.TorchModule(backbone.head)}
    return imagenet.pretrained(
        start, x, classes, release=backbone.release, weights=weights, sources=sources, seed=seed
    )
