"""One pass of a two-worker PyTorch DataLoader over class folders, as ImageFolder would make it.

It runs among the peers. Each line of its input is a folder and a side; it answers in seconds.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

WORKERS, BATCH = 2, 64


class Folder:
    """Images stay 8-bit and, at a side of 0, as they are: the least work that gives a batch."""

    def __init__(self, root: str, side: int) -> None:
        classes = enumerate(sorted(Path(root).iterdir()))
        self.samples = [
            (str(file), label) for label, folder in classes for file in folder.iterdir()
        ]
        self.side = side

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, label = self.samples[index]
        with Image.open(path) as image:
            size = (self.side, self.side)
            pixels = np.array(image.resize(size, Image.Resampling.BILINEAR) if self.side else image)
        return torch.from_numpy(pixels), label


def main() -> None:
    """Time a pass for each request."""
    for line in sys.stdin:
        start = time.perf_counter()
        folder = Folder(*json.loads(line))
        # Small sets still give each worker an equal share.
        batch = min(BATCH, len(folder) // (4 * WORKERS))
        loader = torch.utils.data.DataLoader(folder, batch, num_workers=WORKERS)
        assert sum(len(images) for images, _ in loader) == len(folder)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
