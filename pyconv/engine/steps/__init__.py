"""Steps: what layers lower to. Each emits its passes, explains itself and writes itself as ONNX."""

from ..coefficients import Coefficients
from .base import Pointwise, Step, Taps, ancestors
from .convolution import Convolution, TransposedConvolution, convolution
from .dense import dense
from .dropout import ChannelDropout, Dropout
from .elementwise import Activation, Reshape
from .merging import Add, Concatenate
from .multiply import Multiply
from .pooling import AveragePool, GlobalAveragePool, GlobalMaxPool, MaxPool, Unpool
from .resample import AxisMap, Resample
from .resizing import Reframe, Upsample
from .sample_norm import GroupNorm, LayerNorm
from .scaling import BatchNorm, BatchNormParameters, RunningBatchNorm, Scale
from .source import Source

__all__ = [
    "Activation",
    "Add",
    "AveragePool",
    "AxisMap",
    "BatchNorm",
    "BatchNormParameters",
    "ChannelDropout",
    "Coefficients",
    "Concatenate",
    "Convolution",
    "Dropout",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "GroupNorm",
    "LayerNorm",
    "MaxPool",
    "Multiply",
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
    "convolution",
    "dense",
]
