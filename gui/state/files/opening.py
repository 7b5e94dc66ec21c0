"""A user's data with a network that fits it, and a saved model with data that fits it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import pyconv
from pyconv import Model, proposal, transfer
from pyconv.data import AmbiguousDataError, Dataset
from pyconv.formats import answers
from pyconv.inference import predict
from pyconv.inference.file_scale import UnknownScaleError, scale_for

from ..jobs import BackgroundJob
from ..training.catalogue import READY_MADE, SEED, VALIDATION_SPLIT, Data, ModelSource
from ..training.snapshots import copy_of
from . import notes
from .reading_fields import reworded
from .request import DataQuestion, ModelQuestion, Request, Source
from .script import as_source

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


def opened(request: Request, present: Data | None, job: BackgroundJob) -> Opened:
    """What was asked for. It raises a `DataQuestion` or a `ModelQuestion` if it must ask first."""
    try:
        if request.model is not None:
            return _with_saved_model(request.model, request, present, job)
        assert request.source is not None
        return _with_new_network(request.source, request, job)
    except AmbiguousDataError as error:
        raise DataQuestion(request, error) from error


def _with_new_network(source: Source, request: Request, job: BackgroundJob) -> Opened:
    """The data at a size that suits it unless one is given, and what `pyconv.proposal` proposes."""
    pretrained, size, reading = request.pretrained, request.size, request.reading
    weights = "imagenet" if pretrained else None
    if request.resize is None or pretrained:
        whole = proposal.load(source, weights=weights, size=size, progress=job.report, **reading)
    else:
        whole = pyconv.data.load(
            source, image_size=size, resize=request.resize, progress=job.report, **reading
        )
    arguments = {"recipe": whole.recipe, **reading}
    lines = [repr(str(source)), *(f"{key}={as_source(each)}" for key, each in arguments.items())]
    code, share = _call("pyconv.data.load", lines), proposal.validation_share(whole)
    data = Data.of(_name(source), whole, code, share, source=source, options=reading)
    plan = proposal.propose(data.train, weights=weights)
    ready = next(
        each
        for each in READY_MADE
        if (each.encoder or each.function, each.pretrained) == (plan.network, pretrained)
        and each.masks == data.has_masks
    )
    network = ready.network(data)

    def make() -> Model:
        model = network.make()
        model.optimizer.learning_rate = plan.learning_rate
        return model

    return data, replace(network, make=make, training=plan.fit_arguments())


def _told_model(path: Path, request: Request, remarks: list[str]) -> tuple[Model, answers.Answers]:
    """The model, and all that was ever said of it. New answers are kept beside it."""
    try:
        model = pyconv.load_model(path, **request.told._asdict())
    except ValueError as error:
        if not any(request.told):
            raise
        raise ModelQuestion(request, _outputs(pyconv.load_model(path)), str(error)) from error
    predict.recipe_of(model)  # refuses a model that takes no images
    told = request.told.over(answers.recalled(path))
    if model.imported and not (model.pixels or model.input_range):
        raise ModelQuestion(replace(request, told=told), _outputs(model))
    try:
        answers.remember(path, request.told)
    except OSError as error:
        remarks.append(f"Your answers cannot be kept ({error.strerror}), so it will ask again.")
    return model, told


def _outputs(model: Model) -> int:
    return model.output.dims[-1] or 0


def _with_saved_model(
    path: Path, request: Request, present: Data | None, job: BackgroundJob
) -> Opened:
    """The model on the request's data, or else on its own, on the open files or on drawn shapes."""
    remarks: list[str] = []
    model, told = _told_model(path, request, remarks)
    given = (f", {key}={value!r}" for key, value in told._asdict().items() if value)
    code, kept = f"pyconv.load_model({str(path)!r}{''.join(given)})", notes.read(model, path)
    if white := request.white:
        model, code = (
            transfer.with_white(model, white),
            f"pyconv.transfer.with_white({code}, {white})",
        )
    job.report(0, 0)
    if callable(model.optimizer.learning_rate):
        rate = _MIN_RATE
        with suppress(ValueError):
            rate = max(rate, model.learning_rate)
        model.optimizer.learning_rate = float(f"{rate:.2g}")
        remarks.append(f"Here it trains on at the fixed learning rate {rate:.2g}.")
    data, tries = None, [request] if request.source else []
    if not (request.source or request.alone):
        tries = [replace(request, source=kept.source, reading=kept.reading)] * bool(kept.source)
        if present and isinstance(present.source, Path) and present.source != kept.source:
            tries.append(replace(request, source=present.source, reading=present.options))
    for each in tries:
        assert each.source is not None
        try:
            data = _data_for(model, code, each.source, each.reading, kept, job)
            break
        except UnknownScaleError as error:
            raise ModelQuestion(request, _outputs(model)) from error
        except (ValueError, OSError) as error:
            if request.source:
                raise
            if isinstance(error, AmbiguousDataError) and each.source == kept.source:
                question = DataQuestion(each, error)
                question.choices.append(("Open the model without it", replace(request, alone=True)))
                raise question from error
            remarks.append(f"{_name(each.source)} does not open for it: {reworded(str(error))}")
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
    if data.source == kept.source or request.source is not None:
        training |= kept.training
    if path.suffix.lower() == ".onnx":  # which holds no seed, so no run of it would repeat
        model.seed, code = SEED, f"{code}\nmodel.seed = {SEED}"
    network = ModelSource(
        path.name, lambda: copy_of(model), code, True, path, training, " ".join(remarks)
    )
    return data, replace(network, white=white, told=told if any(told) else None)


def _name(source: Source) -> str:
    return Path(source).name or str(source)


def _call(function: str, arguments: list[str]) -> str:
    return "\n".join([f"{function}(", *(f"    {each}," for each in arguments), ")"])


def _data_for(
    model: Model,
    model_code: str,
    source: Source,
    reading: dict[str, Any],
    kept: notes.Notes,
    job: BackgroundJob,
) -> Data:
    """Read as the model's own data was if that suits it, and otherwise as for training it anew."""
    whole, function = None, "load_for"
    own = (source, reading) == (kept.source, kept.reading)
    if own or (not reading and (model.task or model.read_options)):
        try:
            whole = transfer.load_for(model, source, reading, progress=job.report)
        except AmbiguousDataError:
            raise
        except ValueError:
            pass
    if whole is None or not (own or transfer.head_fits(model, whole)):
        whole = transfer.load_to_train(model, source, reading, progress=job.report)
        function = "load_to_train"
    code = _call(f"pyconv.transfer.{function}", [model_code, repr(str(source)), repr(reading)])
    share = kept.split or proposal.validation_share(whole)
    data = Data.of(_name(source), whole, code, share, source=source, options=reading)
    return _held_out_fairly(model, data)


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
    if (channels := model.input.dims[-1] or 3) not in (1, 3):
        shapes.images = shapes.images.take(range(channels), axis=3, mode="wrap")
        code += f"\ndata.images = data.images.take(range({channels}), axis=3, mode='wrap')"
    try:
        scale_for(model, shapes.images)
    except UnknownScaleError:  # drawn shapes need no true scale; the user's own images do
        low, high = model.input_range or (0, 1)
        shapes.images = shapes.images * np.float32((high - low) / 255) + low
        code += f"\ndata.images = data.images * np.float32({(high - low) / 255}) + {low}"
    return Data.of("shapes", *_prepared(shapes, code, model), VALIDATION_SPLIT)
