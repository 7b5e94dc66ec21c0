"""Each layer, loss and optimizer, as pyconv and PyTorch spell it. It imports neither."""

from collections.abc import Callable
from typing import Any, NamedTuple

# Batch, height, width and channels. The usual size is 32 images of 32×32×32.
SIZES = {"tiny": (2, 8, 8, 3), "usual": (32, 32, 32, 32), "large": (80, 64, 64, 32)}


class Part(NamedTuple):
    """`ours` takes pyconv's `layers` and a tensor. `theirs` takes `torch.nn` and the channels."""

    ours: Callable[[Any, Any], Any]
    theirs: Callable[[Any, int], Callable[[Any], Any]]


def _convolution(size: int, stride: int = 1, dilation: int = 1) -> Part:
    padding = size // 2 * dilation
    return Part(
        lambda of, x: of.Conv2D(x.dims[-1], size, stride, padding, dilation_rate=dilation)(x),
        lambda nn, c: nn.Conv2d(c, c, size, stride, padding, dilation),
    )


def _layer(name: str, arguments: tuple[Any, ...], theirs: Callable[[Any, int], Any]) -> Part:
    return Part(lambda of, x: getattr(of, name)(*arguments)(x), theirs)


def _unpooled(of: Any, x: Any) -> Any:
    pool = of.MaxPooling2D(2)
    return of.MaxUnpooling2D(pool)(pool(x))


def _their_unpooled(nn: Any, _: int) -> Callable[[Any], Any]:
    return lambda x: nn.functional.max_unpool2d(*nn.functional.max_pool2d_with_indices(x, 2), 2)


def _their_concatenation(_: Any, __: int) -> Callable[[Any], Any]:
    import torch

    return lambda x: torch.cat([x, x], dim=1)


def _their_dense(nn: Any, _: int) -> Any:
    linear = nn.Sequential(nn.Flatten(), nn.LazyLinear(64))
    linear.register_forward_pre_hook(lambda _, inputs: inputs[0].permute(0, 2, 3, 1))
    return linear


LAYERS = {
    "Conv2D 1×1": _convolution(1),
    "Conv2D 3×3": _convolution(3),
    "Conv2D 3×3, stride 2": _convolution(3, stride=2),
    "Conv2D 3×3, dilation 2": _convolution(3, dilation=2),
    "Conv2D 7×7": _convolution(7),
    "Conv2D 9×9, stride 3": _convolution(9, stride=3),
    "Conv2DTranspose": Part(
        lambda of, x: of.Conv2DTranspose(x.dims[-1], 2, 2)(x),
        lambda nn, c: nn.ConvTranspose2d(c, c, 2, 2),
    ),
    "Dense": Part(lambda of, x: of.Dense(64)(of.Flatten()(x)), _their_dense),
    "MaxPooling2D": _layer("MaxPooling2D", (2,), lambda nn, _: nn.MaxPool2d(2)),
    "MaxPooling2D 3×3": _layer("MaxPooling2D", (3, 2, 1), lambda nn, _: nn.MaxPool2d(3, 2, 1)),
    "AveragePooling2D": _layer("AveragePooling2D", (2,), lambda nn, _: nn.AvgPool2d(2)),
    "GlobalAveragePooling2D": _layer(
        "GlobalAveragePooling2D", (), lambda nn, _: nn.AdaptiveAvgPool2d(1)
    ),
    "GlobalMaxPooling2D": _layer("GlobalMaxPooling2D", (), lambda nn, _: nn.AdaptiveMaxPool2d(1)),
    "MaxUnpooling2D": Part(_unpooled, _their_unpooled),
    "UpSampling2D": _layer("UpSampling2D", (2,), lambda nn, _: nn.Upsample(scale_factor=2)),
    "UpSampling2D, bilinear": Part(
        lambda of, x: of.UpSampling2D(2, interpolation="bilinear")(x),
        lambda nn, _: nn.Upsample(scale_factor=2, mode="bilinear"),
    ),
    "ZeroPadding2D": _layer("ZeroPadding2D", (1,), lambda nn, _: nn.ZeroPad2d(1)),
    "Cropping2D": _layer("Cropping2D", (1,), lambda nn, _: nn.ZeroPad2d(-1)),
    "BatchNormalization": _layer("BatchNormalization", (), lambda nn, c: nn.BatchNorm2d(c)),
    "Rescaling": _layer("Rescaling", (0.5,), lambda _, __: lambda x: x * 0.5),
    "Normalization": _layer(
        "Normalization", (), lambda nn, c: nn.BatchNorm2d(c, affine=False).eval()
    ),
    "Dropout": _layer("Dropout", (0.5,), lambda nn, _: nn.Dropout(0.5)),
    "ReLU": _layer("ReLU", (), lambda nn, _: nn.ReLU()),
    "LeakyReLU": _layer("LeakyReLU", (), lambda nn, _: nn.LeakyReLU(0.3)),
    "sigmoid": _layer("Activation", ("sigmoid",), lambda nn, _: nn.Sigmoid()),
    "tanh": _layer("Activation", ("tanh",), lambda nn, _: nn.Tanh()),
    "softmax": _layer(
        "Activation", ("softmax",), lambda _, __: lambda x: x.permute(0, 2, 3, 1).softmax(-1)
    ),
    "Add": Part(lambda of, x: of.Add()([x, x]), lambda _, __: lambda x: x + x),
    "Concatenate": Part(lambda of, x: of.Concatenate()([x, x]), _their_concatenation),
}


def _dice(_: Any, x: Any, target: Any) -> Any:
    x = x.softmax(-1)
    return 1 - (2 * (x * target).sum(0) / (x.sum(0) + target.sum(0))).mean()


# pyconv's name, and PyTorch's loss of `torch.nn.functional`, logits and targets as rows.
LOSSES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "categorical_crossentropy": lambda of, x, target: of.cross_entropy(x, target),
    "binary_crossentropy": lambda of, x, target: of.binary_cross_entropy_with_logits(x, target),
    "mse": lambda of, x, target: of.mse_loss(x, target),
    "dice": _dice,
}

# The name in both, and the settings in pyconv and in PyTorch. RMSprop has no fused form there.
OPTIMIZERS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "SGD": ({"momentum": 0.9}, {"momentum": 0.9, "fused": True}),
    "Adam": ({}, {"fused": True}),
    "AdamW": ({}, {"fused": True}),
    "RMSprop": ({}, {"foreach": True}),
}
