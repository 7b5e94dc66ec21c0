"""Models, and ready-made networks. Those start with a Normalization, so raw pixel values train."""

from .head import with_new_head
from .loading import load_model
from .model import Model
from .resnet import resnet18
from .segmentation import segnet, unet
from .sequential import Sequential
from .small import convnet, lenet5
from .vgg import vgg16

__all__ = [
    "Model",
    "Sequential",
    "convnet",
    "lenet5",
    "load_model",
    "resnet18",
    "segnet",
    "unet",
    "vgg16",
    "with_new_head",
]
