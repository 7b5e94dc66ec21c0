"""The table of suites. To add one, write a function that yields `Result`s, and give it a row.

A suite's module is imported only when it runs, since some need Qt or matplotlib.
"""

import importlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

from ..harness.options import Options
from ..harness.results import Result

SuiteFunction = Callable[[Options], Iterator[Result]]


class Suite(NamedTuple):
    """A function as `module:name`, its line of help, and whether it runs when none is named."""

    function: str
    summary: str
    default: bool = False

    def load(self) -> SuiteFunction:
        """Import the function."""
        module, name = self.function.split(":")
        return cast("SuiteFunction", getattr(importlib.import_module(f".{module}", __name__), name))


SUITES = {
    "train": Suite("steps:train", "A training step on the five standard networks", default=True),
    "random": Suite("steps:random", "A training step on networks drawn from --seed", default=True),
    "unet": Suite("steps:unet", "A training step on a U-Net", default=True),
    "predict": Suite("steps:predict", "Inference, at batch 1 and the training batch", default=True),
    "avx2": Suite("steps:avx2", "A training step, with every engine held to AVX2", default=True),
    "fit": Suite("steps:fit", "A step within pyconv's fit, against a bare one", default=True),
    "threads": Suite("steps:threads", "Two threads against one", default=True),
    "parts": Suite("parts:parts", "Each layer, loss and optimizer alone", default=True),
    "script": Suite("script:script", "A whole script's time and peak memory", default=True),
    "accuracy": Suite("script:accuracy", "Fashion-MNIST after 2 and 10 epochs", default=True),
    "pretrained": Suite("pretrained:pretrained", "ResNet-18 and VGG-16: agreement, speed, memory"),
    "pretrained-agreement": Suite("pretrained:agreement", "Only their probabilities"),
    "pretrained-memory": Suite("pretrained:memory", "Only their peak memory"),
    "modern": Suite("modern:modern", "The next five, on MobileNet, ConvNeXt and their like"),
    "modern-agreement": Suite("modern:agreement", "Their probabilities, against timm's"),
    "modern-train": Suite("modern:train", "A training step, against float32 and bfloat16"),
    "modern-memory": Suite("modern:memory", "The peak memory of training"),
    "modern-predict": Suite("modern:predict", "Inference, against ONNX Runtime and OpenVINO"),
    "modern-random": Suite("modern:random", "Depthwise and grouped networks drawn from --seed"),
    "loading": Suite("loading:loading", "Folders of images, against a PyTorch DataLoader"),
    "augment": Suite("augment:augment", "An augmented fit, against bare steps"),
    "mpi": Suite("mpi:mpi", "Two MPI ranks against one"),
    "conditions": Suite("conditions:conditions", "The next four"),
    "crowding": Suite("conditions:crowding", "A training step on cores that are not all its own"),
    "import": Suite("conditions:importing", "Importing pyconv, against NumPy"),
    "long-run": Suite("conditions:long_run", "Memory over 100,000 steps"),
    "growth": Suite("conditions:growth", "Time and memory with ten times the data"),
    "extremes": Suite("extremes:extremes", "Denormal weights, and a huge image; needs 10 GB"),
    "beside-torch": Suite("beside_torch:beside_torch", "Turns with PyTorch in one process"),
    "app": Suite("app:app", "The app against its targets; needs a display"),
    "cost-model": Suite("cost_model:cost_model", "Fit the planner's cost factors to random layers"),
    "chart": Suite("chart:chart", "Draw the speed-ups that are in --json; needs matplotlib"),
}
