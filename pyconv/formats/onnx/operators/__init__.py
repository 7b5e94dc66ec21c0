"""What each ONNX operator becomes. It takes a node, and gives the value of each output."""

from collections.abc import Callable

from ..node import OnnxNode, Value
from . import arithmetic, resizing, shaping, sliding

OPERATORS: dict[str, Callable[[OnnxNode], Value | list[Value]]] = {
    "Add": arithmetic.add,
    "AveragePool": sliding.average_pool,
    "BatchNormalization": arithmetic.batch_normalization,
    "Cast": shaping.cast,
    "Clip": arithmetic.clip,
    "Concat": shaping.concat,
    "Conv": sliding.convolution,
    "ConvTranspose": sliding.transposed_convolution,
    "Div": arithmetic.multiply,
    "Dropout": arithmetic.dropout,
    "Expand": shaping.repeat,
    "Flatten": shaping.reshape,
    "Gemm": arithmetic.matrix_product,
    "GlobalAveragePool": sliding.global_pool,
    "GlobalMaxPool": sliding.global_pool,
    "Identity": OnnxNode.view,
    "LeakyRelu": arithmetic.activation,
    "LogSoftmax": arithmetic.softmax,  # only at the end, where probabilities stand in for it
    "MatMul": arithmetic.matrix_product,
    "MaxPool": sliding.max_pool,
    "MaxUnpool": resizing.max_unpool,
    "Mul": arithmetic.multiply,
    "Pad": resizing.pad,
    "ReduceMax": sliding.reduction,
    "ReduceMean": sliding.reduction,
    "Relu": arithmetic.activation,
    "Reshape": shaping.reshape,
    "Resize": resizing.resize,
    "ScatterElements": resizing.scatter,
    "Shape": shaping.shape,
    "Sigmoid": arithmetic.activation,
    "Slice": resizing.crop,
    "Softmax": arithmetic.softmax,
    "Squeeze": shaping.reshape,
    "Sub": arithmetic.add,
    "Sum": arithmetic.add,
    "Tanh": arithmetic.activation,
    "Tile": shaping.repeat,
    "Transpose": shaping.transpose,
    "Unsqueeze": shaping.reshape,
    "Upsample": resizing.resize,
}
