"""A fitting image size, network and training settings for a data set.

    data = proposal.load("photos/")
    plan = proposal.propose(data)
    model = plan.build(seed=0)
    model.fit(data, **plan.fit_arguments())

The command line and the app both start from these choices.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from . import data as datasets
from . import models, optimizers
from .data import Augment, Dataset
from .engine.shapes import ceil_div
from .metrics import COLUMN_TASKS
from .models.model import Model
from .models.segmentation import ENCODERS
from .support.arrays import value_counts, value_range
from .support.validation import Pair, check_choice, check_float, check_int, check_pair, format_shape

PRETRAINED = (
    "resnet18",
    "resnet50",
    "vgg16",
    "mobilenet_v2",
    "mobilenet_v3",
    "efficientnet_b0",
    "convnext_tiny",
)
CLASSIFIERS = ("convnet", "lenet5", *PRETRAINED)
SEGMENTERS = ("unet", "segnet", *ENCODERS)  # an encoder's name stands for a U-Net on it

Weights = str | os.PathLike[str] | None

_ENCODER = "mobilenet_v3"  # of a pretrained U-Net
_MANY_IMAGES = 10_000  # from here on, augmentation gains less than it costs
_FEW_PHOTOS = 2_000  # below this, pretrained weights beat training from scratch by far
_LARGEST_KEPT_SIDE, _PHOTO_SIDE, _MANY_PHOTOS_SIDE = 128, 96, 64  # of a square of that area
_MIN_PRETRAINED_SIDE, _PRETRAINED_SIDE = 64, 224
_CROP, _PIXELS_IN_A_BATCH, _SEGMENTATION_STEPS = 128, 1 << 16, 900
# No flips and no change of brightness: either can turn one class into another.
_GENTLE = Augment(shift=0.1, zoom=0.15, degrees=10)


def schedule(peak: float, steps: int) -> optimizers.PlannedDecay:
    """A learning rate that climbs to `peak` in a short warm-up, and falls to 0 over `steps`."""
    warmup = min(steps // 10, 200)
    return optimizers.PlannedDecay(
        peak / 10, steps - warmup, warmup_target=peak, warmup_steps=warmup
    )


@dataclass(frozen=True)
class Settings:
    """How to train. `learning_rate` is the peak of a `schedule`."""

    epochs: int
    batch_size: int
    steps_per_epoch: int | None
    learning_rate: float
    augment: Augment | None

    def __post_init__(self) -> None:
        check_int("The number of epochs", self.epochs)
        check_int("The batch size", self.batch_size)
        check_float("The learning rate", self.learning_rate, 0, positive=True)

    def batches(self, samples: int) -> int:
        """The steps in an epoch over that many samples."""
        return self.steps_per_epoch or ceil_div(samples, self.batch_size)

    def fit_arguments(self) -> dict[str, Any]:
        """The settings that `fit` takes."""
        names = ("epochs", "batch_size", "steps_per_epoch", "augment")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Proposal(Settings):
    """A function of `pyconv.models`, its arguments, and how to train it on `samples` samples.

    For tags and numbers, `classes` counts the columns.
    """

    network: str
    input_shape: tuple[int | None, ...]
    classes: int
    weights: Weights
    samples: int
    task: str = "classes"

    def build(self, seed: int | None = None) -> Model:
        """A new model, compiled with Adam and a schedule that ends with the last epoch."""
        pretrained = {} if self.weights is None else {"weights": self.weights}
        make = getattr(models, self.network)
        if self.task == "masks" and self.network in ENCODERS:
            make = partial(models.unet, encoder=self.network)
        classes = 2 if self.task in COLUMN_TASKS else self.classes
        model: Model = make(self.input_shape, classes, seed=seed, **pretrained)
        if self.task in COLUMN_TASKS:
            model = models.with_new_head(model, self.classes, self.task)
        steps = self.epochs * self.batches(self.samples)
        model.compile(optimizers.Adam(schedule(self.learning_rate, steps)))
        return model


def has_masks(data: Dataset) -> bool:
    """Whether each pixel has a class, and not each image."""
    return data.labels.ndim >= 3


def task_of(data: Dataset) -> str:
    """What there is to learn: "classes", "tags", "numbers" or "masks"."""
    return data.task or ("masks" if has_masks(data) else "classes")


def validation_share(data: Dataset) -> float:
    """How much to hold out of a set that has no validation part."""
    return 0.2 if len(data) < 2 * _MANY_IMAGES else 0.1


def suits_pretraining(data: Dataset) -> bool:
    """Whether it is a small set of photos, on which ImageNet's weights would do much better."""
    large = min(data.image_shape[:2]) >= _MIN_PRETRAINED_SIDE * 3 // 4
    photos = data.names is not None and not (data.recipe and data.recipe.bands)
    return photos and large and len(data) < _FEW_PHOTOS and not has_masks(data)


