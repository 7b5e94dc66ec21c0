"""Arguments that several commands take."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..models.model import Model
from ..support.validation import Pair
from ..transfer import with_white
from .claims import claimed
from .messages import say

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A .pyconv or .onnx file.")]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A folder or an archive of images with their classes or masks, a CSV, an .npz, IDX "
        "or CIFAR files, or a name such as digits or fashion-mnist.",
    ),
]
Size = Annotated[str | None, Option(metavar="HxW", help="Resize the images, as in 96 or 96x128.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already at --out.")]
Pixels = Annotated[
    str | None,
    Option(
        metavar="SCALE",
        help="What an imported model takes: 0-255, 0-1, -1-1, imagenet, or MEAN:STD. It is "
        "remembered.",
    ),
]
White = Annotated[
    int | None,
    Option(
        metavar="VALUE",
        help="Which value is white in 16-bit files, such as 4095, if the model cannot tell.",
    ),
]
Classes = Annotated[
    str | None,
    Option(
        metavar="NAMES|FILE",
        help="Names for an imported model's outputs, in order, or for mask values: with commas "
        "between them, or in a file with one on each line.",
    ),
]


class Split(StrEnum):
    """The parts that data can come in, from the fairest to score on."""

    TEST = "test"
    VALIDATION = "validation"
    TRAIN = "train"


def size_in(text: str | None) -> Pair | None:
    """The height and width that --size gives."""
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×,]\s*(\d{1,9})\s*)?", text)
    if not match:
        raise ValueError(f"--size is {text!r}; expected a side such as 96, or HEIGHTxWIDTH.")
    return int(match[1]), int(match[2] or match[1])


def opened(
    path: Path,
    pixels: str | None = None,
    classes: list[str] | None = None,
    task: str | None = None,
    white: int | None = None,
) -> Model:
    """The model in a file. What the options say of it is kept for the next command."""
    from ..formats import answers
    from ..models import load_model

    given = answers.Answers(pixels, classes, task)
    model = load_model(path := path.expanduser(), **given._asdict())
    if white is not None:  # which is said of these files, and so is not kept
        with_white(model, white)
    place = answers.place_for(path)
    try:
        if any(given) and answers.remember(path, given):
            say(f"What you said of {path.name} is kept in {place}.", error=True)
    except OSError as error:
        say(f"{place} cannot be written ({error.strerror}), so it will ask again.", error=True)
    return model


def names_folder(out: str) -> bool:
    """Whether an --out is a folder, or ends as one that is yet to be made."""
    return Path(out).expanduser().is_dir() or out.endswith(("/", os.sep))


@contextmanager
def reserved(path: Path, overwrite: bool) -> Iterator[None]:
    """Makes the file's folder, and keeps other commands off the file. Replaces none unasked."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with claimed(path):
        if path.is_file() and not overwrite:
            raise FileExistsError(f"{path} exists. Name another with --out, or add --overwrite.")
        yield
