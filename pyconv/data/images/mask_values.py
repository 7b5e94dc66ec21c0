"""The values in mask files, and their map to classes.

A value is a grey level or a palette index, a colour such as "#ff8000", or "transparent". In
arrays each is one integer code, and the order of the codes is the order of the classes.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.validation import check_int
from .limits import MAX_MASK_VALUES

MaskValue = int | str

TRANSPARENT = -(2**32)
COLOUR = 2**32  # plus 0xRRGGBB


def code_of(value: Any) -> int:
    """The code of a value, which is checked."""
    if value == "transparent":
        return TRANSPARENT
    if isinstance(value, str) and re.fullmatch("#[0-9a-f]{6}", value):
        return COLOUR + int(value[1:], 16)
    return check_int("A mask value", value, -(2**31))


def value_of(code: int) -> MaskValue:
    """The value that a code stands for."""
    if code == TRANSPARENT:
        return "transparent"
    return f"#{code - COLOUR:06x}" if code >= COLOUR else code


def checked_values(values: Any) -> tuple[MaskValue, ...]:
    """Distinct mask values, as plain numbers and strings."""
    if not isinstance(values, tuple | list):
        raise TypeError(f"mask_values is {values!r}; expected a list such as [0, 255].")
    if len(values) > MAX_MASK_VALUES or len(set(map(code_of, values))) < len(values):
        raise ValueError(f"mask_values must be distinct, and at most {MAX_MASK_VALUES}.")
    return tuple(value_of(code_of(value)) for value in values)


def classes_of(codes: Sequence[int], values: Sequence[MaskValue], name: str) -> NDArray[np.uint8]:
    """The class of each code that the mask called `name` holds."""
    numbers = {code_of(value): number for number, value in enumerate(values)}
    for code in codes:
        if code not in numbers:
            raise ValueError(
                f"The mask {name!r} holds the value {value_of(code)}, but the classes are "
                f"{list(values)}. Save it with the values of the training masks."
            )
    return np.array([numbers[code] for code in codes], np.uint8)


def pixel_table(values: Sequence[MaskValue]) -> NDArray[Any]:
    """Each class's pixel: a number if all values are numbers, and otherwise RGB or RGBA."""
    codes = np.array([code_of(value) for value in values], np.int64)
    if all(isinstance(value, int) for value in values):
        fitting = (kind for kind in (np.uint8, np.uint16) if (codes.astype(kind) == codes).all())
        return codes.astype(next(fitting, np.int32))
    table = np.where(codes[:, None] >= COLOUR, codes[:, None] >> [16, 8, 0], codes[:, None])
    if TRANSPARENT in codes:
        table = np.c_[table, np.where(codes == TRANSPARENT, 0, 255)]
    return table.astype(np.uint8)
