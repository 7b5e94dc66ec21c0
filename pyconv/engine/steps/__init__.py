"""Steps: what layers lower to. Each emits its passes, explains itself and writes itself as ONNX."""

from .base import Pointwise, Step, Taps, ancestors
from .convolution import Convolution, TransposedConvolution
from .dense import dense
from .elementwise import Activation, Dropout, Reshape
from .merging import Add, Concatenate
from .pooling import AveragePool, GlobalAveragePool, GlobalMaxPool, MaxPool, Unpool
from .resample import AxisMap, Resample
from .resizing import Reframe, Upsample
from .scaling import BatchNorm, BatchNormParameters, Coefficients, RunningBatchNorm, Scale
from .source import Source

__all__ = [
    "Activation",
    "Add",
    "AveragePool",
    "AxisMap",
    "BatchNorm",
    "BatchNormParameters",
    "Coefficients",
    "Concatenate",
    "Convolution",
    "Dropout",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "MaxPool",
    "Pointwise",
    "Reframe",
    "Resample",
    "Reshape",
    "RunningBatchNorm",
    "Scale",
    "Source",
    "Step",
    "Taps",
    "TransposedConvolution",
    "Unpool",
    "Upsample",
    "ancestors",
    "dense",
]
