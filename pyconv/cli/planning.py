"""From the options of `pyconv train` to a model, its data and its settings."""

import re
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import models, optimizers, proposal
from ..core.head import task_of
from ..core.history import History
from ..data import Augment, Dataset
from ..inference import predict
from ..inference.matching import lacks_class_order
from ..inference.tiling import labels_pixels
from ..layers.weighted import Weighted
from ..metrics import COLUMN_TASKS
from ..models.model import Model
from ..proposal import Settings
from ..support.validation import Pair, format_count, format_shape
from ..training.samples import parts_of
from .messages import say
from .options import load_for, opened

_NOTE = "pyconv train"  # the key of the planned run in a model's notes
_FIXED = ("model", "weights", "size", "seed")  # options that a resumed run cannot change
_TUNABLE = ("epochs", "batch_size", "learning_rate", "augment", "flip")
# Under a new head, an imported network of this many weights is frozen, as pretrained ones are.
_LARGE_NETWORK = 2_000_000


class TrainOptions(NamedTuple):
    """What the user asked for. None leaves the choice to pyconv."""

    model: str | None
    weights: str | None
    size: str | None
    seed: int | None
    epochs: int | None
    batch_size: int | None
    learning_rate: float | None
    augment: bool | None
    flip: bool | None
    pixels: str | None = None
    classes: list[str] | None = None


class PreparedRun(NamedTuple):
    """A run that is ready to start or to go on."""

    model: Model
    training: Dataset
    validation: Dataset
    settings: Settings
    origin: dict[str, Any]  # the value that each fixed option has in this run

    def outputs(self) -> str:
        """What the model is to learn, such as "3 classes" or "1 number (age)"."""
        task, names = proposal.task_of(self.training), self.training.class_names
        if task not in COLUMN_TASKS:
            return f"{len(names or predict.class_names_of(self.model)):,} classes"
        names = names or predict.column_names_of(self.model)
        return f"{format_count(len(names), task.removesuffix('s'))} ({', '.join(names):.200})"

    def adopt_plan(self) -> None:
        """Keeps the plan with the model, and has the learning rate reach 0 as the plan ends."""
        model, settings = self.model, self.settings
        plan = {field.name: asdict(settings)[field.name] for field in fields(Settings)}
        model.notes[_NOTE] = {"settings": plan, "origin": self.origin}
        left = max(0, settings.epochs - model.epoch) * settings.batches(len(self.training))
        steps = max(1, model.schedule_step + left)
        model.optimizer.learning_rate = proposal.schedule(settings.learning_rate, steps)


def _size(text: str | None) -> Pair | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×,]\s*(\d{1,9})\s*)?", text)
    if not match:
        raise ValueError(f"--size is {text!r}; expected a side such as 96, or HEIGHTxWIDTH.")
    return int(match[1]), int(match[2] or match[1])


def _parts(model: Model | None, whole: Dataset) -> tuple[Dataset, Dataset]:
    share = 0.0 if whole.validation else proposal.validation_share(whole)
    if share and len(whole) < 2:
        raise ValueError(
            "The data has only one image, and another is needed to validate on. Add more, or cut "
            "it into parts."
        )
    training, validation = parts_of(() if model is None else model.trained_keys, whole, share)
    assert validation is not None
    if whole.class_names and whole.labels.ndim == 1 and whole.task not in COLUMN_TASKS:
        unlearned = np.setdiff1d(validation.labels[validation.rows], whole.labels[training.rows])
        if unlearned.size:
            raise ValueError(
                f"The class {whole.class_names[int(unlearned[0])]!r} has no image left to train "
                "on, apart from those to validate on. Give each class at least two."
            )
    return training, validation


def _proposed(options: TrainOptions, training: Dataset, **choices: Any) -> proposal.Proposal:
    given = {name: getattr(options, name) for name in _TUNABLE}
    return proposal.propose(training, **given, **choices)


def _head_fits(model: Model, data: Dataset, plan: proposal.Proposal) -> bool:
    """Whether the model's outputs already stand for what the data has."""
    ours, theirs, units = model.class_names, data.class_names, model.output.dims[-1] or 0
    if task_of(model) != plan.task or lacks_class_order(model, data):
        return False
    if not (ours and theirs):
        return plan.classes == (units if plan.task in COLUMN_TASKS else max(2, units))
    if plan.task == "numbers":
        return sorted(ours) == sorted(theirs)
    # More data may lack a few of the classes. Two of ImageNet's thousand are another task.
    return set(theirs) <= set(ours) and (plan.task == "masks" or 2 * len(theirs) > len(ours))


