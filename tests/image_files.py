"""Makes the files that the tests of pyconv.data read."""

import numpy as np
from PIL import Image

from pyconv import data


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = image if isinstance(image, Image.Image) else Image.fromarray(np.asarray(image))
    image.save(path, **options)
    return path


def fill(folder, *names):
    """Save a different 4×6 image under each name."""
    for seed, name in enumerate(names):
        save(folder / name, noise(4, 6, 3, seed=seed))
    return folder


def with_palette(indices, palette):
    image = Image.fromarray(np.array(indices, np.uint8)).convert("P")
    image.putpalette(palette)
    return image


def load_quietly(path, **options):
    return data.load(path, progress=lambda done, total: None, **options)


def classes_by_name(dataset):
    return {dataset.names[row]: dataset.class_names[dataset.labels[row]] for row in dataset.rows}
