"""Per-channel constants that follow from weights."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .builder import Builder
from .storage import Floats, Weight


class Coefficients(NamedTuple):
    """y = (x - center) * scale + shift. `compute` gives the three from `sources`.

    `key` and `sources` together identify the values.
    """

    key: Hashable
    sources: Sequence[Weight]
    compute: Callable[[], tuple[ArrayLike, ArrayLike, ArrayLike]]

    def rows(self, channels: int) -> NDArray[np.float64]:
        """Center, scale and shift, as (3, channels)."""
        return np.array([np.broadcast_to(row, channels) for row in self.compute()], np.float64)

    def stored(self, builder: Builder, channels: int, repeats: int = 1) -> Floats:
        """The rows for a kernel, each repeated to cover that many pixels."""

        def fill(values: Floats) -> None:
            values.reshape(3, repeats, channels)[...] = self.rows(channels)[:, None]

        return builder.derive(
            (self.key, channels, repeats), 3 * repeats * channels, self.sources, fill
        )