def _network(name: str | None, weights: Weights, masks: bool) -> str:
    fitting = SEGMENTERS if masks else CLASSIFIERS
    if name is None:
        name = fitting[0] if weights is None or masks else PRETRAINED[0]
    check_choice("The network", name, dict.fromkeys(CLASSIFIERS + SEGMENTERS))
    if name not in fitting:
        labels = "masks" if masks else "labels for whole images"
        choices = f"{', '.join(fitting[:-1])} or {fitting[-1]}"
        raise ValueError(f"The data has {labels}, which needs {choices}, not {name}.")
    if weights is None or name in PRETRAINED:
        return name
    if name == "unet":
        return _ENCODER
    raise ValueError(
        f"Pretrained weights are for {', '.join(each for each in fitting if each in PRETRAINED)}. "
        f"Leave the weights out to train {name}."
    )


def _size_for(survey: datasets.Survey) -> Pair:
    """The images' typical size if that is small, and otherwise a small one of the same shape."""
    side = math.sqrt(math.prod(survey.size))
    if side <= _LARGEST_KEPT_SIDE:
        return survey.size
    scale = (_PHOTO_SIDE if survey.count < _MANY_IMAGES else _MANY_PHOTOS_SIDE) / side
    height, width = (max(16, round(length * scale / 8) * 8) for length in survey.size)
    return height, width


def load(
    path_or_name: str | os.PathLike[str],
    *,
    network: str | None = None,
    weights: Weights = None,
    size: int | Pair | None = None,
    progress: Callable[[int, int], object] | None = None,
    **reading: Any,
) -> Dataset:
    """As `data.load`, at a size that suits the data and the network unless one is given.

    Images with masks keep their own scale. `reading` has the fields of `data.ReadOptions`.
    """

    def loaded(**options: Any) -> Dataset:
        return datasets.load(path_or_name, progress=progress, **reading, **options)

    survey = datasets.survey(path_or_name, progress=progress, **reading)
    if survey is not None:
        _network(network, weights, survey.masks)  # a wrong choice need not wait for the images
    if weights is not None:
        if survey is None:
            own, masks = (whole := loaded()).image_shape[:2], has_masks(whole)
        else:
            own, masks = survey.size, survey.masks
        if not masks:
            if size is None:
                size = min(max(*own, _MIN_PRETRAINED_SIDE), _PRETRAINED_SIDE)
            make = getattr(models, _network(network, weights, masks))
            published = make((*check_pair("The image size", size), 3), 2, weights=weights).recipe
            return loaded(recipe=replace(published, channels=None))
        reading["recipe"] = datasets.Recipe(depth="uint8")  # the scale that an encoder knows
    if size is None and survey is not None and not survey.masks:
        size = _size_for(survey)
    return loaded(image_size=size)


def _columns(data: Dataset) -> int:
    """How many tags or numbers each image has."""
    if data.images.ndim != 4 or data.labels.ndim > 2:
        raise ValueError(
            f"The samples are {format_shape(data.image_shape)} and the labels have shape "
            f"{data.labels.shape}; expected images, with a row of {data.task} for each."
        )
    value_range(data.labels, data.rows, "the labels")
    rows = data.labels[data.rows].reshape(len(data), -1)
    if (rows == rows[0]).all():
        raise ValueError(f"Every image has the same {data.task}, so there is nothing to learn.")
    return int(rows.shape[1])


