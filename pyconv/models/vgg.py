"""VGG-16, with Keras's layer names."""

from .. import layers
from ..core.layer import Tensor, known
from ..support.validation import format_shape
from . import imagenet
from .head import head_for
from .imagenet import TorchModule
from .model import Model
from .start import Shape, image_input

RELEASE = imagenet.Release("timm/vgg16.tv_in1k", 0.875, "bilinear")

_BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
_DENSE_UNITS = 4096
_MIN_SIDE = 2 ** len(_BLOCKS)
_MAP_SIDE = 7  # what fc1 reads of a 224×224 image


def _sources() -> dict[str, TorchModule]:
    sources = {
        "fc1": TorchModule("pre_logits.fc1", (_MAP_SIDE, _MAP_SIDE)),
        "fc2": TorchModule("pre_logits.fc2", (1, 1)),
        imagenet.HEAD: TorchModule("head.fc"),
    }
    place = 0  # PyTorch counts each ReLU and each pool as a module
    for block, widths in enumerate(_BLOCKS, 1):
        for number in range(1, len(widths) + 1):
            sources[f"block{block}_conv{number}"] = TorchModule(f"features.{place}")
            place += 2
        place += 1
    return sources


def _blocks(x: Tensor) -> Tensor:
    for block, widths in enumerate(_BLOCKS, 1):
        for number, filters in enumerate(widths, 1):
            x = layers.Conv2D(
                filters,
                3,
                padding="same",
                activation="relu",
                kernel_initializer="he_uniform",
                name=f"block{block}_conv{number}",
            )(x)
        x = layers.MaxPooling2D(2, name=f"block{block}_pool")(x)
    return x


def _dense_layers(x: Tensor) -> Tensor:
    height, width, _ = known(x.dims)
    if max(height, width) > _MAP_SIDE:
        # Averaging larger maps down keeps fc1 at its 100 million weights.
        down, across = max(1, height // _MAP_SIDE), max(1, width // _MAP_SIDE)
        size = max(1, height - (_MAP_SIDE - 1) * down), max(1, width - (_MAP_SIDE - 1) * across)
        x = layers.AveragePooling2D(size, (down, across))(x)
    x = layers.Flatten()(x)
    for name in ("fc1", "fc2"):
        x = layers.Dense(_DENSE_UNITS, "relu", kernel_initializer="he_uniform", name=name)(x)
    return x


def vgg16(
    input_shape: Shape = imagenet.SHAPE,
    classes: int = imagenet.CLASSES,
    *,
    weights: imagenet.Weights = None,
    seed: int | None = None,
) -> Model:
    """Simonyan and Zisserman's VGG-16: thirteen 3×3 convolutions and three dense layers.

    The arguments are those of `resnet18`. Images need at least 32 pixels a side. A new head on
    pretrained weights reads the mean of each last map, in place of the dense layers, and only then
    may the height and width be None.
    """
    start, new_head = image_input(input_shape), imagenet.replaces_head(weights, classes)
    if any(not new_head if side is None else side < _MIN_SIDE for side in start.dims[:2]):
        raise ValueError(
            f"input_shape is {format_shape(start.dims)}; "
            "VGG-16 needs a height and a width of at least "
            f"{_MIN_SIDE}. Resize the images, or use resnet18, which takes any size."
        )
    x = _blocks(layers.Normalization()(start) if weights is None else imagenet.normalized(start))
    x = layers.GlobalAveragePooling2D()(x) if new_head else _dense_layers(x)
    if weights is None:
        return Model(start, layers.Dense(*head_for(classes), name=imagenet.HEAD)(x), seed=seed)
    return imagenet.pretrained(
        start, x, classes, release=RELEASE, weights=weights, sources=_sources(), seed=seed
    )
