"""The options of `data.load`, under the names and as the texts of the app's form."""

import csv
import io
import re
from typing import Any

from pyconv.data import ReadOptions
from pyconv.data.options import class_names

TITLES = {
    "task": "Task",
    "images": "Images",
    "masks": "Masks",
    "label_column": "Label columns",
    "group_column": "Group column",
    "group": "Group pattern",
    "ignore": "Ignored values",
    "binary": "Mask values",
    "classes": "Class names",
    "pixels": "Pixel scale",
}
BINARY = {True: "Background and one kind of object", False: "A class for each value"}
_LISTS = ("label_column", "ignore", "classes")
_NAMES = "|".join(TITLES)
_SPELLED = re.compile(rf"\b({_NAMES})=(.+?) \(--(?:'[^']*'|[^)'])*\)")
_NAMED = re.compile(rf"(?:^|(?<=[:.] ))({_NAMES})(?: \(--[a-z-]+\))?(?= (?:is|has|holds|names) )")
_WHITE = re.compile(r"--white VALUE, or .*?\(VALUE\)")
_LISTED = re.compile(r"\[('[^']*'(?:, '[^']*')*)\]")


def text_of(value: Any) -> str:
    """An option as it is typed. A list has commas, and quotes around an item that holds one."""
    if not isinstance(value, list | tuple):
        return "" if value is None else str(value)
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(value)
    return line.getvalue()


def value_of(name: str, text: str) -> Any:
    """The option that was typed, or None for an empty field. Class names may be in a file."""
    if not (text := text.strip()) or name not in _LISTS:
        return text or None
    if name == "classes" and '"' not in text:
        try:
            return class_names(text)
        except OSError as error:
            raise ValueError(reworded(str(error))) from error
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True))]


def checked(options: dict[str, Any]) -> dict[str, Any]:
    """Those that are set. A ValueError says what is wrong with them, in the form's words."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        ReadOptions(**given)
    except (TypeError, ValueError) as error:
        raise ValueError(reworded(str(error))) from error
    return given


def reworded(message: str) -> str:
    """A message of the library, with the form's fields in place of its keywords and flags."""

    def field(found: re.Match[str]) -> str:
        value = BINARY[found[2] == "True"] if found[1] == "binary" else found[2].strip("[]")
        return f"“{TITLES[found[1]]}: {value.replace(chr(39), '')}”"

    message = _NAMED.sub(lambda found: f"“{TITLES[found[1]]}”", _SPELLED.sub(field, message))
    message = _WHITE.sub("“White” in How the data is read", message)
    return _LISTED.sub(r"\1", message)