def _classes(data: Dataset) -> int:
    found: list[int] = []
    labels, per_sample = data.labels, data.image_shape[:2] if has_masks(data) else ()
    if labels.shape[1:] not in (per_sample, (*per_sample, 1)):
        count = labels.shape[-1] if (labels.sum(axis=-1) == 1).all() else None
        found = list(range(count or 0))
    elif labels.dtype.kind == "f" and (labels % 1).any():
        count = None
    else:
        found = [int(value) for value in value_counts(labels, None) if value != data.ignore_class]
        count = max(found, default=0) + 1
    if count is None or data.images.ndim != 4:
        raise ValueError(
            f"The samples are {format_shape(data.image_shape)} and the labels {labels.dtype} of "
            "shape "
            f"{labels.shape}; expected images, with one class for each image or pixel. For "
            "several labels or a regression, set the Dataset's task to 'tags' or 'numbers'."
        )
    if len(found) < 2:  # another class may be named, and have no readable image
        only = f", {data.class_names[found[0]]!r}" if data.class_names and found else ""
        raise ValueError(f"The data has only one class{only}. Training needs at least two.")
    count = len(data.class_names) if data.class_names else count
    if count > max(1000, labels.size):
        raise ValueError(
            f"The labels reach {count - 1:,}. Number the classes from 0, with no gaps."
        )
    return count


def _clamp(value: float, least: int, most: int) -> int:
    return min(max(round(value), least), most)


def _for_classes(data: Dataset, pretrained: bool, batch_size: int | None) -> Settings:
    count = len(data)
    size = batch_size or (64 if count >= 2 * _MANY_IMAGES else _clamp(count / 6, 4, 32))
    if pretrained:
        return Settings(_clamp(150 / math.sqrt(count), 2, 10), size, None, 0.003, None)
    return Settings(_clamp(1500 / math.sqrt(count), 5, 40), size, None, 0.001, None)


def _for_masks(
    data: Dataset, pretrained: bool, batch_size: int | None, window: Pair | None
) -> Settings:
    height, width, _ = data.image_shape
    most_height, most_width = window or (_CROP, _CROP)
    crop = min(height, most_height), min(width, most_width)
    size = batch_size or min(len(data), _clamp(_PIXELS_IN_A_BATCH / math.prod(crop), 4, 16))
    # An epoch shows about as many pixels as the images have, within what is worth a validation.
    steps = _clamp(len(data) * height * width / (size * math.prod(crop)), 8, 60)
    one_pass = ceil_div(len(data), size)
    epochs = _clamp(_SEGMENTATION_STEPS / max(steps, one_pass), 5, 40)
    augment = None if crop == (height, width) else Augment(crop=crop)
    rate = 0.001 if pretrained else 0.003
    return Settings(epochs, size, steps if steps > one_pass else None, rate, augment)


def changed_augment(
    current: Augment | None, augment: bool | None, flip: bool | None
) -> Augment | None:
    """Turns the small shifts, zooms and turns on or off, and the flips. None leaves them be."""
    current = current or Augment()
    moves = current if augment is None else _GENTLE if augment else Augment()
    flips = current.flip if flip is None and augment is not False else bool(flip)
    result = replace(moves, flip=flips, crop=current.crop)
    return None if result == Augment() else result


def propose(
    data: Dataset,
    *,
    network: str | None = None,
    weights: Weights = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    augment: bool | None = None,
    flip: bool | None = None,
    window: Pair | None = None,
) -> Proposal:
    """A network and settings for training on `data`. What is given is kept.

    Args:
        data: The training part.
        network: One of `CLASSIFIERS` or `SEGMENTERS`.
        weights: "imagenet" or a file of such weights, for one of `PRETRAINED` or a U-Net.
        epochs: Passes over the data.
        batch_size: Samples in each step.
        learning_rate: The schedule's peak.
        augment: Whether to shift, zoom and turn a little. By default, only a small set of
            classified images that trains from scratch is. Numbers may be sizes, places or angles,
            which these changes would falsify.
        flip: Whether to mirror left and right.
        window: The size of the crops from images with masks.
    """
    task, masks = task_of(data), has_masks(data)
    classes = _columns(data) if task in COLUMN_TASKS else _classes(data)
    name = _network(network, weights, masks)
    size = None if batch_size is None else check_int("The batch size", batch_size)
    pretrained = bool(weights)
    usual = (
        _for_masks(data, pretrained, size, window)
        if masks
        else _for_classes(data, pretrained, size)
    )
    if augment is None:
        augment = task in ("classes", "tags") and weights is None and len(data) < _MANY_IMAGES
    return Proposal(
        usual.epochs if epochs is None else epochs,
        usual.batch_size,
        usual.steps_per_epoch,
        usual.learning_rate if learning_rate is None else learning_rate,
        changed_augment(usual.augment, augment, flip),
        name,
        (None, None, data.image_shape[2]) if masks else data.image_shape,
        classes,
        weights,
        len(data),
        task,
    )
