"""Images with their labels, held once and viewed through a list of rows."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.fingerprint import content_keys
from .recipe import Recipe
from .splitting import choose_held_out, choose_held_out_files


class Dataset:
    """Images and their labels. Neither is copied or converted.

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
        ignore_class: The label that stands for void, if the masks have any.
        skipped: The name of each file that gave no sample, with the reason.
    """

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
        self.groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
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
        self.skipped: list[tuple[str, str]] = []
        self.reading: Any = None  # a Reading, if the set was loaded
        # A list, so that the parts of a split share the keys once any of them has made them.
        self._keys = [] if keys is None else [np.asarray(keys, np.uint64)]
        for what, given in (("names", self.names), *(("keys", k) for k in self._keys)):
            if given is not None and len(given) != len(self.images):
                raise ValueError(f"There are {len(self.images)} images, but {len(given)} {what}.")

    def __len__(self) -> int:
        return len(self.rows)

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
        self, fraction: float, *, trained: ArrayLike | None = None
    ) -> tuple[Dataset, Dataset]:
        """Hold out `fraction` of the samples, and return `(rest, held_out)`.

        The split is the same at every call and copies no image. Classes keep their shares, and
        each that has two samples or more is on both sides. Copies of one file stay together.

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
        held = self._held_out(float(fraction), None)
        if trained is not None and (seen := np.asarray(trained, np.uint64)).size:
            barred = np.isin(self.keys(), seen)
            # Arrays can repeat a sample, so the first split may have had its twin on each side.
            repeated = (
                barred[~held].all()
                and not np.isin(self.keys()[held & barred], self.keys()[~held], invert=True).any()
            )
            if barred[held].any() and not repeated:
                held = self._held_out(float(fraction), barred)
            if not held.any():
                raise ValueError(
                    "The model has trained on all of these samples, so none can be held out to "
                    "score it fairly. Give other samples as validation_data, or start a new model."
                )
        rest, held_out = copy.copy(self), copy.copy(self)
        rest.rows, held_out.rows = self.rows[~held], self.rows[held]
        held_out.validation = None
        return rest, held_out

    def _held_out(self, fraction: float, barred: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
        if self.names is None:
            return choose_held_out(self.labels, self.rows, fraction, barred)
        return choose_held_out_files(self.labels, self.rows, fraction, barred, self.keys())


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
