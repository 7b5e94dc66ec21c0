"""From the options of `pyconv train` to a model, its data and its settings."""

import shlex
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import optimizers, proposal, transfer
from ..core.head import task_of
from ..core.history import History
from ..data import AmbiguousDataError, Augment, Dataset
from ..data.options import flags_for
from ..inference import predict
from ..inference.file_scale import white_of
from ..inference.matching import lacks_class_order
from ..inference.tiling import labels_pixels
from ..metrics import COLUMN_TASKS
from ..models.model import Model
from ..proposal import Settings
from ..support.validation import Pair, format_count, format_shape
from ..training.samples import parts_of
from ..transfer import Said, load_for
from .messages import say
from .options import opened, size_in

_NOTE = "pyconv train"  # the key of the planned run in a model's notes
_FIXED = ("model", "weights", "size", "seed")  # options that a resumed run cannot change
_TUNABLE = ("epochs", "batch_size", "learning_rate", "augment", "flip")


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
    white: int | None
    said: Said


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


def _further_run(
    source: str, options: TrainOptions, file: Path, size: Pair | None
) -> tuple[Model, Dataset, Dataset, proposal.Proposal]:
    """The model in a file, with a new last layer if the data has other classes."""
    if options.weights:
        raise ValueError(f"{file} has its own weights. Leave --weights out.")
    said = dict(options.said)
    pixels, names = said.pop("pixels", None), said.get("classes")
    model = opened(file, pixels, white=options.white)
    predict.recipe_of(model)  # which refuses a model that takes no images
    masks, (height, width, _) = labels_pixels(model), model.input.dims
    if size and height and size != (height, width) and not masks:
        raise ValueError(f"{file} takes only {height}×{width}. Leave --size out.")
    # Names for as many mask values as it has outputs also name those.
    if names and (not masks or len(names) == len(predict.class_names_of(model))):
        model = opened(file, pixels, said.pop("classes"), white=options.white)
    whole = transfer.load_to_train(model, source, said, names, image_size=size)
    training, validation = _parts(model, whole)
    plan = _proposed(options, training, window=(height, width) if height and width else None)
    if not transfer.head_fits(model, whole):
        advice = " To keep it, name its outputs with --classes." * lacks_class_order(model, whole)
        say(f"The last layer of {file.name} is replaced by one for this data.{advice}")
        model = transfer.with_head_for(model, plan.classes, plan.task)
        plan = _proposed(options, training, **transfer.proposal_options(model))
    return model, training, validation, plan


def new_run(source: str, options: TrainOptions) -> PreparedRun:
    """A run of a ready-made network, or of the one in a file."""
    size, seed = size_in(options.size), options.seed or 0
    if options.model and options.model.lower().endswith((".pyconv", ".onnx")):
        model, training, validation, plan = _further_run(source, options, Path(options.model), size)
        model.compile(optimizers.Adam(), model.loss)
        model.history, model.seed, name = History(), seed, options.model
    else:
        said = options.said
        if "pixels" in said:
            raise ValueError("--pixels is for a model in a file. A new one learns any scale.")
        if options.white is not None:
            raise ValueError("--white is for a model in a file. A new one finds it in the data.")
        network, weights = options.model, options.weights
        whole = proposal.load(source, network=network, weights=weights, size=size, **said)
        training, validation = _parts(None, whole)
        plan = _proposed(options, training, network=options.model, weights=options.weights)
        model, name = plan.build(seed), network or plan.network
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


def _same_reading(model: Model, file: Path, source: str, said: Said) -> Dataset:
    """The data as the run read it. Further options may only answer a question that is new."""
    whole, own = load_for(model, source, said), model.read_options
    now = whole.reading.options
    # The task is the model's in any case.
    if changed := [k for k in sorted({*own, *now} - {"task"}) if own.get(k) != now.get(k)]:
        try:
            load_for(model, source, {})
        except AmbiguousDataError:
            return whole
        was, given = (
            shlex.join(flags_for({k: o[k] for k in changed if k in o})) for o in (own, now)
        )
        raise ValueError(
            f"The run in {file} read its data {f'with {was}' if was else f'without {given}'}, and "
            "cannot go on otherwise. Give its own data and options, or start a new run without "
            "--resume."
        )
    return whole


def resumed_run(source: str, options: TrainOptions, model: Model, file: Path) -> PreparedRun:
    """The rest of the run that `model`, from that file, was part of."""
    settings, origin = _planned(model, file)
    said = dict(options.said)
    if said.get("task") not in (None, task := task_of(model)):
        raise ValueError(f"The run in {file} learns {task}. Leave --task out.")
    if options.white not in (None, white_of(model)):
        raise ValueError(f"The run in {file} has its own white. Leave --white out.")
    own = {"pixels": model.pixels, "classes": model.class_names}
    if any(said.pop(name, value) != value for name, value in own.items()):
        raise ValueError(f"The run in {file} has its pixels and classes. Leave those options out.")
    size = size_in(options.size)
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
    whole = _same_reading(model, file, source, said)
    if len(model.trained_keys) and not np.isin(whole.keys(), model.trained_keys).any():
        raise ValueError(
            f"The run in {file} trained on none of the images in {source}. Give that run's own "
            f"data or this data's --out. To train the model on new data, use --model {file}."
        )
    return PreparedRun(model, *_parts(model, whole), settings, origin)
