"""OpenVINO at its best in float32: fixed shapes, every processor on one request, and no copies."""

from collections.abc import Callable
from typing import Any

import openvino

from .for_torch import FromOnnx
from .workload import Array

_SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",  # its default is bfloat16, where the processor has that
    "PERFORMANCE_HINT": "LATENCY",
    "ENABLE_HYPER_THREADING": True,
}


class OpenVino(FromOnnx):
    """Runs what PyTorch exports."""

    version = openvino.__version__.partition("-")[0]

    def predictor(self) -> Callable[[Any], Array]:
        core = openvino.Core()
        model = core.compile_model(core.read_model(self.exported()), "CPU", _SETTINGS)
        request = model.create_infer_request()
        return lambda x: request.infer(x, share_inputs=True, share_outputs=True)[0]
