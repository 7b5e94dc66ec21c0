"""He's residual networks."""

from collections.abc import Sequence
from functools import partial

from .. import layers
from ..core.layer import Tensor
from . import imagenet
from .backbones import Backbone, Features, channels_of, classifier, normalized_conv
from .imagenet import Release
from .model import Model
from .start import Shape

_WIDTHS = (64, 128, 256, 512)
# A block's convolutions: each one's size, and its filters as a multiple of the stage's width.
_Block = Sequence[tuple[int, int]]
_BASIC, _BOTTLENECK = ((3, 1), (3, 1)), ((1, 1), (3, 1), (1, 4))


def _block(x: Tensor, block: _Block, width: int, strides: int, name: str) -> Tensor:
    branch, strided = x, [size for size, _ in block].index(3) + 1
    for number, (size, factor) in enumerate(block, 1):
        if number > 1:
            branch = layers.ReLU(name=f"{name}_relu{number - 1}")(branch)
        names = f"{name}_conv{number}", f"{name}_bn{number}"
        step = strides if number == strided else 1
        branch = normalized_conv(branch, width * factor, size, step, *names)
    if (filters := channels_of(branch)) != channels_of(x):
        x = normalized_conv(x, filters, 1, strides, f"{name}_downsample_0", f"{name}_downsample_1")
    x = layers.Add(name=f"{name}_add")([branch, x])
    return layers.ReLU(name=f"{name}_relu{len(block)}")(x)


def _features(block: _Block, depths: Sequence[int], x: Tensor) -> Features:
    scales = [layers.ReLU(name="relu1")(normalized_conv(x, _WIDTHS[0], 7, 2, "conv1", "bn1"))]
    x = layers.MaxPooling2D(3, 2, 1, name="pool1")(scales[0])
    for stage, (width, depth) in enumerate(zip(_WIDTHS, depths, strict=True), 1):
        for number in range(depth):
            strides = 2 if stage > 1 and number == 0 else 1
            x = _block(x, block, width, strides, f"layer{stage}_{number}")
        scales.append(x)
    return Features(scales, layers.GlobalAveragePooling2D()(x))


RESNET18 = Backbone(
    partial(_features, _BASIC, (2, 2, 2, 2)), Release("timm/resnet18.a1_in1k", 0.95), "fc"
)
RESNET50 = Backbone(
    partial(_features, _BOTTLENECK, (3, 4, 6, 3)), Release("timm/resnet50.a1_in1k", 0.95), "fc"
)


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
    return classifier(RESNET18, input_shape, classes, weights, seed)


def resnet50(
    input_shape: Shape = imagenet.SHAPE,
    classes: int = imagenet.CLASSES,
    *,
    weights: imagenet.Weights = None,
    seed: int | None = None,
) -> Model:
    """He's ResNet-50: sixteen blocks, each of which narrows its channels, filters and widens them.

    The arguments are those of `resnet18`.
    """
    return classifier(RESNET50, input_shape, classes, weights, seed)
