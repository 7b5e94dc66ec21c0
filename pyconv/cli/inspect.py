"""`pyconv summary`, `export` and `info`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .. import runtime
from ..core.head import task_of
from ..data.options import class_names
from ..metrics import COLUMN_TASKS
from ..support.validation import format_count, format_shape
from .messages import say
from .options import Classes, ModelFile, Overwrite, Pixels, opened, reserved

_MAX_NAMED_CLASSES = 20


def summary(file: ModelFile) -> None:
    """Show a model's layers, classes and training."""
    from ..training.display import format_logs

    model = opened(file)
    model.summary()
    task = task_of(model)
    say(f"Task: {task}")
    if names := model.class_names:
        more = len(names) - _MAX_NAMED_CLASSES
        listed = ", ".join(map(repr, names[:_MAX_NAMED_CLASSES]))
        title = task.title() if task in COLUMN_TASKS else "Classes"
        say(f"{title}: {listed}" + (f" and {more:,} more" if more > 0 else ""))
    if recipe := model.recipe:
        size = (
            f"{recipe.resize} to {format_shape(recipe.size)}" if recipe.size else "their own size"
        )
        channels = format_count(recipe.channels or model.input.dims[-1], "channel")
        say(f"Images: {size}, {channels}, {recipe.depth or 'any depth'}")
    if model.pixels or (model.imported and not model.input_range):
        say(f"Pixels: {model.pixels or 'not known; give --pixels'}")
    if model.epoch:
        last = {key: scores[-1] for key, scores in model.history.history.items()}
        say(f"After {format_count(model.epoch, 'epoch')}: {format_logs(last)}")


def export(
    file: ModelFile,
    target: Annotated[
        Path | None, Argument(metavar="[OUT]", help="The same as --out.", show_default=False)
    ] = None,
    out: Annotated[
        Path | None, Option(help="The ONNX file. By default, the model's name with .onnx.")
    ] = None,
    pixels: Pixels = None,
    classes: Classes = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as ONNX."""
    if target and out:
        raise ValueError(f"Both {target} and --out {out} were given. Name one file.")
    path = (target or out or file.with_suffix(".onnx")).expanduser()
    model = opened(file, pixels, class_names(classes))
    with reserved(path, overwrite):
        model.export(path)
    say(f"Wrote {path}")


def info() -> None:
    """Show the version, instruction set and threads."""
    print(runtime.info())
