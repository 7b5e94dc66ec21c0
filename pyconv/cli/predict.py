"""`pyconv predict`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Annotated

from typer import Argument, Exit, Option

from .. import data
from ..data.options import class_names
from ..inference.tiling import labels_pixels
from ..models.model import Model
from ..support.validation import format_count
from .messages import progress, say
from .options import (
    Classes,
    ModelFile,
    Overwrite,
    Pixels,
    White,
    names_folder,
    opened,
    reserved,
)
from .reading import parts_for

_TABLES = (".csv", ".npz", ".gz")


@contextmanager
def _output(path: Path | None, overwrite: bool) -> Iterator[IO[str]]:
    from ..support.atomic import written_atomically

    if path is None:
        yield sys.stdout
        return
    # A file's name can hold bytes that are no text.
    options = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    with reserved(path, overwrite), written_atomically(path, "w", **options) as stream:
        yield stream
    say(f"Wrote {path}")


def _spare(inputs: list[Path], out: Path | None) -> None:
    """Refuses to replace an input, even with --overwrite."""
    if out and out.is_file() and out.resolve() in (path.expanduser().resolve() for path in inputs):
        raise FileExistsError(f"The predictions would replace {out}. Give another --out.")


def _is_data_set(source: str) -> bool:
    """Whether it holds its images in arrays, as IDX and .npz files do."""
    path = Path(source).expanduser()
    if path.is_file():
        return path.suffix.lower() in _TABLES
    return not data.image_files(path) if path.is_dir() else source in data.BUILT_IN + data.DOWNLOADS


def _classify_data_set(model: Model, source: str, stream: IO[str], every_class: bool) -> None:
    from ..files import write_classes

    try:
        samples, part = next(parts_for(model, source, {}, None))
    except data.AmbiguousDataError as error:
        raise ValueError(
            f"{source} can be read in several ways. Give the image files, or a table with a "
            "column titled label."
        ) from error
    names = samples.names
    images = (
        (names[row] if names else f"{part}[{row}]", samples.images[row]) for row in samples.rows
    )
    write_classes(model, images, stream, every_class=every_class)


def predict(
    file: ModelFile,
    sources: Annotated[
        list[str],
        Argument(metavar="IMAGES...", help="Image files and folders, or one data set of arrays."),
    ],
    target: Annotated[
        str | None,
        Option(
            "--out",
            metavar="PATH",
            help="The CSV file, or the folder for masks. By default, standard output, or the "
            "model's name with -masks.",
        ),
    ] = None,
    every_class: Annotated[
        bool, Option("--every-class", help="Add a column for each class's probability.")
    ] = False,
    pixels: Pixels = None,
    classes: Classes = None,
    task: Annotated[
        str | None,
        Option(metavar="tags|numbers", help="What an imported model gives, if not classes."),
    ] = None,
    white: White = None,
    overwrite: Overwrite = False,
) -> None:
    """Write images' classes, tags or numbers into a CSV, or their masks as PNG."""
    from .. import files

    model = opened(file, pixels, class_names(classes), task, white)
    out = Path(target).expanduser() if target else None
    if out and not labels_pixels(model) and names_folder(target or ""):
        out /= f"{file.stem}.csv"
    if len(sources) == 1 and not labels_pixels(model) and _is_data_set(sources[0]):
        _spare([file, Path(sources[0])], out)
        with _output(out, overwrite) as stream:
            _classify_data_set(model, sources[0], stream, every_class)
        return
    images = files.find_images(sources)
    if not images:
        raise ValueError(f"There is no image file in {', '.join(map(repr, sources))}.")
    _spare([file, *images], out)
    if labels_pixels(model):
        if every_class:
            raise ValueError("--every-class is for a CSV, but this model gives masks.")
        folder = out or Path(f"{file.stem}-masks")
        with progress("Predicting") as report:
            skipped = files.segment_to_png(
                model, images, folder, overwrite=overwrite, progress=report
            )
        say(f"Wrote {format_count(len(images) - len(skipped), 'mask')} to {folder}")
    else:
        bar = progress("Predicting") if out else nullcontext()
        with _output(out, overwrite) as stream, bar as shown:
            skipped = files.classify_to_csv(
                model, images, stream, every_class=every_class, progress=shown
            )
    for _, message in skipped:
        say(f"Skipped: {message}", error=True)
    if skipped:
        raise Exit(1)
