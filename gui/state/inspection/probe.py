"""The image that the user is looking at."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyconv import Model, data
from pyconv.data import Dataset

# A network that takes any size is shown this much of an image, which keeps its maps quick.
_MAX_FREE_SIDE = 256


@dataclass(frozen=True, eq=False)
class Probe:
    """An image to show the network. `label` is its class, tags, numbers or mask, if known."""

    image: NDArray[Any]
    caption: str
    label: NDArray[Any] | None = None
    index: int | None = None  # its place in the validation set
    shift: tuple[int, int] = (0, 0)  # down, right
    raw: bool = False  # not prepared as the data was, even if its shape fits

    @classmethod
    def from_set(cls, images: Dataset, index: int) -> "Probe":
        """One of a set's images; the index wraps round."""
        index %= len(images)
        row = images.rows[index]
        return cls(images.images[row], f"image {index + 1}", np.asarray(images.labels[row]), index)

    @classmethod
    def cat(cls) -> "Probe":
        """The built-in photo."""
        return cls(data.photo(), "a cat", raw=True)

    @property
    def class_index(self) -> int | None:
        """The true class in the data's numbering, if the whole image has one."""
        label = self.label
        whole = label is not None and label.ndim == 0 and label.dtype.kind in "biu"
        return int(label) if label is not None and whole else None

    def fitted(self, model: Model) -> "Probe":
        """The probe with the size, channels and scale that the model takes."""
        image, label, dims = self.image, self.label, model.input.dims
        # A segmenter takes a large image a part at a time, at its own resolution.
        in_parts = None in dims or len(model.output.dims) == 3
        fits = image.shape[-1] == dims[-1] and all(
            side is None or has == side or (in_parts and has > side)
            for side, has in zip(dims, image.shape, strict=True)
        )
        if self.raw or not fits:
            image = model.prepare(image)
            label = label if label is not None and label.ndim < 2 else None
        if in_parts:
            sides = [side or _MAX_FREE_SIDE for side in dims[:2]]
            image = _middle(image, sides, grow=None not in dims)
            if label is not None and label.ndim > 1:
                label = _middle(label, sides, grow=None not in dims)
        return replace(self, image=image, label=label, raw=False)

    def target(self, model: Model, class_names: list[str] | None) -> NDArray[Any] | None:
        """The label, shifted like the image, and in the model's order of the data's classes."""
        if self.label is None:
            return None
        return in_model_order(self.shifted(self.label), model, class_names)

    def shifted(self, values: NDArray[Any]) -> NDArray[Any]:
        """The image or its mask, moved by `shift`, with its edge repeated into the gap."""
        if self.shift == (0, 0) or values.ndim < 2:
            return values
        rows, columns = (
            np.clip(np.arange(side) - by, 0, side - 1)
            for side, by in zip(values.shape, self.shift, strict=False)
        )
        return np.asarray(values[np.ix_(rows, columns)])


def in_model_order(label: NDArray[Any], model: Model, names: list[str] | None) -> NDArray[Any]:
    """One image's label from a set with those names, as the model numbers or orders them."""
    if not (names and model.class_names):
        return label
    if model.task:
        row = dict(zip(names, label.ravel(), strict=False))
        return np.array([row.get(name, 0) for name in model.class_names], np.float32)
    if label.dtype.kind not in "iu" or label.ndim == 1:
        return label
    numbers = {name: number for number, name in enumerate(model.class_names)}
    order = np.array([numbers.get(name, 0) for name in names])
    return np.where(label < len(order), order.take(label, mode="clip"), label)


def _middle(values: NDArray[Any], sides: list[int], *, grow: bool) -> NDArray[Any]:
    """The central `sides` of an image or a mask. If it must `grow` to them, its edge repeats."""
    for axis, side in enumerate(sides):
        has = values.shape[axis]
        if has > side or (grow and has < side):
            values = values.take(np.arange(side) + (has - side) // 2, axis, mode="clip")
    return values
