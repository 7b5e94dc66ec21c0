"""The data and the networks that the app can open."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyconv
from pyconv import Model, models, proposal
from pyconv.data import Dataset
from pyconv.formats.answers import Answers
from pyconv.metrics import COLUMN_TASKS
from pyconv.models.segmentation import ENCODERS

SEED = 0
VALIDATION_SPLIT = 0.2


@dataclass(frozen=True, eq=False)
class Data:
    """An open data set, already split.

    `source` and the reading `options` are what `pyconv.data.load` was given, and `code` is an
    expression that makes the whole set again, for exported scripts.
    """

    name: str
    train: Dataset
    validation: Dataset
    code: str
    source: str | Path | None = None
    options: dict[str, Any] = field(default_factory=dict)
    split: float | None = None  # the share held out, unless the data came with its own split
    trained: NDArray[np.uint64] | None = None  # keys of samples that must not be held out
    seen: bool = False  # the opened model has trained on the validation part too

    @classmethod
    def of(
        cls, name: str, whole: Dataset, code: str, split: float = VALIDATION_SPLIT, **origin: Any
    ) -> "Data":
        """Split `whole`, unless it carries a validation part that is not all copies of it."""
        if whole.validation and (validation := whole.validation.apart_from(whole)):
            return cls(name, whole, validation, code, **origin)
        parts = whole.split(split, trained=origin.get("trained"))
        parts[1].left_out = len(whole.validation or ())
        return cls(name, *parts, code, split=split, **origin)

    def split_again(self, share: float) -> "Data":
        """The same samples, with another share held out."""
        whole = copy.copy(self.train)
        whole.rows = np.union1d(self.train.rows, self.validation.rows)
        train, validation = whole.split(share, trained=self.trained)
        validation.left_out = self.validation.left_out
        return replace(self, train=train, validation=validation, split=share)

    @property
    def task(self) -> str:
        """What its labels are: "classes", "tags", "numbers" or "masks"."""
        return proposal.task_of(self.train)

    @property
    def has_masks(self) -> bool:
        """Whether each pixel has a label, and not each image."""
        return self.train.labels.ndim == 3

    @cached_property
    def class_names(self) -> list[str]:
        """The names of the classes, tags or numbers. Classes without names are numbered."""
        return self.train.class_names or [str(n) for n in range(int(self.train.labels.max()) + 1)]


@dataclass(frozen=True, eq=False)
class ModelSource:
    """Where a model comes from. Each call of `make` gives a new one, as it was before training.

    `code` is an expression that does the same, for exported scripts.
    """

    name: str
    make: Callable[[], Model]
    code: str
    learned: bool = False  # it comes with weights that are worth keeping
    path: Path | None = None
    training: dict[str, Any] = field(default_factory=dict)  # the fields of FitSettings that suit it
    remark: str = ""  # to tell the user when it opens
    told: Answers | None = None  # what the user has said of its file
    white: int | None = None  # and of the 16-bit files that it is given


def _with_columns(source: ModelSource, data: Data) -> ModelSource:
    """A ready-made classifier needs another last layer for tags or numbers."""
    if data.task not in COLUMN_TASKS:
        return source
    count, task = len(data.class_names), data.task
    code = f"pyconv.models.with_new_head({source.code}, {count}, {task!r})"
    return replace(source, make=lambda: models.with_new_head(source.make(), count, task), code=code)


def _loaded(name: str) -> Data:
    return Data.of(name, pyconv.data.load(name), f"pyconv.data.load({name!r})", source=name)


def digits() -> Data:
    """The data that the app opens with."""
    return _loaded("digits")


def two_shapes() -> Data:
    """Two classes at 60×60×3, for which the small CNN is the network known as rgb60."""
    code = "pyconv.data.shapes(2000, size=60, classes=2, seed=0)"
    return Data.of("two shapes", pyconv.data.shapes(2000, size=60, classes=2, seed=0), code)


BUILT_IN: dict[str, Callable[[], Data]] = {
    "Digits": digits,
    "Fashion": lambda: _loaded("fashion"),
    "Shapes": lambda: _loaded("shapes"),
    "Two shapes at 60×60 (rgb60)": two_shapes,
    "Shapes with masks": lambda: _loaded("shapes-masks"),
}


@dataclass(frozen=True)
class ReadyMade:
    """A function of `pyconv.models`, to be sized for some data."""

    name: str
    function: str
    masks: bool = False
    pretrained: bool = False
    own_classes: bool = False  # keeps ImageNet's classes: to be looked at, not trained
    encoder: str | None = None

    @property
    def group(self) -> str:
        """The submenu that it is in, if any."""
        if self.own_classes:
            return "With &ImageNet’s classes"
        return "&Pretrained" if self.pretrained else ""

    def fits(self, data: Data) -> bool:
        """Whether it gives the kind of answer that the data's labels are."""
        return self.own_classes or self.masks == data.has_masks

    def network(self, data: Data) -> ModelSource:
        """The network for this data's image size and classes."""
        height, width, channels = data.train.image_shape
        sizes = (
            (None, None, channels) if self.masks else (height, width, channels),
            2 if data.task in COLUMN_TASKS else len(data.class_names),
        )
        arguments = () if self.own_classes else sizes
        options = {"seed": SEED, **({"weights": "imagenet"} if self.pretrained else {})}
        options |= {"encoder": self.encoder} if self.encoder else {}
        texts = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in options.items())]
        source = ModelSource(
            self.name,
            lambda: getattr(models, self.function)(*arguments, **options),
            f"pyconv.models.{self.function}({', '.join(texts)})",
            learned=self.pretrained,
        )
        return source if self.own_classes else _with_columns(source, data)


SMALL_CNN = ReadyMade("Small CNN", "convnet")
U_NET = ReadyMade("U-Net", "unet", masks=True)
_PUBLISHED = {
    "ResNet-18": "resnet18",
    "ResNet-50": "resnet50",
    "VGG-16": "vgg16",
    "MobileNetV2": "mobilenet_v2",
    "MobileNetV3": "mobilenet_v3",
    "EfficientNet-B0": "efficientnet_b0",
    "ConvNeXt-T": "convnext_tiny",
}
READY_MADE = (
    SMALL_CNN,
    ReadyMade("LeNet-5", "lenet5"),
    *(ReadyMade(name, function) for name, function in _PUBLISHED.items()),
    U_NET,
    ReadyMade("SegNet", "segnet", masks=True),
    *(
        ReadyMade(f"Pretrained {name}, new head", function, pretrained=True)
        for name, function in _PUBLISHED.items()
    ),
    *(
        ReadyMade(
            f"U-Net on pretrained {name}", "unet", masks=True, pretrained=True, encoder=encoder
        )
        for name, encoder in _PUBLISHED.items()
        if encoder in ENCODERS
    ),
    *(
        ReadyMade(f"{name} with ImageNet’s classes", function, pretrained=True, own_classes=True)
        for name, function in _PUBLISHED.items()
    ),
)


def propose(data: Data) -> ModelSource:
    """A network that fits the data and needs no download."""
    return (U_NET if data.has_masks else SMALL_CNN).network(data)
