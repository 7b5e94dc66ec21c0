"""Encoder-decoders, which give a class to every pixel of an image of any size."""

from .. import layers
from ..core.layer import Tensor
from ..support.validation import check_choice, check_int
from .backbones import Backbone, encoded, modules_between
from .head import head_for
from .imagenet import Weights, fill
from .mobile import EFFICIENTNET_B0, MOBILENET_V2, MOBILENET_V3
from .model import Model
from .resnet import RESNET18, RESNET50
from .start import Shape, image_input

ENCODERS = {
    "mobilenet_v2": MOBILENET_V2,
    "mobilenet_v3": MOBILENET_V3,
    "efficientnet_b0": EFFICIENTNET_B0,
    "resnet18": RESNET18,
    "resnet50": RESNET50,
}

_DECODER = (1, 1, 2, 4, 6)  # its filters on an encoder, in widths, from the finest scale
_MAX_FILTERS = 2048  # twice the papers' widest layer


def _widths(width: int, depth: int, levels_below: int) -> list[int]:
    """The filters at each of `depth` scales, and at so many further ones."""
    first, levels = check_int("width", width), check_int("depth", depth, 1, 10) + levels_below
    widths = [first << level for level in range(levels)]
    if widths[-1] > _MAX_FILTERS:
        raise ValueError(
            f"A width of {width} and a depth of {depth} give {widths[-1]:,} filters in the deepest "
            f"layer; expected at most {_MAX_FILTERS:,}. Lower either."
        )
    return widths


def _convolutions(x: Tensor, *widths: int) -> Tensor:
    for filters in widths:
        x = layers.Conv2D(filters, 3, padding="same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization()(x))
    return x


def _pool() -> layers.MaxPooling2D:
    # Rounding an odd side up loses no row, so the decoder can reach every pixel again.
    return layers.MaxPooling2D(2, padding="same")


def _per_pixel_head(x: Tensor, classes: int) -> Tensor:
    filters, activation = head_for(classes)
    return layers.Conv2D(filters, 1, activation=activation)(x)


def _on_an_encoder(
    start: Tensor, backbone: Backbone, weights: Weights, width: int, depth: int
) -> Tensor:
    """A thin decoder, of one convolution at each scale."""
    pixels, (scales, _) = encoded(backbone, start, weights)
    *skips, x = pixels, *scales[: check_int("depth", depth, 1, len(_DECODER))]
    if weights is not None:
        fill(x, backbone.release, weights, modules_between(pixels, x))
    for skip, factor in reversed(list(zip(skips, _DECODER, strict=False))):
        x = layers.Concatenate(crop=True)([layers.UpSampling2D(2)(x), skip])
        x = _convolutions(x, factor * width)
    return x


def unet(
    input_shape: Shape,
    classes: int,
    *,
    width: int = 16,
    depth: int | None = None,
    encoder: str | None = None,
    weights: Weights = None,
    seed: int | None = None,
) -> Model:
    """Ronneberger's U-Net, with padding and BatchNorm: each encoder scale is joined to the decoder.

    Args:
        input_shape: (height, width, channels). With (None, None, channels) it trains at one size
            and predicts at any other. The output always has the input's height and width.
        classes: How many, the background included. Two give one sigmoid, and more a softmax.
        width: The filters at full resolution. They grow after each halving.
        depth: How many times the image is halved: by default 3, or 5 with an `encoder`.
        encoder: One of `ENCODERS`, in place of the plain one.
        weights: The encoder's, as for `resnet18`. Every layer trains.
        seed: As for `Model`.
    """
    if encoder is not None:
        backbone = ENCODERS[check_choice("encoder", encoder, ENCODERS)]
        start, depth = image_input(input_shape), len(_DECODER) if depth is None else depth
        x = _on_an_encoder(start, backbone, weights, _widths(width, 1, 0)[0], depth)
        model = Model(start, _per_pixel_head(x, classes), seed=seed)
        if weights is not None:
            any_size = None, None, start.dims[-1]
            model.input_range, model.recipe = (0.0, 255.0), backbone.release.recipe(any_size)
        return model
    if weights is not None:
        raise ValueError(
            f"weights is {weights!r}, but the plain U-Net has no published ones. Give an encoder "
            'too, such as encoder="mobilenet_v3".'
        )
    *widths, bottom = _widths(width, 3 if depth is None else depth, levels_below=1)
    start = image_input(input_shape)
    x, skips = layers.Normalization()(start), []
    for filters in widths:
        skips.append(_convolutions(x, filters, filters))
        x = _pool()(skips[-1])
    x = _convolutions(x, bottom, bottom)
    for filters in reversed(widths):
        x = layers.Conv2DTranspose(filters, 2, strides=2)(x)
        x = _convolutions(layers.Concatenate(crop=True)([x, skips.pop()]), filters, filters)
    return Model(start, _per_pixel_head(x, classes), seed=seed)


def segnet(
    input_shape: Shape, classes: int, *, width: int = 16, depth: int = 3, seed: int | None = None
) -> Model:
    """Badrinarayanan's SegNet: the decoder puts values back where the pools found their maxima.

    The arguments are those of a `unet` without an encoder.
    """
    widths = _widths(width, depth, levels_below=0)
    start = image_input(input_shape)
    x, pools = layers.Normalization()(start), [_pool() for _ in widths]
    for filters, pool in zip(widths, pools, strict=True):
        x = pool(_convolutions(x, filters, filters))
    for level in reversed(range(len(widths))):
        x = layers.MaxUnpooling2D(pools[level])(x)
        x = _convolutions(x, widths[level], widths[max(0, level - 1)])
    return Model(start, _per_pixel_head(x, classes), seed=seed)
