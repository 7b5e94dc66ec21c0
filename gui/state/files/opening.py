"""A user's data with a network that fits it, and a saved model with data that fits it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

import pyconv
from pyconv import Model, proposal
from pyconv.data import Dataset, Recipe
from pyconv.inference import predict
from pyconv.inference.file_scale import UnknownScaleError, scale_for

from ..jobs import BackgroundJob
from ..training.catalogue import READY_MADE, VALIDATION_SPLIT, Data, ModelSource
from ..training.snapshots import copy_of
from . import notes
from .script import as_source

Source = str | Path  # the name of a data set, or a path
Opened = tuple[Data, ModelSource]

MODEL_SUFFIXES = (".pyconv", ".onnx")
_PLACEHOLDER_COUNT, _PLACEHOLDER_SIDE = 60, 64
_MIN_RATE = 1e-4
_PREPARING = """
for part in filter(None, (data, data.validation)):
    part.images, part.recipe = np.array([model.prepare(each) for each in part.images]), None"""
_WITHOUT_MOVED = """
moved = set(model.trained_keys) - set(data.keys())  # into the validation part, since it trained
data.validation.rows = data.validation.rows[[key not in moved for key in data.validation.keys()]]"""


def source_of(text: str) -> Source:
    """A data set as it is named on a command line."""
    named = text in pyconv.data.BUILT_IN + pyconv.data.DOWNLOADS
    return text if named else Path(text).expanduser().absolute()


def with_new_network(
    source: Source,
    job: BackgroundJob,
    *,
    pretrained: bool = False,
    size: tuple[int, int] | None = None,
    resize: str | None = None,
) -> Opened:
    """The data at a size that suits it unless one is given, and what `pyconv.proposal` proposes."""
    weights = "imagenet" if pretrained else None
    if resize is None or pretrained:
        whole = proposal.load(source, weights=weights, size=size, progress=job.report)
    else:
        whole = pyconv.data.load(source, image_size=size, resize=resize, progress=job.report)
    code = _load_code(source, whole.recipe)
    data = Data.of(_name(source), whole, code, proposal.validation_share(whole), source=source)
    plan = proposal.propose(data.train, weights=weights)
    ready = next(
        each
        for each in READY_MADE
        if (each.function, each.pretrained) == (plan.network, pretrained)
    )
    network = ready.network(data)

    def make() -> Model:
        model = network.make()
        model.optimizer.learning_rate = plan.learning_rate
        return model

    return data, replace(network, make=make, training=plan.fit_arguments())


def with_saved_model(
    path: Path, source: Source | None, present: Data | None, job: BackgroundJob
) -> Opened:
    """The model on `source`. By default: on its own data, the open files, or else drawn shapes."""
    model = pyconv.load_model(path)
    predict.recipe_of(model)  # refuses a model that takes no images
    job.report(0, 0)
    remarks, kept = [], notes.read(model, path)
    if callable(model.optimizer.learning_rate):
        rate = _MIN_RATE
        with suppress(ValueError):
            rate = max(rate, model.learning_rate)
        model.optimizer.learning_rate = float(f"{rate:.2g}")
        remarks.append(f"Here it trains on at the fixed learning rate {rate:.2g}.")
    data = None if source is None else _data_for(model, source, kept.split, job)
    if data is None:
        open_files = present.source if present and isinstance(present.source, Path) else None
        for found in dict.fromkeys(filter(None, (kept.source, open_files))):
            try:
                data = _data_for(model, found, kept.split, job)
                break
            except (ValueError, OSError) as error:
                remarks.append(f"{_name(found)} does not open for it: {error}")
    if data is None:
        data = _placeholder_data(model)
        remarks.append("It is shown on drawn shapes: Data > Open for this model gives it your own.")
    if data.seen:
        remarks.append("It has trained on all these images, so its validation scores flatter it.")
    training = {}
    if data.has_masks:
        window = model.input_shape[1:3]
        with suppress(ValueError):
            plan = proposal.propose(data.train, window=None if None in window else window)  # type: ignore[arg-type]
            training = plan.fit_arguments()
    if data.source == kept.source or source is not None:
        training |= kept.training
    code, remark = f"pyconv.load_model({str(path)!r})", " ".join(remarks)
    return data, ModelSource(path.name, lambda: copy_of(model), code, True, path, training, remark)


def _name(source: Source) -> str:
    return Path(source).name or str(source)


def _load_code(source: Source, recipe: Recipe | None) -> str:
    return f"pyconv.data.load(\n    {str(source)!r},\n    recipe={as_source(recipe)},\n)"


def _data_for(model: Model, source: Source, split: float | None, job: BackgroundJob) -> Data:
    recipe = predict.recipe_of(model)
    if recipe.size is None and (survey := pyconv.data.survey(source)) and not survey.uniform:
        recipe = replace(recipe, size=survey.size)
    whole = pyconv.data.load(source, recipe=recipe, progress=job.report)
    if proposal.has_masks(whole) != _gives_masks(model):
        has, gives = ("masks", "image") if proposal.has_masks(whole) else ("no masks", "pixel")
        raise ValueError(f"{_name(source)} has {has}, but the model answers for each {gives}.")
    code = _load_code(source, recipe)
    if scale_for(model, whole.images):
        whole, code = _prepared(whole, code, model)
    share = split or proposal.validation_share(whole)
    return _held_out_fairly(model, Data.of(_name(source), whole, code, share, source=source))


def _held_out_fairly(model: Model, data: Data) -> Data:
    """Keep what the model has trained on out of the validation part, unless that empties it."""
    if data.split is not None:
        try:
            return replace(data, trained=model.trained_keys).split_again(data.split)
        except ValueError:
            return replace(data, seen=True)
    moved = np.isin(data.validation.keys(), np.setdiff1d(model.trained_keys, data.train.keys()))
    if moved.all() or not moved.any():
        return replace(data, seen=bool(moved.any()))
    fair = data.validation[~moved]
    return replace(data, validation=fair, code=data.code + _WITHOUT_MOVED)


def _gives_masks(model: Model) -> bool:
    return len(model.output_shape) == len(model.input_shape)


def _prepared(data: Dataset, code: str, model: Model) -> tuple[Dataset, str]:
    """Each image through `model.prepare`, and the lines that do the same."""
    for part in filter(None, (data, data.validation)):
        part.images, part.recipe = np.array([model.prepare(each) for each in part.images]), None
    return data, code + _PREPARING


def _placeholder_data(model: Model) -> Data:
    masks, (height, width) = _gives_masks(model), model.input_shape[1:3]
    size = model.recipe.size if model.recipe and model.recipe.size else None
    size = size or (height or _PLACEHOLDER_SIDE, width or _PLACEHOLDER_SIDE)
    side = min(max(*size, 16), 256)
    shapes = pyconv.data.shapes(_PLACEHOLDER_COUNT, size=side, masks=masks, seed=0)
    code = f"pyconv.data.shapes({_PLACEHOLDER_COUNT}, size={side}, masks={masks}, seed=0)"
    try:
        scale_for(model, shapes.images)
    except UnknownScaleError:  # drawn shapes need no true scale; the user's own images do
        low, high = model.input_range or (0, 1)
        shapes.images = shapes.images * np.float32((high - low) / 255) + low
        code += f"\ndata.images = data.images * np.float32({(high - low) / 255}) + {low}"
    return Data.of("shapes", *_prepared(shapes, code, model), VALIDATION_SPLIT)
