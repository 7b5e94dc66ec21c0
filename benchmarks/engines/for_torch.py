"""PyTorch at its best: channels-last, in-place ReLU, fused Adam and no denormals."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from .base import Engine
from .pretrained_torch import pretrained_net
from .workload import BATCH_NORM_EPSILON, Array, FineTuned, Layer, Pretrained, Workload, joined

# Before the first parallel region, so that the threads inherit it.
torch.set_flush_denormal(True)

# From Keras's layout, by the number of axes. It suits transposed convolutions too.
_AXES = {1: (0,), 2: (1, 0), 4: (3, 2, 0, 1)}


class Net(nn.Module):  # type: ignore[misc]
    """Maps `(n, c, h, w)` images to channels-last logits, or to probabilities in eval mode."""

    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.binary = workload.binary
        self.kinds = [layer.kind for layer in workload.layers]
        self.blocks = nn.ModuleList(nn.Sequential(*_parts(layer)) for layer in workload.layers)
        tensors = [tensor for tensor in self.state_dict().values() if tensor.is_floating_point()]
        for tensor, weight in zip(tensors, workload.weights(), strict=True):
            tensor.copy_(torch.from_numpy(weight.transpose(_AXES[weight.ndim])))
        self.to(memory_format=torch.channels_last)

    def forward(self, x: Any) -> Any:
        kept = []
        for kind, block in zip(self.kinds, self.blocks, strict=True):
            if kind == "keep":
                kept.append(x)
            elif kind == "join":
                x = torch.cat([x, kept.pop()], dim=1)
            elif kind == "dense":
                x = block(_channels_last(x).flatten(1))
            else:
                x = block(x)
        x = _channels_last(x)
        if self.training:
            return x
        return x.sigmoid() if self.binary else x.softmax(-1)

    def for_inference(self) -> None:
        """Switch to eval mode, and fold each BatchNorm into its convolution."""
        self.eval()
        for block in self.blocks:
            if len(block) > 1 and isinstance(block[1], nn.BatchNorm2d):
                block[0] = nn.utils.fuse_conv_bn_eval(block[0], block[1])
                del block[1]
        self.to(memory_format=torch.channels_last)


def net_for(workload: Workload) -> Any:
    """Return a module with the network's weights, and a `for_inference` method."""
    return pretrained_net(workload) if isinstance(workload, Pretrained) else Net(workload)


class FromOnnx(Engine):
    """What the engines share that run PyTorch's export: fixed shapes, and channels-first images."""

    def images(self, x: Array) -> Any:
        return np.ascontiguousarray(x.transpose(0, 3, 1, 2))

    def exported(self) -> bytes:
        """Return the ONNX file, whose input is named x."""
        net, file = net_for(self.workload), io.BytesIO()
        net.for_inference()
        example = torch.from_numpy(self.images(self.workload.batches(1)[0][0]))
        torch.onnx.export(net, (example,), file, input_names=["x"], dynamo=False)
        return file.getvalue()


class Eager(Engine):
    """PyTorch, one operator at a time."""

    version = str(torch.__version__)

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        self.net = net_for(workload)

    def images(self, x: Array) -> Any:
        return torch.from_numpy(x).permute(0, 3, 1, 2)

    def labels(self, y: Array) -> Any:
        return torch.from_numpy(y.astype(np.float32 if self.workload.binary else np.int64))

    def trainer(self, learning_rate: float) -> Callable[[Any, Any], float]:
        optimizer = torch.optim.Adam(self.net.parameters(), learning_rate, fused=True)
        compute_loss = self._optimise(self._loss)

        def step(x: Any, y: Any) -> float:
            optimizer.zero_grad()
            loss = compute_loss(x, y)
            loss.backward()
            optimizer.step()
            return float(loss.item())

        return step

    def predictor(self) -> Callable[[Any], Array]:
        self.net.for_inference()
        forward = self._optimise(self.net.forward)

        def predict(x: Any) -> Any:
            with torch.inference_mode():
                return forward(x).numpy()

        return predict

    def loss_and_gradients(self, x: Any, y: Any) -> tuple[float, list[Array]]:
        # In float64, so that the referee adds no rounding of its own.
        self.net.double()
        loss = self._loss(x.double(), y.double() if self.net.binary else y)
        gradients = torch.autograd.grad(loss, list(self.net.parameters()))
        arrays = [g.numpy().transpose(np.argsort(_AXES[g.ndim])) for g in gradients]
        if isinstance(self.workload, FineTuned):
            arrays = joined(zip(self.net.layer_names(), arrays, strict=True))
        return loss.item(), arrays

    def _loss(self, x: Any, y: Any) -> Any:
        logits = self.net(x)
        if self.net.binary:
            return nn.functional.binary_cross_entropy_with_logits(logits.squeeze(-1), y)
        return nn.functional.cross_entropy(logits.flatten(0, -2), y.flatten())

    def _optimise(self, function: Callable[..., Any]) -> Any:
        return function


class Autocast(Eager):
    """Eager, with its products in bfloat16."""

    def _optimise(self, function: Callable[..., Any]) -> Any:
        return torch.autocast("cpu", torch.bfloat16)(function)


class Compiled(Eager):
    """`torch.compile` for fixed shapes, with the weights frozen for inference."""

    def _optimise(self, function: Callable[..., Any]) -> Any:
        # Earlier networks would count towards the limit past which it falls back to eager.
        torch.compiler.reset()
        torch._inductor.config.freezing = not self.net.training
        return torch.compile(function, fullgraph=True, dynamic=False)


def _channels_last(x: Any) -> Any:
    return x.permute(0, 2, 3, 1) if x.ndim == 4 else x


def _parts(layer: Layer) -> list[Any]:
    inputs, outputs = layer.input_dims[-1], layer.dims[-1]
    activation = {"relu": [nn.ReLU(inplace=True)], "tanh": [nn.Tanh()]}.get(layer.activation, [])
    match layer.kind:
        case "max_pool":
            return [nn.MaxPool2d(2)]
        case "average_pool":
            return [nn.AvgPool2d(2)]
        case "global_pool":
            return [nn.AdaptiveAvgPool2d(1)]
        case "up":
            return [nn.ConvTranspose2d(inputs, outputs, layer.kernel, layer.stride)]
        case "dense":
            return [nn.Linear(*layer.kernel_shape), *activation]
        case "conv":
            window = (layer.kernel, layer.stride, layer.padding)
            conv = nn.Conv2d(
                inputs, outputs, *window, groups=layer.groups, bias=not layer.batch_norm
            )
            batch_norm = [nn.BatchNorm2d(outputs, BATCH_NORM_EPSILON)] if layer.batch_norm else []
            return [conv, *batch_norm, *activation]
    return []
