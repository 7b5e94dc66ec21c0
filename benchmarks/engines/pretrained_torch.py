"""Pretrained networks in PyTorch: timm's own, and leaner forms of VGG-16 and ResNet-18."""

import re
from itertools import pairwise
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from .workload import FineTuned, Pretrained

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _Classifier(nn.Module):  # type: ignore[misc]
    """Maps `(n, 3, h, w)` images from 0 to 255 to logits, or to probabilities in eval mode."""

    binary = False

    def logits(self, x: Any) -> Any:
        raise NotImplementedError

    def forward(self, x: Any) -> Any:
        logits = self.logits(torch.addcmul(self.shift, x, self.scale))
        return logits if self.training else logits.softmax(-1)

    def for_inference(self) -> None:
        """Switch to eval mode and channels-last, and fold each BatchNorm into its convolution."""
        self.eval()
        for module in list(self.modules()):
            children = list(module.named_children())
            for (name, conv), (norm_name, norm) in pairwise(children):
                if isinstance(norm, nn.BatchNorm2d):
                    setattr(module, name, nn.utils.fuse_conv_bn_eval(conv, norm))
                    setattr(module, norm_name, nn.Identity())
        self.to(memory_format=torch.channels_last)


class _Vgg16(_Classifier):
    def __init__(self) -> None:
        super().__init__()
        self.features, channels = nn.Sequential(), 3
        for width, count in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
            for _ in range(count):
                self.features.extend([nn.Conv2d(channels, width, 3, 1, 1), nn.ReLU(inplace=True)])
                channels = width
            self.features.append(nn.MaxPool2d(2))
        # timm runs these as convolutions. As in torchvision they are dense, which is quicker.
        self.pre_logits = nn.ModuleDict(
            {"fc1": nn.Linear(512 * 7 * 7, 4096), "fc2": nn.Linear(4096, 4096)}
        )
        self.head = nn.ModuleDict({"fc": nn.Linear(4096, 1000)})

    def logits(self, x: Any) -> Any:
        x = self.features(x).flatten(1)
        for dense in self.pre_logits.values():
            x = dense(x).relu_()
        return self.head["fc"](x)


class _Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = width // inputs
        self.conv1 = nn.Conv2d(inputs, width, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.downsample = nn.Sequential()
        if stride > 1:
            shortcut = nn.Conv2d(inputs, width, 1, stride, bias=False)
            self.downsample.extend([shortcut, nn.BatchNorm2d(width)])

    def forward(self, x: Any) -> Any:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return branch.add_(self.downsample(x)).relu_()


class _Resnet18(_Classifier):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(inputs, width), _Block(width, width))
            for inputs, width in ((64, 64), (64, 128), (128, 256), (256, 512))
        )
        self.fc = nn.Linear(512, 1000)

    def logits(self, x: Any) -> Any:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


class _Timm(_Classifier):
    def __init__(self, workload: Pretrained) -> None:
        import timm

        super().__init__()
        self.net = timm.create_model(workload.repository.removeprefix("timm/"))
        self.net.load_state_dict(load_file(workload.file), assign=True)
        if isinstance(workload, FineTuned):
            self.net.reset_classifier(workload.classes)
            head = self.net.get_classifier()
            kernel, bias = map(torch.from_numpy, workload.head(head.in_features))
            head.load_state_dict({"weight": kernel.T, "bias": bias})
        self.to(memory_format=torch.channels_last)

    def logits(self, x: Any) -> Any:
        return self.net(x)

    def for_inference(self) -> None:
        """Switch to eval mode. Its BatchNorms hold activations, so the exporter folds them."""
        self.eval()

    def layer_names(self) -> list[str]:
        """Return the name of the layer that each parameter has in pyconv."""
        head = set(self.net.get_classifier().parameters())
        return [
            "predictions"
            if each in head
            else re.sub(r"\.(weight|bias)$", "", name).replace(".", "_")
            for name, each in self.net.named_parameters()
        ]


def _lean(kind: type[_Classifier], file: str) -> Any:
    """Load the weights with no second copy, as a user short of memory would."""
    with torch.device("meta"):
        net = kind()
    shapes = {name: tensor.shape for name, tensor in net.state_dict().items()}
    tensors = {name: tensor.view(shapes[name]) for name, tensor in load_file(file).items()}
    net.load_state_dict(tensors, assign=True)
    return net


def pretrained_net(workload: Pretrained) -> Any:
    """Return the network with its weights."""
    kind = {"vgg16": _Vgg16, "resnet18": _Resnet18}.get(workload.words)
    net = _lean(kind, workload.file) if kind else _Timm(workload)
    mean, deviation = torch.tensor([_MEAN, _DEVIATION]).view(2, 3, 1, 1)
    net.scale, net.shift = 1 / (255 * deviation), -mean / deviation
    return net
