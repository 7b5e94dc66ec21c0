"""Layers, with Keras's names, arguments and weights. Images are (height, width, channels)."""

from ..core.layer import Layer
from .activation import ACTIVATIONS, Activation, LeakyReLU, ReLU, Softmax
from .convolution import Conv1D, Conv2D, Conv2DTranspose
from .core import Dense, Dropout, Flatten, Reshape, SpatialDropout2D
from .depthwise import DepthwiseConv2D, SeparableConv2D
from .merging import Add, Concatenate, Multiply
from .normalization import BatchNormalization, GroupNormalization, LayerNormalization
from .pooling import (
    AveragePooling1D,
    AveragePooling2D,
    GlobalAveragePooling1D,
    GlobalAveragePooling2D,
    GlobalMaxPooling1D,
    GlobalMaxPooling2D,
    MaxPooling1D,
    MaxPooling2D,
    MaxUnpooling2D,
)
from .rescaling import Normalization, Rescaling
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
        DepthwiseConv2D,
        SeparableConv2D,
        LayerNormalization,
        GroupNormalization,
        SpatialDropout2D,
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
        Multiply,
        Softmax,
        Reshape,
        Conv1D,
        MaxPooling1D,
        AveragePooling1D,
        GlobalAveragePooling1D,
        GlobalMaxPooling1D,
    )
}

__all__ = [
    "ACTIVATIONS",
    "REGISTRY",
    "Activation",
    "Add",
    "AveragePooling1D",
    "AveragePooling2D",
    "BatchNormalization",
    "Concatenate",
    "Conv1D",
    "Conv2D",
    "Conv2DTranspose",
    "Cropping2D",
    "Dense",
    "DepthwiseConv2D",
    "Dropout",
    "Flatten",
    "GlobalAveragePooling1D",
    "GlobalAveragePooling2D",
    "GlobalMaxPooling1D",
    "GlobalMaxPooling2D",
    "GroupNormalization",
    "Layer",
    "LayerNormalization",
    "LeakyReLU",
    "MaxPooling1D",
    "MaxPooling2D",
    "MaxUnpooling2D",
    "Multiply",
    "Normalization",
    "ReLU",
    "Rescaling",
    "Reshape",
    "SeparableConv2D",
    "Sliding",
    "Softmax",
    "SpatialDropout2D",
    "UpSampling2D",
    "ZeroPadding2D",
]
