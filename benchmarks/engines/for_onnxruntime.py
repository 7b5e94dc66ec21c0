"""ONNX Runtime at its best: fixed shapes, every graph optimisation, and channels-first images."""

from collections.abc import Callable
from typing import Any

import onnxruntime

from .for_torch import FromOnnx
from .workload import Array


class OnnxRuntime(FromOnnx):
    """Runs what PyTorch exports."""

    version = onnxruntime.__version__

    def predictor(self) -> Callable[[Any], Array]:
        session = onnxruntime.InferenceSession(self.exported(), providers=["CPUExecutionProvider"])
        return lambda x: session.run(None, {"x": x})[0]
