"""Builds small ONNX files, and runs them on ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from compare import assert_close
from onnx import helper, numpy_helper

import pyconv


def run(path, x):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(str(path), options)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def weights(*shape):
    return np.random.default_rng(shape).normal(0, 0.4, shape).astype(np.float32)


def floats(values):
    return np.array(values, np.float32)


class Graph:
    """`g.Conv("x", weights(4, 3, 3, 3), pads=...)` adds a node, and gives its output's name."""

    def __init__(self, shape, opset=17):
        self.shape, self.opset, self.nodes, self.constants = shape, opset, [], []

    def name_of(self, value):
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.array(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
            self.nodes.append(
                helper.make_node(operator, list(map(self.name_of, inputs)), names, **attributes)
            )
            return names[0] if outputs == 1 else names

        return add

    def proto(self):
        """Its output is that of the last node. Old files list their weights as inputs."""
        declare = helper.make_tensor_value_info
        inputs = [declare("x", onnx.TensorProto.FLOAT, self.shape)]
        if self.opset < 9:
            inputs += [declare(c.name, c.data_type, c.dims) for c in self.constants]
        output = declare(self.nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
        return helper.make_model(
            helper.make_graph(self.nodes, "test", inputs, [output], self.constants),
            ir_version=3 if self.opset < 9 else 9,
            opset_imports=[helper.make_opsetid("", self.opset)],
        )


def written(path, build, shape=("n", 3, 7, 8), opset=17):
    build(graph := Graph(shape, opset))
    path.write_bytes(graph.proto().SerializeToString())
    return path


def check_import(path, build, shape=("n", 3, 7, 8), opset=17, channels_first=True):
    """Compares two samples, which ONNX Runtime takes one by one, and returns the model."""
    model = pyconv.load_model(written(path, build, shape, opset))
    x = weights(2, *(side if isinstance(side, int) else 9 for side in shape[1:]))
    y = np.concatenate([run(path, sample[None]) for sample in x])
    if channels_first:
        x, y = np.moveaxis(x, 1, -1), np.moveaxis(y, 1, -1)
    assert_close(model(x), y if len(model.output_shape) > 2 else y.reshape(2, -1))
    return model


def kinds(model):
    return " ".join(layer.name for layer in model.layers)
