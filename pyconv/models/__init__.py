"""Models, and ready-made networks. Those start with a Normalization, so raw pixel values train."""

from .convnext import convnext_tiny
from .head import with_new_head
from .loading import load_model
from .mobile import efficientnet_b0, mobilenet_v2, mobilenet_v3
from .model import Model
from .resnet import resnet18, resnet50
from .segmentation import segnet, unet
from .sequential import Sequential
from .small import convnet, lenet5
from .vgg import vgg16

__all__ = [
    "Model",
    "Sequential",
    "convnet",
    "convnext_tiny",
    "efficientnet_b0",
    "lenet5",
    "load_model",
    "mobilenet_v2",
    "mobilenet_v3",
    "resnet18",
    "resnet50",
    "segnet",
    "unet",
    "vgg16",
    "with_new_head",
]
