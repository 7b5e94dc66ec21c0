"""Layers, with Keras's names, arguments and weights. Images are (height, width, channels)."""

from ..core.layer import Layer
from .activation import ACTIVATIONS, Activation, LeakyReLU, ReLU
from .convolution import Conv2D, Conv2DTranspose
from .core import Dense, Dropout, Flatten
from .merging import Add, Concatenate
from .normalization import BatchNormalization, Normalization, Rescaling
from .pooling import (
    AveragePooling2D,
    GlobalAveragePooling2D,
    GlobalMaxPooling2D,
    MaxPooling2D,
    MaxUnpooling2D,
)
from .resizing import Cropping2D, UpSampling2D, ZeroPadding2D
from .sliding import Sliding

# What a file may name, what the app's menu offers (in this order), and what the tests must cover.
REGISTRY: dict[str, type[Layer]] = {
    kind.__name__: kind
    for kind in (
        Conv2D,
        MaxPooling2D,
        AveragePooling2D,
        Dense,
        Dropout,
        BatchNormalization,
        Activation,
        Flatten,
        GlobalAveragePooling2D,
        GlobalMaxPooling2D,
        Conv2DTranspose,
        UpSampling2D,
        ZeroPadding2D,
        Cropping2D,
        MaxUnpooling2D,
        Add,
        Concatenate,
        ReLU,
        LeakyReLU,
        Rescaling,
        Normalization,
    )
}

__all__ = [
    "ACTIVATIONS",
    "REGISTRY",
    "Activation",
    "Add",
    "AveragePooling2D",
    "BatchNormalization",
    "Concatenate",
    "Conv2D",
    "Conv2DTranspose",
    "Cropping2D",
    "Dense",
    "Dropout",
    "Flatten",
    "GlobalAveragePooling2D",
    "GlobalMaxPooling2D",
    "Layer",
    "LeakyReLU",
    "MaxPooling2D",
    "MaxUnpooling2D",
    "Normalization",
    "ReLU",
    "Rescaling",
    "Sliding",
    "UpSampling2D",
    "ZeroPadding2D",
]
