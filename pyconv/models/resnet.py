"""ResNet-18, with PyTorch's padding and layer names."""

from .. import layers
from ..core.layer import Tensor, ancestors
from . import imagenet
from .head import head_for
from .imagenet import TorchModule
from .model import Model
from .start import Shape, image_input

RELEASE = imagenet.Release("timm/resnet18.a1_in1k", 0.95, "bicubic")

_WIDTHS = (64, 128, 256, 512)


def _normalized_conv(
    x: Tensor, filters: int, size: int, strides: int, conv_name: str, norm_name: str
) -> Tensor:
    x = layers.Conv2D(filters, size, strides, size // 2, use_bias=False, name=conv_name)(x)
    return layers.BatchNormalization(epsilon=1e-5, name=norm_name)(x)


def _block(x: Tensor, filters: int, name: str) -> Tensor:
    strides = 1 if filters == x.dims[-1] else 2
    branch = _normalized_conv(x, filters, 3, strides, f"{name}_conv1", f"{name}_bn1")
    branch = layers.ReLU(name=f"{name}_relu1")(branch)
    branch = _normalized_conv(branch, filters, 3, 1, f"{name}_conv2", f"{name}_bn2")
    if strides > 1:
        x = _normalized_conv(x, filters, 1, strides, f"{name}_downsample_0", f"{name}_downsample_1")
    return layers.ReLU(name=f"{name}_relu2")(layers.Add(name=f"{name}_add")([branch, x]))


def _features(x: Tensor) -> Tensor:
    x = layers.ReLU(name="relu1")(_normalized_conv(x, _WIDTHS[0], 7, 2, "conv1", "bn1"))
    x = layers.MaxPooling2D(3, 2, 1, name="pool1")(x)
    for stage, filters in enumerate(_WIDTHS, 1):
        for block in range(2):
            x = _block(x, filters, f"layer{stage}_{block}")
    return layers.GlobalAveragePooling2D()(x)


def resnet18(
    input_shape: Shape = imagenet.SHAPE,
    classes: int = imagenet.CLASSES,
    *,
    weights: imagenet.Weights = None,
    seed: int | None = None,
) -> Model:
    """He's ResNet-18: eight blocks, each of which adds two convolutions' result to its input.

    Args:
        input_shape: (height, width, channels), where the first two may be None. Pretrained
            weights take RGB or grey, from 0 to 255.
        classes: With `weights`, 1000 keeps ImageNet's head and class names. Any other number
            freezes the base, and puts a softmax that starts at zero on it.
        weights: None for random ones, "imagenet" to download timm's once, or the path of a copy
            of that safetensors file.
        seed: As for `Model`.
    """
    start = image_input(input_shape)
    if weights is None:
        x = _features(layers.Normalization()(start))
        return Model(start, layers.Dense(*head_for(classes), name=imagenet.HEAD)(x), seed=seed)
    pixels = imagenet.normalized(start)
    x = _features(pixels)
    sources = {t.name: TorchModule(t.name.replace("_", ".")) for t in ancestors(x, pixels)[1:]}
    sources[imagenet.HEAD] = TorchModule("fc")
    return imagenet.pretrained(
        start, x, classes, release=RELEASE, weights=weights, sources=sources, seed=seed
    )
