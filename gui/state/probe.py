"""The image that the user is looking at."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyconv.data import Dataset


@dataclass(frozen=True, eq=False)
class Probe:
    """An image as the network takes it. `label` is its class or its mask, if it has one."""

    image: NDArray[Any]
    caption: str
    label: NDArray[Any] | None = None
    index: int | None = None  # its place in the validation set
    shift: tuple[int, int] = (0, 0)  # down, right

    @classmethod
    def from_set(cls, images: Dataset, index: int) -> "Probe":
        """One of a set's images; the index wraps round."""
        index %= len(images)
        row = images.rows[index]
        return cls(images.images[row], f"image {index + 1}", np.asarray(images.labels[row]), index)

    @property
    def class_index(self) -> int | None:
        """The true class, if the whole image has one."""
        return int(self.label) if self.label is not None and self.label.ndim == 0 else None

    def shifted(self, values: NDArray[Any]) -> NDArray[Any]:
        """The image or its mask, moved by `shift`, with its edge repeated into the gap."""
        if self.shift == (0, 0) or values.ndim < 2:
            return values
        rows, columns = (
            np.clip(np.arange(side) - by, 0, side - 1)
            for side, by in zip(values.shape, self.shift, strict=False)
        )
        return np.asarray(values[np.ix_(rows, columns)])
