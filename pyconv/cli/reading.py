"""The options that say how data is read, and loading it for a model."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Annotated, Any

from typer import Option

from .. import data
from ..data.options import TASKS, class_names
from ..models.model import Model
from ..transfer import Said, load_for
from .options import Classes, Pixels, Split


def _option(kind: Any, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text, show_default=False)]


_OPTIONS = {
    "images": _option(str, "DIR", "The images' folder, or a pattern such as '*_sat.jpg'."),
    "masks": _option(str, "DIR", "The same for their masks."),
    "task": _option(str, "|".join(TASKS), "One class, several labels, regression or segmentation."),
    "label_column": _option(
        list[str], "NAME", "The table's target; it may be repeated. 'folder' takes the folders."
    ),
    "group_column": _option(
        str, "NAME", "A column whose equal values stay on one side of every split."
    ),
    "group": _option(str, "REGEX", "Finds such a group in each path, as 'patient[0-9]+' does."),
    "ignore": _option(
        list[str],
        "VALUE",
        "A mask value that is neither trained on, scored nor predicted; it may be repeated. "
        "'none' keeps all.",
    ),
    "binary": _option(bool, None, "Every mask value but the background is one class."),
    "classes": Classes,
    "pixels": Pixels,
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the reading options. Those that are given reach it as `said`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        given["classes"] = class_names(given["classes"])
        said = {name: value for name, value in given.items() if value not in (None, [])}
        data.ReadOptions(**said | {"classes": None})  # which refuses bad ones before any work
        command(**arguments, said=said)

    own = inspect.signature(command, eval_str=True).parameters
    parameters = [own[name] for name in own if name != "said"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _OPTIONS.items()
    ]
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def parts_for(
    model: Model, source: str, said: Said, split: Split | None
) -> Iterator[tuple[data.Dataset, Split]]:
    """That part of the data, or each that it has from the fairest, prepared for the model."""
    found = False
    for part in [split] if split else Split:
        try:
            samples = load_for(model, source, said, split=part.value)
        except data.MissingPartError:
            if split or (part is Split.TRAIN and not found):
                raise
        else:
            found = True
            yield samples, part
