"""Arrays or a Dataset, checked against a model and ready for its kernels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.trainable import TrainableNetwork
from ..data import Dataset, Recipe
from ..data.images.depth import brightness_in, white_after
from ..engine.program import readable
from ..inference.tiling import Tile, labels_pixels, tile_size, tiles_over
from ..losses import Loss
from ..support.arrays import ValueRange, centres, value_range
from ..support.validation import as_real_array, format_count
from .objective import Objective, objective_for, resolve_loss
from .sample_weights import weighted

Shape = tuple[int, ...]
Keys = NDArray[np.uint64] | tuple[()]

_USUAL_SHARE = 0.2


class Samples(NamedTuple):
    """`rows` picks this set's samples from the images and from the objective's targets."""

    images: NDArray[Any]
    rows: NDArray[np.int64]
    objective: Objective
    span: ValueRange
    tiles: Sequence[Tile] = ()  # which cover each image, if the model cannot take it whole

    @property
    def pieces(self) -> NDArray[np.int64]:
        """A number for all that the model sees in one pass: the rows, or each tile of each."""
        count = len(self.tiles)
        return (self.rows[:, None] * count + np.arange(count)).ravel() if count else self.rows

    def cut(self, pieces: NDArray[np.int64]) -> tuple[NDArray[Any], Objective]:
        """Those tiles' images and objective. The targets outside a tile's core are ignored."""
        criterion, targets, *_, weights = self.objective
        void = criterion.ignored if criterion.sparse else np.nan
        images, masks, factors = [], [], []
        for row, number in (divmod(piece, len(self.tiles)) for piece in pieces.tolist()):
            tile = self.tiles[number]
            images.append(tile.cut(self.images[row]))
            mask = tile.cut(targets[row])
            masks.append(np.full(mask.shape, void, np.float32))
            masks[-1][0][tile.core] = mask[0][tile.core]
            if weights is not None:
                factors.append(tile.cut(weights[row]) if weights.ndim > 1 else weights[[row]])
        return np.concatenate(images), self.objective._replace(
            targets=np.concatenate(masks), weights=np.concatenate(factors) if factors else None
        )


def as_dataset(model: TrainableNetwork, x: Any, y: Any) -> Dataset:
    """A Dataset from either form of `fit`'s first two arguments."""
    if isinstance(x, Dataset):
        if y is not None:
            raise TypeError("x is a Dataset, which has its own labels. Leave y out.")
        return x
    if y is None:
        if isinstance(x, str | os.PathLike):
            model.images_of(x)  # which says how to load it
        paired = isinstance(x, tuple) and len(x) == 2
        remedy = "x and y apart, not as a pair" if paired else "the labels, or a Dataset as x"
        raise TypeError(f"y is missing. Give {remedy}.")
    # A batch of images may yet be cropped or tiled to fit, so its size is checked later.
    is_batch = isinstance(x, np.ndarray) and x.ndim == 4
    is_grey = isinstance(x, np.ndarray) and x.ndim == 3 and x.shape == getattr(y, "shape", None)
    is_grey &= model.built  # for else they may as well be signals
    return Dataset(as_real_array("x", x) if is_batch or is_grey else model.images_of(x), y)


def unseen(trained: Keys, training: Dataset, validation: Dataset) -> Dataset:
    """The validation part without copies of the training part, or what has been moved out of it."""
    fair = validation.apart_from(training)
    if not len(trained):
        return fair
    part = fair[~np.isin(fair.keys(), np.setdiff1d(trained, training.keys()))]
    if len(fair) and not len(part):
        raise ValueError(
            "The model has trained on every sample of the validation part, so they cannot score "
            "it fairly. Give other samples as validation_data, or start a new model."
        )
    part.left_out += len(fair) - len(part)
    return part


def recipe_after(model: TrainableNetwork, data: Dataset, span: ValueRange) -> Recipe | None:
    """The recipe that the model has once it has trained on this data, of those values."""
    if data.recipe is None:
        if model.recipe and data.images.dtype.kind == "f" and span[1] <= 1:
            return replace(model.recipe, depth=None)  # so that files are scaled as these were
        if model.recipe or len(model.input.dims) != 3 or data.images.dtype.kind != "u":
            return model.recipe
        height, width, channels = data.image_shape
        size = None if labels_pixels(model) else (height, width)
        depth = {1: "uint8", 2: "uint16"}.get(data.images.itemsize)
        recipe = Recipe(size=size, channels=channels, depth=depth)
        if depth == "uint16" and white_after(depth, span[1]) is None:
            return recipe.measured(brightness_in(data.images))
        return recipe
    if model.class_names and model.recipe and model.recipe.mask_values:
        # The classes keep their numbers, though this data may lack some.
        return data.recipe.with_classes_of(model.recipe)
    return data.recipe


def parts_of(trained: Keys, data: Dataset, split: float) -> tuple[Dataset, Dataset | None]:
    """The training part and any validation part, for a model that has trained on those keys."""
    if split:
        return data.split(split, trained=trained)
    if not data.validation:
        return data, None
    if validation := unseen(trained, data, data.validation):
        return data, validation
    training, validation = data.split(_USUAL_SHARE, trained=trained)
    validation.left_out = len(data.validation)
    return training, validation


def copies_note(validation: Dataset) -> str:
    """What was left out of a validation part, and what could not be. Usually nothing."""
    lines = []
    if validation.left_out:
        lines.append(
            f"Left out of the score: {format_count(validation.left_out, 'validation sample')} "
            "with a copy, a near-copy or a group among the training samples."
        )
    if validation.look_alikes:
        lines.append(
            "Most of a class looks like one scene, so the score holds for that scene only. "
            "Add images of others."
        )
    return "\n".join(lines)