def _further_run(
    source: str, options: TrainOptions, file: Path, size: Pair | None
) -> tuple[Model, Dataset, Dataset, proposal.Proposal]:
    """The model in a file, with a new last layer if the data has other classes."""
    if options.weights:
        raise ValueError(f"{file} has its own weights. Leave --weights out.")
    model = opened(file, options.pixels)
    predict.recipe_of(model)  # which refuses a model that takes no images
    masks, (height, width, _) = labels_pixels(model), model.input.dims
    if size and height and size != (height, width) and not masks:
        raise ValueError(f"{file} takes only {height}×{width}. Leave --size out.")
    # Names for as many mask values as it has outputs also name those.
    names = options.classes
    if names and (not masks or len(names) == len(predict.class_names_of(model))):
        model, names = opened(file, options.pixels, names), None
    reading: dict[str, Any] = {"image_size": size, "task": None}
    try:
        whole = load_for(model, source, anew=bool(names), classes=names, **reading)
    except ValueError:
        if names or not (model.recipe and model.recipe.mask_values):
            raise
        whole = load_for(model, source, anew=True, classes=options.classes, **reading)
    training, validation = _parts(model, whole)
    plan = _proposed(options, training, window=(height, width) if height and width else None)
    if not _head_fits(model, whole, plan):
        advice = " To keep it, name its outputs with --classes." * lacks_class_order(model, whole)
        say(f"The last layer of {file.name} is replaced by one for this data.{advice}")
        if model.imported and not masks and model.count_params() > _LARGE_NETWORK:
            model.trainable = False
        model = models.with_new_head(model, plan.classes, plan.task)
        learning = [layer.trainable for layer in model.layers if isinstance(layer, Weighted)]
        if sum(learning) == 1 < len(learning) and not masks:  # only the head trains
            plan = _proposed(options, training, weights="imagenet")
    return model, training, validation, plan


def new_run(source: str, options: TrainOptions) -> PreparedRun:
    """A run of a ready-made network, or of the one in a file."""
    size, seed = _size(options.size), options.seed or 0
    if options.model and options.model.lower().endswith((".pyconv", ".onnx")):
        model, training, validation, plan = _further_run(source, options, Path(options.model), size)
        model.compile(optimizers.Adam(), model.loss)
        model.history, model.seed, name = History(), seed, options.model
    else:
        if options.pixels:
            raise ValueError("--pixels is for a model in a file. A new one learns any scale.")
        network, weights, classes = options.model, options.weights, options.classes
        whole = proposal.load(source, network=network, weights=weights, size=size, classes=classes)
        if classes and not proposal.has_masks(whole):
            raise ValueError(
                "--classes names mask values, or the outputs of a model in a file. This data "
                "names its own classes: leave it out."
            )
        training, validation = _parts(None, whole)
        plan = _proposed(options, training, network=options.model, weights=options.weights)
        model, name = plan.build(seed), plan.network
    origin = {
        "model": name,
        "weights": options.weights,
        "size": format_shape(training.image_shape[:2]),
    }
    return PreparedRun(model, training, validation, plan, origin | {"seed": seed})


def _planned(model: Model, file: Path) -> tuple[Settings, dict[str, Any]]:
    try:
        plan, origin = (model.notes[_NOTE][part] for part in ("settings", "origin"))
        augment = plan["augment"] and Augment(**plan["augment"])
        return Settings(**plan | {"augment": augment}), {name: origin[name] for name in _FIXED}
    except (KeyError, TypeError) as error:
        raise ValueError(
            f"{file} holds no run of `pyconv train` to resume. To train it further, give it as "
            "--model, with another --out."
        ) from error


def resumed_run(source: str, options: TrainOptions, model: Model, file: Path) -> PreparedRun:
    """The rest of the run that `model`, from that file, was part of."""
    settings, origin = _planned(model, file)
    if options.pixels not in (None, model.pixels) or options.classes not in (
        None,
        model.class_names,
    ):
        raise ValueError(f"The run in {file} has its pixels and classes. Leave those options out.")
    size = _size(options.size)
    asked: dict[str, Any] = options._asdict() | {"size": size and format_shape(size)}
    for name in _FIXED:
        if asked[name] not in (None, origin[name]):
            raise ValueError(
                f"--{name} is {asked[name]}, but the run in {file} has {origin[name] or 'none'}. "
                "Leave it out, or start a new run without --resume."
            )
    names = ("epochs", "batch_size", "learning_rate")
    changes = {name: asked[name] for name in names if asked[name] is not None}
    augment = proposal.changed_augment(settings.augment, options.augment, options.flip)
    settings = replace(settings, augment=augment, **changes)
    whole = load_for(model, source)
    if len(model.trained_keys) and not np.isin(whole.keys(), model.trained_keys).any():
        raise ValueError(
            f"The run in {file} trained on none of the images in {source}. Give that run's own "
            f"data or this data's --out. To train the model on new data, use --model {file}."
        )
    return PreparedRun(model, *_parts(model, whole), settings, origin)
