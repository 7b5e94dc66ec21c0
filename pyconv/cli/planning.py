"""From the options of `pyconv train` to a model, its data and its settings."""

import re
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import optimizers, proposal
from ..core.history import History
from ..data import Augment, Dataset
from ..inference import predict
from ..inference.tiling import labels_pixels
from ..models.model import Model
from ..proposal import Settings
from ..support.validation import Pair, format_shape
from ..training.samples import parts_of
from .options import load_for, opened, warn_of_resizing

_NOTE = "pyconv train"  # the key of the planned run in a model's notes
_FIXED = ("model", "weights", "size", "seed")  # options that a resumed run cannot change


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


class PreparedRun(NamedTuple):
    """A run that is ready to start or to go on."""

    model: Model
    training: Dataset
    validation: Dataset
    settings: Settings
    origin: dict[str, Any]  # the value that each fixed option has in this run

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
    if whole.class_names and whole.labels.ndim == 1:
        unlearned = np.setdiff1d(validation.labels[validation.rows], whole.labels[training.rows])
        if unlearned.size:
            raise ValueError(
                f"The class {whole.class_names[int(unlearned[0])]!r} has no image left to train "
                "on, apart from those to validate on. Give each class at least two."
            )
    return training, validation


def _proposed(options: TrainOptions, training: Dataset, **choices: Any) -> proposal.Proposal:
    given = {name: value for name, value in options._asdict().items() if name not in _FIXED}
    return proposal.propose(training, **given, **choices)


def new_run(source: str, options: TrainOptions) -> PreparedRun:
    """A run of a ready-made network, or of the one in a file."""
    size, seed = _size(options.size), options.seed or 0
    if options.model and options.model.lower().endswith((".pyconv", ".onnx")):
        if options.weights:
            raise ValueError(f"{options.model} has its own weights. Leave --weights out.")
        model = opened(Path(options.model))
        predict.recipe_of(model)  # which refuses a model that takes no images
        height, width, _ = model.input.dims
        if size and height and size != (height, width) and not labels_pixels(model):
            raise ValueError(f"{options.model} takes only {height}×{width}. Leave --size out.")
        whole = load_for(model, source, image_size=size)
        training, validation = _parts(model, whole)
        plan = _proposed(options, training, window=(height, width) if height and width else None)
        model.compile(optimizers.Adam(), model.loss)
        model.history, model.seed, name = History(), seed, options.model
    else:
        whole = proposal.load(source, network=options.model, weights=options.weights, size=size)
        if proposal.has_masks(whole) and whole.recipe and whole.recipe.size and size is None:
            warn_of_resizing(whole.recipe.size)
        training, validation = _parts(None, whole)
        plan = _proposed(options, training, network=options.model, weights=options.weights)
        model, name = plan.build(seed), plan.network
    origin = {
        "model": name,
        "weights": options.weights,
        "size": format_shape(whole.image_shape[:2]),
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
