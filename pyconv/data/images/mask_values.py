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
BLEND = TRANSPARENT - 1  # a smoothed edge, which is of no one class

VOID = 255
"""The label of pixels that have no class, whichever value the files store for them."""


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


def checked_values(name: str, values: Any) -> tuple[MaskValue, ...]:
    """Distinct mask values, as plain numbers and strings."""
    if not isinstance(values, tuple | list):
        raise TypeError(f"{name} is {values!r}; expected a list such as [0, 255].")
    if len(values) > MAX_MASK_VALUES or len(set(map(code_of, values))) < len(values):
        raise ValueError(f"{name} must be distinct, and at most {MAX_MASK_VALUES}.")
    return tuple(value_of(code_of(value)) for value in values)


def checked_texts(name: str, texts: Any, count: int, pattern: str = "(?s).*") -> tuple[str, ...]:
    """One text for each of `count` classes."""
    if (
        not isinstance(texts, tuple | list)
        or len(texts) != count
        or not all(isinstance(text, str) and re.fullmatch(pattern, text) for text in texts)
    ):
        raise ValueError(
            f"{name} is {texts!r:.60}; expected one for each of the {count} mask_values."
        )
    return tuple(texts)


def channels_of(codes: NDArray[Any]) -> NDArray[Any]:
    """The red, green and blue of each code. A number stands for all three."""
    return np.where(codes[:, None] >= COLOUR, codes[:, None] >> [16, 8, 0] & 255, codes[:, None])


def pixel_table(values: Sequence[MaskValue]) -> NDArray[Any]:
    """Each class's pixel: a number if all values are numbers, and otherwise RGB or RGBA."""
    codes = np.array([code_of(value) for value in values], np.int64)
    if all(isinstance(value, int) for value in values):
        fitting = (kind for kind in (np.uint8, np.uint16) if (codes.astype(kind) == codes).all())
        return codes.astype(next(fitting, np.int32))
    table = channels_of(codes)
    if TRANSPARENT in codes:
        table = np.c_[table, np.where(codes == TRANSPARENT, 0, 255)]
    return table.astype(np.uint8)
