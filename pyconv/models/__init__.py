"""Ready-made networks. Each starts with a Normalization, so raw pixel values train as they are."""

from .resnet import resnet18
from .segmentation import segnet, unet
from .small import convnet, lenet5
from .vgg import vgg16

__all__ = ["convnet", "lenet5", "resnet18", "segnet", "unet", "vgg16"]
