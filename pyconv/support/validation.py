"""Checks of what users pass. An error says what came and what was expected."""

import math
import operator
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]
Sides = tuple[Pair, Pair]  # (top, bottom), (left, right)

FLOAT32_MAX = float(np.finfo(np.float32).max)
MAX_SIZE = 2**31 - 1  # of any count or size


def check_int(name: str, value: Any, least: int = 1, most: int = MAX_SIZE) -> int:
    """An integer within bounds."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} is {value!r}; expected an integer.")
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}; expected a number from {least} to {most:,}.")
    return operator.index(value)


def check_pair(name: str, value: Any, least: int = 1, most: int = MAX_SIZE) -> Pair:
    """One integer for both axes, or (height, width)."""
    if not isinstance(value, tuple | list):
        value = (value, value)
    if len(value) != 2:
        raise ValueError(f"{name} is {value!r}; expected one number, or (height, width).")
    return check_int(name, value[0], least, most), check_int(name, value[1], least, most)


def check_sides(name: str, value: Any, most: int = MAX_SIZE) -> Sides:
    """One number, (rows, columns), ((top, bottom), (left, right)), or those four in a row."""
    if not isinstance(value, tuple | list):
        value = (value, value)
    if len(value) == 4:
        value = (value[:2], value[2:])
    if len(value) != 2:
        raise ValueError(
            f"{name} is {value!r}; expected a number or ((top, bottom), (left, right))."
        )
    return check_pair(name, value[0], 0, most), check_pair(name, value[1], 0, most)


def check_float(
    name: str,
    value: Any,
    least: float = -math.inf,
    below: float = math.inf,
    *,
    positive: bool = False,
) -> float:
    """A finite number, at `least` one bound and `below` another."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} is {value!r}; expected a number.")
    result = float(value)
    if not (math.isfinite(result) and least <= result < below) or (positive and result <= 0):
        bounds = ["above 0"] if positive else [f"at least {least:g}"] if least > -math.inf else []
        bounds += [f"below {below:g}"] if below < math.inf else []
        raise ValueError(
            f"{name} is {value}; expected a finite number {' and '.join(bounds)}".strip() + "."
        )
    return result


def check_bool(name: str, value: Any) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r}; expected True or False.")
    return bool(value)


def check_choice(name: str, value: Any, options: Collection[str]) -> str:
    """One of some names."""
    if not isinstance(value, str) or value not in options:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} is {value!r}; expected one of {', '.join(map(repr, options))}.")
    return value


def as_real_array(name: str, values: Any) -> NDArray[Any]:
    """An array of real numbers, not copied if it is one already."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"The items of {name} differ in shape; expected one array. Give them one size."
        ) from error
    if array.dtype.kind not in "biuf":
        what = type(values).__name__ if array.dtype == object else f"an array of {array.dtype}"
        raise TypeError(f"{name} is {what}; expected an array of real numbers.")
    return array


def format_shape(dims: Collection[int | None]) -> str:
    """A shape as people write it: 28×28×1, with ? for a side that can vary."""
    return "×".join("?" if side is None else str(side) for side in dims) or "a single number"


def format_count(count: int | None, noun: str) -> str:
    """A number with its noun: 1 output, 10 outputs."""
    return f"{'?' if count is None else format(count, ',')} {noun}{'' if count == 1 else 's'}"
