"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..model import Model

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A .pyconv or .onnx file.")]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A folder with a sub-folder for each class, images/ beside masks/, a CSV, an .npz, "
        "IDX or CIFAR files, or a name such as digits or fashion-mnist.",
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already at --out.")]


def opened(path: Path) -> Model:
    """The model in a file."""
    from ..formats import load_model

    return load_model(path.expanduser())


def check_free(path: Path, overwrite: bool) -> None:
    """Refuses to replace a file unasked."""
    if path.is_file() and not overwrite:
        raise FileExistsError(f"{path} exists. Name another with --out, or add --overwrite.")
