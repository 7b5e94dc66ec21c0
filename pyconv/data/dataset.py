"""Images with their labels, held once and viewed through a list of rows."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.fingerprint import content_keys
from ..support.validation import check_int
from .families import Families, united
from .recipe import Recipe
from .splitting import Marks, Numbers, Units, luck_of, strata_of

_MIN_FEATURES = 64  # shorter rows of numbers repeat by chance, so equal ones are not copies


class Dataset:
    """Images and their labels. Neither is copied or converted.

    `data[i]` is an `(image, label)`, and a slice, a list of places or a mask gives a Dataset.

    Attributes:
        images: The whole backing array, `(N, h, w, c)`, in its stored type. Grey images given
            as `(N, h, w)` gain their channel axis; feature vectors stay `(N, features)`.
        labels: The whole backing array: `(N,)` classes, `(N, h, w)` masks, or targets.
        rows: Which of the N samples belong to this set, in order.
        class_names: The name of each class, if known.
        validation: The validation part that came with the data, if any.
        recipe: How the images were prepared, if they were loaded.
        names: The file of each of the N samples, from the data set's folder, if they have files.
        task: "classes", "tags" (rows of 0 and 1), "numbers" or "masks", if known. For tags and
            numbers, `class_names` names the columns of `labels`.
        groups: A number for each of the N samples. Equal ones stay on one side of every split.
        group_labels: The same groups as they were given, as text. Another set may share them.
        ignore_class: The label that stands for void, if the masks have any.
        pixels: The scale that the images were put on, such as "0-1", if they are not as stored.
        skipped: The name of each file that gave no sample, with the reason.
        left_out: How many samples `apart_from` took from this set.
        look_alikes: How many of this held-out set could not be kept from their near-copies.
    """

    sample_weight: NDArray[Any] | None = None  # of all N samples, in the copies that `fit` makes

    def __init__(
        self,
        images: ArrayLike,
        labels: ArrayLike,
        *,
        class_names: Iterable[str] | None = None,
        validation: Dataset | None = None,
        rows: ArrayLike | None = None,
        recipe: Recipe | None = None,
        names: Iterable[str] | None = None,
        keys: ArrayLike | None = None,
        task: str | None = None,
        groups: ArrayLike | None = None,
        ignore_class: int | None = None,
    ) -> None:
        self.task, self.ignore_class = task, ignore_class
        self.images = _numbers(images, "images", "an array of pixel values")
        self.labels = _numbers(labels, "labels", "numbers; names go in class_names")
        if self.images.ndim == 3:
            self.images = self.images[..., np.newaxis]
        if self.images.ndim not in (2, 4):
            raise ValueError(
                f"The images have shape {self.images.shape}; "
                "expected (samples, height, width, channels)."
            )
        if self.labels.shape[:1] != self.images.shape[:1]:
            raise ValueError(
                f"There are {len(self.images)} images, but the labels have shape "
                f"{self.labels.shape}. Give one label for each image."
            )
        self.groups = _group_numbers(groups, len(self.images))
        self.group_labels = None if groups is None else _as_text(groups)
        self.left_out = self.look_alikes = 0
        self._apart: tuple[object, Numbers] | None = None  # a set's `_keys` and rows
        if isinstance(class_names, str):
            raise TypeError(f"class_names is {class_names!r}; expected a list of names.")
        if not isinstance(validation, Dataset | None):
            raise TypeError(
                f"validation is a {type(validation).__name__}; expected Dataset(images, labels)."
            )
        self.class_names = None if class_names is None else [str(name) for name in class_names]
        self.validation = validation
        self.rows = _row_numbers(rows, len(self.images))
        if not isinstance(recipe, Recipe | None):
            raise TypeError(f"recipe is {recipe!r}; expected a Recipe.")
        self.recipe = recipe
        self.names = None if names is None else [str(name) for name in names]
        self.pixels: str | None = None
        self.skipped: list[tuple[str, str]] = []
        self.reading: Any = None  # a Reading, if the set was loaded
        # A list, so that the parts of a split share the keys once any of them has made them.
        self._keys = [] if keys is None else [np.asarray(keys, np.uint64)]
        for what, each in (("names", self.names), *(("keys", k) for k in self._keys)):
            if each is not None and len(each) != len(self.images):
                raise ValueError(f"There are {len(self.images)} images, but {len(each)} {what}.")

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> tuple[NDArray[Any], Any]: ...
    @overload
    def __getitem__(self, index: slice | list[int] | NDArray[Any]) -> Dataset: ...
    def __getitem__(self, index: Any) -> tuple[NDArray[Any], Any] | Dataset:
        rows = None if isinstance(index, str | float | tuple) else self.rows[index]
        if rows is None or rows.ndim > 1:
            raise TypeError(
                f"The index is {index!r:.60}; expected a number, a slice, a list or a mask."
            )
        if rows.ndim == 0:
            return self.images[rows], self.labels[rows]
        part = copy.copy(self)
        part.rows = rows
        return part

    def __iter__(self) -> Iterator[tuple[NDArray[Any], Any]]:
        return ((self.images[row], self.labels[row]) for row in self.rows)

    def __repr__(self) -> str:
        shape = "×".join(map(str, self.image_shape))
        classes = "" if self.class_names is None else f", {len(self.class_names)} classes"
        return f"<Dataset: {len(self):,} samples of {shape} {self.images.dtype}{classes}>"

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one image, `(h, w, c)`."""
        return self.images.shape[1:]

    def arrays(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return this set's `(images, labels)`: the backing arrays if it is all of them."""
        if np.array_equal(self.rows, np.arange(len(self.images))):
            return self.images, self.labels
        return self.images[self.rows], self.labels[self.rows]

    def keys(self) -> NDArray[np.uint64]:
        """Return a number for each of this set's samples, made from its file's or its own content.

        A sample keeps its key when others are added, and when its file is renamed or moved.
        """
        if not self._keys:
            self._keys.append(content_keys(self.images))
        return self._keys[0][self.rows]

    def split(
        self,
        fraction: float,
        *,
        groups: ArrayLike | None = None,
        seed: int = 0,
        trained: ArrayLike | None = None,
    ) -> tuple[Dataset, Dataset]:
        """Hold out `fraction` of the samples, and return `(rest, held_out)`.

        The split follows from `seed` and copies no image. Classes keep their shares, and each
        that has two pictures or more is on both sides. Copies and near-copies stay together, and
        so do groups: this set's own, or else `groups`, which has a value for each of its samples.

        `trained` holds the `keys` of what a model has trained on, which is then not held out.
        If it is the `rest` of an earlier split of the same data, that split comes back.
        """
        if not isinstance(fraction, Real):
            raise TypeError(f"The fraction to hold out is {fraction!r}; expected a number.")
        if not 0 < fraction < 1:
            raise ValueError(
                f"The fraction to hold out is {fraction}; expected one between 0 and 1, like 0.2."
            )
        if len(self) < 2:
            raise ValueError(f"A split needs at least 2 samples, and this set has {len(self)}.")
        data, share = self._grouped(groups), float(fraction)
        stretches = min(math.ceil(2 / min(share, 1 - share)), len(self))
        for tried in data._bundlings(stretches, seed):
            if (held := tried[0].held_out(share)).any():
                break
        else:
            raise ValueError(
                "No group can be held out, since each class has only one. A score would then "
                "say nothing about new groups: add more, or group the samples more finely."
            )
        _, units, alike = tried
        if trained is not None and (seen := np.asarray(trained, np.uint64)).size:
            keys = self.keys()
            barred = np.isin(keys, seen)
            # Where equal samples are not bundled, the first split had a twin on each side.
            repeated = barred[~held].all() and np.isin(keys[held & barred], keys[~held]).all()
            if barred[held].any() and not repeated:
                held = units.held_out(share, barred)
            if not held.any():
                raise ValueError(
                    "The model has trained on all of these samples, or on their copies or groups, "
                    "so none can be held out to score it fairly. Give other samples as "
                    "validation_data, or start a new model."
                )
        return data._parts(held, alike)

    def folds(
        self, k: int, *, groups: ArrayLike | None = None, seed: int = 0
    ) -> list[tuple[Dataset, Dataset]]:
        """Return `k` splits, each `(rest, held_out)`, that hold out every sample once.

        They keep classes, copies and groups as `split` does.
        """
        k, data, most = check_int("k", k, 2), self._grouped(groups), 0
        for units, _, alike in data._bundlings(2 * k, seed) if len(self) else ():
            if len(units) >= k:
                fold = units.folds(k)
                return [data._parts(fold == number, alike) for number in range(k)]
            most = max(most, len(units))
            if most > 1 and not alike.any():
                break
        raise ValueError(
            f"{k} folds need {k} pictures or groups, and this set has {most}, counting copies "
            "once. Ask for fewer folds."
        )

    def apart_from(self, training: Dataset) -> Dataset:
        """Return this set without the copies, near-copies and groups of `training`.

        The result's `left_out` counts them. It may be empty.
        """
        if not isinstance(training, Dataset):
            raise TypeError(f"training is a {type(training).__name__}; expected a Dataset.")
        source, rows = self._apart or (None, ())
        if source is training._keys and np.isin(training.rows, rows).all():
            return self
        if not (len(self) and len(training)):
            return self
        both = (training, self)
        families = _families(*both)
        bundles = families.near
        if training.group_labels is not None and self.group_labels is not None:
            names = [training.group_labels[training.rows], self.group_labels[self.rows]]
            bundles = united(bundles, np.concatenate(names))
        kept = bundles[len(training) :] >= len(training)
        part = self[kept]
        part.left_out, part._apart = len(self) - len(part), (training._keys, training.rows)
        part.look_alikes = int(families.chained[len(training) :][kept].sum())
        return part

    def _grouped(self, groups: ArrayLike | None) -> Dataset:
        """This set with those groups, so that its parts keep them."""
        numbers = _group_numbers(groups, len(self))
        if numbers is None:
            return self
        data = copy.copy(self)
        data.groups = len(self) + np.arange(len(self.images))
        data.groups[self.rows] = numbers
        labels = np.array([f"\n{number}" for number in data.groups.tolist()], object)
        labels[self.rows] = _as_text(groups)
        data.group_labels = labels.astype(str)
        return data

    def _bundlings(self, stretches: int, seed: int) -> Iterator[tuple[Units, Units, Marks]]:
        """Ways to bundle the samples, from the fairest, for a set may be all of a few pictures.

        Each is the bundles, the same with chains in their smallest parts, and the samples that
        they part from their like.
        """
        of_numbers = self.task == "numbers" or (
            self.labels.dtype.kind == "f"
            and self.labels.ndim <= 2
            and bool((self.labels % 1).any())
        )
        luck = luck_of(self.rows, check_int("seed", seed, 0), of_numbers)
        families, strata = _families(self), _strata(self)
        groups = None if self.groups is None else self.groups[self.rows]
        places = np.arange(len(self))

        def units(bundles: Numbers, weights: Marks = families.exact == places) -> Units:
            return Units(united(bundles, groups), strata, weights, luck)

        near, chained = units(families.near), families.chained & (groups is None)
        yield units(families.in_stretches(stretches)) if chained.any() else near, near, chained
        everything = np.ones(len(self), np.bool_)
        for looser in units(families.exact), units(places, everything):
            yield looser, looser, everything

    def _parts(self, held: Marks, alike: Marks) -> tuple[Dataset, Dataset]:
        rest, held_out = self[~held], self[held]
        held_out.validation, held_out._apart = None, (self._keys, rest.rows)
        held_out.left_out, held_out.look_alikes = 0, int(alike[held].sum())
        return rest, held_out


def _families(*parts: Dataset) -> Families:
    keys = np.concatenate([part.keys() for part in parts])
    if any(part.images.ndim == 2 and part.images.shape[1] < _MIN_FEATURES for part in parts):
        keys = np.arange(len(keys), dtype=np.uint64)
    return Families([(part.images, part.rows) for part in parts], keys, _strata(*parts))


def _strata(*parts: Dataset) -> Numbers:
    (shape, *others) = {part.labels.shape[1:] for part in parts}
    if others or len(shape) > 1:  # masks are no classes
        return np.zeros(sum(map(len, parts)), np.int64)
    return strata_of(np.concatenate([part.labels[part.rows] for part in parts]), parts[0].task)


def _group_numbers(groups: ArrayLike | None, count: int) -> Numbers | None:
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape != (count,):
        raise ValueError(
            f"There are {count} samples, but groups has shape {values.shape}. Give one name or "
            "number for each sample."
        )
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[
        1
    ]


def _as_text(groups: Any) -> NDArray[np.str_]:
    """7, 7.0 and "7" are one group."""
    values = np.asarray(groups)
    is_whole = (
        values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and not (values % 1).any()
    )
    return (values.astype(np.int64) if is_whole else values).astype(str)


def _numbers(values: ArrayLike, name: str, expected: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"The {name} have type {array.dtype}; expected {expected}.")
    return array


def _row_numbers(rows: ArrayLike | None, count: int) -> NDArray[np.int64]:
    if rows is None:
        return np.arange(count, dtype=np.int64)
    given = np.asarray(rows)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise TypeError(
            f"rows has shape {given.shape} and type {given.dtype}; expected a list of sample "
            "numbers. numpy.flatnonzero makes one from a mask."
        )
    outside = given[(given < 0) | (given >= count)]
    if outside.size:
        raise ValueError(f"rows names sample {outside[0]}; expected 0 to {count - 1}.")
    return given.astype(np.int64)
