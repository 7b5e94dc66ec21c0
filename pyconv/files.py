"""Runs a model over many files, in bounded memory: classes to a CSV, or masks to images."""

import csv
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .core.head import task_of
from .data import image_files
from .data.mask_files import mask_paths, write_mask
from .engine.threads import thread_count
from .inference import predict
from .inference.file_scale import UnknownScaleError
from .inference.tiling import labels_pixels
from .models.model import Model
from .support.parallel import Report, map_in_order
from .support.spreadsheet import as_text
from .support.terminal import printable

FilePath = str | os.PathLike[str]
Skipped = list[tuple[str, str]]
"""Each file that could not be read, with a message that names it and says why."""

_MAX_IN_A_BATCH, _VALUES_IN_A_BATCH = 64, 1 << 21


def _without_masks(files: list[Path], root: Path) -> list[Path]:
    """Drops what is in a masks/ beside an images/, at any depth below the root."""
    folders = {
        above for folder in {file.parent for file in files} for above in (folder, *folder.parents)
    }
    masks = {
        folder
        for folder in folders - {root, *root.parents}
        if folder.name == "masks" and folder.with_name("images") in folders
    }
    return [file for file in files if masks.isdisjoint(file.parents)] if masks else files


def find_images(paths: FilePath | Iterable[FilePath]) -> list[Path]:
    """The files, and the images below the folders, each once. Masks beside images are left out."""
    found: list[Path] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = Path(given).expanduser()
        if path.is_dir():
            found += _without_masks(image_files(path), path)
        elif path.exists():
            found.append(path)
        else:
            raise FileNotFoundError(f"There is no file or folder {os.fspath(given)!r}.")
    return list(dict.fromkeys(found))


def _prepared(
    model: Model, files: Sequence[Path], skipped: Skipped, progress: Report | None
) -> Iterator[tuple[Path, NDArray[Any]]]:
    def read(file: Path) -> NDArray[Any] | str:
        try:
            return model.prepare(file)
        except UnknownScaleError:  # which is no fault of this file
            raise
        except ValueError as error:
            name = repr(str(file))
            return str(error) if name in str(error) else f"{name}: {error}"
        except OSError as error:
            return f"{str(file)!r} cannot be read: {error.strerror}."

    with closing(map_in_order(read, files, thread_count())) as results:
        for done, (file, result) in enumerate(zip(files, results, strict=True), 1):
            if isinstance(result, str):
                skipped.append((str(file), result))
            else:
                yield file, result
            if progress:
                progress(done, len(files))


def _batches(
    images: Iterable[tuple[Any, NDArray[Any]]],
) -> Iterator[list[tuple[Any, NDArray[Any]]]]:
    """Runs of images that have one shape."""
    batch: list[tuple[Any, NDArray[Any]]] = []
    for name, image in images:
        full = len(batch) >= min(_MAX_IN_A_BATCH, _VALUES_IN_A_BATCH / image.size)
        if batch and (full or image.shape != batch[0][1].shape):
            yield batch
            batch = []
        batch.append((name, image))
    if batch:
        yield batch


def _columns(
    model: Model, every_class: bool
) -> tuple[list[str], Callable[[NDArray[Any]], list[tuple[list[str], list[str]]]]]:
    """The titles after `file`, and what gives each image of a batch its texts and its numbers."""
    task = task_of(model)
    if task == "numbers" and not labels_pixels(model):
        return predict.column_names_of(model), lambda images: [
            ([], list(map(str, row))) for row in predict.answers(model, images)
        ]
    predict.check_answers(model, masks=False)

    def rounded(probabilities: Iterable[float]) -> list[str]:
        return [f"{p:.6f}" for p in probabilities]

    if task == "tags":
        tags = predict.column_names_of(model)
        return ["tags", *(f"p({name})" for name in tags)], lambda images: [
            (["|".join(tags[n] for n in np.flatnonzero(row > 0.5))], rounded(row))
            for row in predict.answers(model, images)
        ]
    names = predict.class_names_of(model) if every_class else []
    return ["label", "probability", *(f"p({name})" for name in names)], lambda images: [
        ([answer.label], rounded([answer.probability, *answer.probabilities[: len(names)]]))
        for answer in predict.classify(model, images)
    ]


def write_classes(
    model: Model,
    images: Iterable[tuple[Any, NDArray[Any]]],
    stream: IO[str],
    *,
    every_class: bool = False,
) -> None:
    """Writes a CSV row for each name and prepared image: file, label and probability.

    With `every_class`, a column follows for each class's probability. Tags give those that are
    found, joined by "|", and each one's probability. A regression gives a column for each number.
    """
    titles, rows_of = _columns(model, every_class)
    shown: Callable[[str], str] = printable if stream.isatty() else str
    writer = csv.writer(stream, lineterminator="\n")
    quoting = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)

    def write(texts: Iterable[str], numbers: Iterable[str] = ()) -> None:
        cells = [as_text(shown(text)) for text in texts]
        # A spreadsheet may split at these too, and would run what follows one as a formula.
        splits = any(mark in cell for cell in cells for mark in ";\t\r")
        (quoting if splits else writer).writerow([*cells, *numbers])

    batches = _batches(images)
    first = list(islice(batches, 1))  # so that a question about the pixels comes before any output
    write(["file", *titles])
    for batch in chain(first, batches):
        names, pixels = zip(*batch, strict=True)
        for name, (texts, numbers) in zip(names, rows_of(np.stack(pixels)), strict=True):
            write([str(name), *texts], numbers)
        stream.flush()


def classify_to_csv(
    model: Model,
    paths: FilePath | Iterable[FilePath],
    stream: IO[str],
    *,
    every_class: bool = False,
    progress: Report | None = None,
) -> Skipped:
    """Classifies files and folders into a text stream, as `write_classes` does.

    `progress` is called with `(done, total)`, and may raise to cancel.
    """
    skipped: Skipped = []
    images = _prepared(model, find_images(paths), skipped, progress)
    write_classes(model, images, stream, every_class=every_class)
    return skipped


def segment_to_png(
    model: Model,
    paths: FilePath | Iterable[FilePath],
    folder: FilePath,
    *,
    overwrite: bool = False,
    progress: Report | None = None,
) -> Skipped:
    """Writes each image's mask into `folder`, at its size and in the training masks' own form.

    Values that a PNG cannot hold go into a TIFF. An image is never replaced by a mask.
    """
    predict.check_answers(model, masks=True)
    files, skipped = find_images(paths), Skipped()
    recipe = predict.recipe_of(model)
    targets = mask_paths(files, Path(folder).expanduser(), recipe, overwrite=overwrite)
    for file, image in _prepared(model, files, skipped, progress):
        write_mask(targets[file], predict.segment(model, image, predict.size_of(file)), recipe)
    return skipped
