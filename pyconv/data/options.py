"""What a user may say about how data is read. `data.load`, the commands and the app share it."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from ..support.validation import check_bool, check_choice
from .images.mask_values import MaskValue

TASKS = ("classes", "tags", "numbers", "masks")

_LIST_SUFFIXES = (".txt", ".names", ".json", ".csv")
_MAX_NAMES_BYTES = 1 << 24

Choice = tuple[str, dict[str, Any]]
"""A reading in words, and the options that ask for it."""


class AmbiguousDataError(ValueError):
    """The data can be read in several ways. Add one choice's options to the call.

    Attributes:
        question: What is unclear.
        choices: Each reading's description, with the keywords of `load` that select it.
    """

    def __init__(self, question: str, choices: Iterable[Choice]) -> None:
        self.question, self.choices = question, list(choices)
        super().__init__(self.question, self.choices)

    def __str__(self) -> str:
        lines = [f"  {text}: {spelled(**options)}" for text, options in self.choices]
        return "\n".join([self.question, *lines])


class InapplicableOptionError(ValueError):
    """The data has nothing that the `option` of that name could act on."""

    def __init__(self, message: str, option: str) -> None:
        self.option = option
        super().__init__(message, option)

    def __str__(self) -> str:
        return str(self.args[0])


def flags_for(options: Mapping[str, Any]) -> list[str]:
    """Options as the words of a command line."""
    words = []
    for name, given in options.items():
        flag = name.replace("_", "-")
        for value in [",".join(given)] if name == "classes" else _listed(given):
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [f"--{flag}", str(value)]
    return words


def spelled(**options: Any) -> str:
    """Options as keywords and as flags, like `task='tags' (--task tags)`."""
    keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
    return f"{keywords} ({shlex.join(flags_for(options))})"


def class_names(given: str | os.PathLike[str] | None) -> list[str] | None:
    """The names in a text with commas between them, or in a file with one on each line."""
    if given is None:
        return None
    text = os.fspath(given)
    if not os.path.isfile(path := os.path.expanduser(text)):  # noqa: PTH111, PTH113
        if text is not given or ("," not in text and text.lower().endswith(_LIST_SUFFIXES)):
            raise FileNotFoundError(f"classes (--classes) is {text!r}, but there is no such file.")
        return [name.strip() for name in text.split(",")]
    if Path(path).stat().st_size > _MAX_NAMES_BYTES:
        raise ValueError(f"{text} is over the limit of 16 MiB; expected a name on each line.")
    try:
        lines = Path(path).read_text("utf-8-sig").strip().splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{text} is not UTF-8 text; expected a name on each line.") from None
    if lines and lines[0].startswith(("[", "{")) and lines[-1].endswith(("]", "}")):
        raise ValueError(f"{text} looks like JSON; expected a name on each line.")
    return [name.strip() for name in (lines[0].split(",") if len(lines) == 1 else lines)]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None leaves a choice to the evidence in the data.

    Attributes:
        images: The folder of the images, where the data does not show it, or a pattern for
            their names such as "*_sat.jpg".
        masks: The folder of their masks, likewise.
        task: "classes", "tags", "numbers" or "masks".
        label_column: A table's target, or several. "folder" takes the class folders instead.
        group_column: A table's column whose equal values stay on one side of every split.
        group: A regular expression that finds the same in each file's path.
        ignore: Mask values, as the files store them, that are neither trained on, scored nor
            predicted. "none" keeps all.
        binary: Whether every mask value but the background is one class.
        classes: Names for the mask values, in their rising order.
        pixels: The scale to put the images on, such as "0-1". By default they stay as stored.
    """

    images: str | os.PathLike[str] | None = None
    masks: str | os.PathLike[str] | None = None
    task: str | None = None
    label_column: str | Sequence[str] | None = None
    group_column: str | None = None
    group: str | None = None
    ignore: MaskValue | Sequence[MaskValue] | None = None
    binary: bool | None = None
    classes: Sequence[str] | None = None
    pixels: str | None = None

    def __post_init__(self) -> None:
        for name in ("images", "masks"):
            if isinstance(path := getattr(self, name), os.PathLike):
                object.__setattr__(self, name, os.fspath(path))
        for name in ("images", "masks", "group_column", "group", "pixels"):
            if (text := getattr(self, name)) is not None:
                _check_texts(name, [text], "a string")
        if self.task is not None:
            check_choice("task", self.task, TASKS)
        if self.label_column is not None:
            _check_texts("label_column", self.label_columns, "a column's title, or a list of them")
        if isinstance(self.classes, str | os.PathLike):
            object.__setattr__(self, "classes", class_names(self.classes))
        if self.classes is not None:
            if not isinstance(self.classes, list | tuple):
                raise TypeError(f"classes is {self.classes!r}; expected a list of names.")
            _check_texts("classes", self.classes, "a list of names")
        if self.binary is not None:
            check_bool("binary", self.binary)
        if self.ignore is not None and not all(
            isinstance(value, Integral | str) and not isinstance(value, bool)
            for value in _listed(self.ignore)
        ):
            raise TypeError(
                f"ignore is {self.ignore!r}; expected a mask value such as 255 or '#ff0000', a "
                "list of them, or 'none'."
            )
        try:
            re.compile(self.group or "")
        except re.error as error:
            raise ValueError(
                f"group is {self.group!r}; expected a regular expression ({error})."
            ) from None
        if self.group and self.group_column:
            raise ValueError("group and group_column both name the groups. Give one of them.")
        if self.task not in (None, "masks"):
            self.refuse(("masks", "ignore", "binary", "classes"), f"the task is {self.task!r}")

    @property
    def label_columns(self) -> list[str]:
        """`label_column` as a list."""
        return [] if self.label_column is None else _listed(self.label_column)

    def lasting(self) -> dict[str, Any]:
        """What was given, as JSON values, but for what a model's names and scale hold anyway."""
        given = {k: v for k, v in vars(self).items() if k not in ("classes", "pixels")}
        given["label_column"] = self.label_columns or None
        if self.ignore is not None:
            given["ignore"] = list(map(str, _listed(self.ignore)))
        return {name: value for name, value in given.items() if value is not None}

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Raise ValueError if one of these options was given, since it would have no effect."""
        for name in names:
            if (value := getattr(self, name)) is not None:
                raise InapplicableOptionError(
                    f"{spelled(**{name: value})} does not apply, as {reason}. Leave it out.", name
                )


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _check_texts(name: str, values: Sequence[Any], expected: str) -> None:
    for value in values:
        if not isinstance(value, str):
            raise TypeError(f"{name} holds {value!r}; expected {expected}.")
    if not values or not all(values) or len(set(values)) < len(values):
        raise ValueError(f"{name} is empty or repeats itself; expected {expected}.")
