"""Steps: what layers lower to. Each emits the tasks of its forward and backward pass."""

from .base import Step
from .convolution import Convolution, TransposedConvolution
from .dense import dense
from .elementwise import Activation, Add, Concatenate, Dropout, Reshape
from .pooling import MaxPool, Unpool
from .resample import AxisMap, Resample
from .scaling import BatchNorm, Coefficients, Scale
from .source import Source

__all__ = [
    "Activation",
    "Add",
    "AxisMap",
    "BatchNorm",
    "Coefficients",
    "Concatenate",
    "Convolution",
    "Dropout",
    "MaxPool",
    "Resample",
    "Reshape",
    "Scale",
    "Source",
    "Step",
    "TransposedConvolution",
    "Unpool",
    "dense",
]
