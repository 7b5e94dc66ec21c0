"""ONNX Runtime at its best: fixed shapes, every graph optimisation, and channels-first images."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import torch

from .base import Engine
from .for_torch import net_for
from .workload import Array


class OnnxRuntime(Engine):
    """Runs what PyTorch exports."""

    version = onnxruntime.__version__

    def images(self, x: Array) -> Any:
        return np.ascontiguousarray(x.transpose(0, 3, 1, 2))

    def predictor(self) -> Callable[[Any], Array]:
        net = net_for(self.workload)
        net.for_inference()
        example = torch.from_numpy(self.images(self.workload.batches(1)[0][0]))
        exported = io.BytesIO()
        torch.onnx.export(net, (example,), exported, input_names=["x"], dynamo=False)
        session = onnxruntime.InferenceSession(
            exported.getvalue(), providers=["CPUExecutionProvider"]
        )
        return lambda x: session.run(None, {"x": x})[0]
