"""A pretrained network as a workload. It is kept apart so that the peers' processes can load it."""

from dataclasses import dataclass, field

import numpy as np

from .network import Array, Network


@dataclass(frozen=True)
class Published(Network):
    """`words` names the architecture, `file` has its weights, and `images` are 8-bit photos."""

    file: str
    images: Array = field(compare=False, repr=False)

    def batches(self, count: int) -> list[tuple[Array, Array]]:
        """Take the images in turn, from 0 to 255. The labels mean nothing."""
        rows = np.arange(count * self.batch).reshape(count, -1) % len(self.images)
        return [(self.images[batch].astype(np.float32), batch) for batch in rows]