def fit_parts(
    model: TrainableNetwork, data: Dataset, split: float, given: Any
) -> tuple[Dataset, Dataset | None, str]:
    """What `fit` trains on, what it validates on, and what the user should know of that."""
    if given is None:
        training, validation = parts_of(model.trained_keys, data, split)
        return training, validation, copies_note(validation) if validation else ""
    whole = _given_validation(model, given)
    validation = whole.apart_from(data)
    if validation is whole:
        return data, whole, ""
    if not validation:  # which is a way to ask for scores on the training samples
        return data, whole, "validation_data is all training samples: val_ scores flatter."
    return data, validation, copies_note(validation)


def _given_validation(model: TrainableNetwork, given: Any) -> Dataset:
    """A Dataset from either form of `validation_data`."""
    if isinstance(given, Dataset):
        return given
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise TypeError(
            f"validation_data is a {type(given).__name__}; expected (x, y), "
            "(x, y, sample_weight) or a Dataset."
        )
    x, y, weights = (*given, None)[:3]
    return weighted(as_dataset(model, x, y), weights)


def _voided(model: TrainableNetwork, data: Dataset) -> tuple[Loss | None, Dataset]:
    """A loss and labels with one ignored class, for the data's void and the loss's own."""
    void, own = data.ignore_class, model.loss.ignore_class if model.loss else None
    values = (data.recipe and data.recipe.mask_values) or ()
    if own in values and own not in range(len(values)):  # the value that the mask files store
        data = data[:]
        data.labels = np.where(data.labels == values.index(own), np.int32(own), data.labels)
    if void is None or void == own:
        return model.loss, data
    if own is not None and (ignored := data.labels == own).any():
        data = data[:]
        data.labels = data.labels.astype(np.result_type(data.labels, np.min_scalar_type(void)))
        data.labels[ignored] = void
    return replace(resolve_loss(model, model.loss), ignore_class=void), data


def _relabelled(data: Dataset, names: list[str] | None, ignored: int | None) -> NDArray[Any]:
    """The labels, numbered as the model numbers the classes of those names."""
    own = data.class_names
    if names is None or own is None or own == names[: len(own)] or data.labels.dtype.kind == "f":
        return data.labels
    unknown = [name for name in own if name not in names]
    if unknown:
        raise ValueError(
            f"The data has the class {unknown[0]!r}, but the model knows "
            f"{', '.join(map(repr, names[:20]))}. "
            "Rename or remove that class, or train a new model. In Python, "
            "model.class_names = None lets this one learn other classes."
        )
    labels = data.labels.astype(np.int32)
    named = (labels >= 0) & (labels < len(own)) & (labels != ignored)
    labels[named] = np.array([names.index(name) for name in own])[labels[named]]
    return labels


def _tile_for(model: TrainableNetwork, data: Dataset) -> tuple[int, int] | None:
    """The size at which the model labels these images' pixels, unless it takes them whole."""
    size = data.image_shape[:2]
    if not model.layers or data.labels.shape[1:3] != size or len(size) < 2:
        return None
    tile = tile_size(model, size)
    return None if tile == size else tile


def _checked(
    model: TrainableNetwork,
    data: Dataset,
    class_names: list[str] | None,
    class_weight: Any = None,
    part: Shape | None = None,
) -> Samples:
    """Checks every image and label. With `part`, the model is to see pieces of that shape."""
    if part is None:
        images = model.images_of(data.images)
        dims = model.output_dims(images.shape[1:])
    else:
        images = readable(data.images)
        model.images_of(np.broadcast_to(np.uint8(0), (1, *part)))
        dims = model.output_dims(part)
        dims = (*images.shape[1:3], dims[-1]) if dims[:-1] == part[:2] else dims
    loss, data = _voided(model, data)
    labels = _relabelled(data, class_names, loss.ignore_class if loss else None)
    objective = objective_for(model, loss, dims, len(images), labels, data.rows, class_weight)
    objective = objective.weighted(data.sample_weight, dims)
    return Samples(images, data.rows, objective, value_range(images, data.rows, "x"))


def training_samples(
    model: TrainableNetwork,
    data: Dataset,
    class_names: list[str] | None,
    class_weight: Any = None,
    crop: Shape | None = None,
) -> Samples:
    """Checked samples, to be seen in random crops of that shape if there is one.

    Images with masks are never resized: one that the model cannot take whole is cut into tiles.
    """
    size = None if crop else _tile_for(model, data)
    if size is None:
        return _checked(model, data, class_names, class_weight, crop)
    samples = _checked(model, data, class_names, class_weight, (*size, data.image_shape[2]))
    objective, criterion = samples.objective, samples.objective.criterion
    if criterion.ignored is None:
        objective = objective._replace(criterion=criterion._replace(ignored=-1))
    return samples._replace(objective=objective, tiles=tiles_over(data.image_shape, size))


def scored_samples(
    model: TrainableNetwork, data: Dataset, class_names: list[str] | None, crop: Shape | None = None
) -> Samples:
    """Checked samples to score. Masks count whole; a classifier sees the centre `crop`."""
    if _tile_for(model, data):
        return training_samples(model, data, class_names)
    if crop and not labels_pixels(model) and None not in model.input.dims:
        data = data[:]
        data.images, data.labels = centres(data.images, crop)[data.rows], data.labels[data.rows]
        if data.sample_weight is not None:
            data.sample_weight = data.sample_weight[data.rows]
        data.rows = np.arange(len(data))
    return _checked(model, data, class_names)
