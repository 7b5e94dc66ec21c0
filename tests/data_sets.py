"""Writes small data sets, and remembers what each sample's label or mask should be."""

from collections import defaultdict

import numpy as np
from image_files import load_quietly, save

from pyconv import data

SIDE = 24


class Folder:
    """A data set being written. `wanted[part][image]` is a class, some values or a mask."""

    def __init__(self, root, seed=0):
        self.root, self.random = root, np.random.default_rng(seed)
        self.wanted = defaultdict(dict)

    def disc(self):
        y, x = np.mgrid[:SIDE, :SIDE]
        row, column, radius = self.random.uniform([7, 7, 3], [17, 17, 7])
        return (np.hypot(y - row, x - column) < radius).astype(np.uint8)

    def photo(self, name, label=None, part="train"):
        """Save a bright disc on a noisy ground, and give where the disc is."""
        disc = self.disc()
        ground = np.kron(self.random.uniform(20, 110, (4, 4)), np.ones((SIDE // 4, SIDE // 4)))
        grain = self.random.normal(0, 10, (SIDE, SIDE, 3))
        pixels = (ground + 110 * disc)[..., None] + grain
        save(self.root / name, pixels.clip(0, 255).astype(np.uint8))
        if label is not None:
            self.wanted[part][name] = label
        return disc

    def drawing(self, name, label=None, part="train", disc=None):
        """Save a picture of two values, as a mask is."""
        save(self.root / name, 255 * (self.disc() if disc is None else disc))
        if label is not None:
            self.wanted[part][name] = label

    def pair(self, image, mask, part="train"):
        disc = self.photo(image)
        self.drawing(mask, disc=disc)
        if part:
            self.wanted[part][image] = disc.tolist()

    def text(self, name, *rows):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")


def samples(dataset):
    """Each file's class by name, its tags, its numbers or its mask."""

    def label(own):
        if dataset.task == "tags":
            return {name for name, on in zip(dataset.class_names, own, strict=True) if on}
        return dataset.class_names[own] if dataset.task == "classes" else own.tolist()

    assert len({dataset.names[row] for row in dataset.rows}) == len(dataset)
    return {dataset.names[row]: label(dataset.labels[row]) for row in dataset.rows}


def parts(path, **options):
    """The samples of every part."""
    loaded = load_quietly(path, **options)
    found = {"train": samples(loaded)}
    if loaded.validation:
        found["validation"] = samples(loaded.validation)
    try:
        found["test"] = samples(load_quietly(path, split="test", **options))
    except data.MissingPartError:
        assert "test" not in loaded.reading.parts
    return found


def answers(path, **options):
    """The parts that each way of answering the questions leads to."""
    try:
        return [parts(path, **options)]
    except data.AmbiguousDataError as error:
        choices = [choice for _, choice in error.choices]
    assert len(choices) > 1
    assert all(options | choice != options for choice in choices)
    return [found for choice in choices for found in answers(path, **options | choice)]


def unaccounted(path, **options):
    """The files that are in no part and are not named as unused."""
    unused = [name for name, _ in data.check(path, **options).unused]
    used = {name for part in parts(path, **options).values() for name in part}
    files = (file.relative_to(path).as_posix() for file in data.image_files(path))
    return {name for name in files if name not in used and not name.startswith(tuple(unused))}
