"""Numbers as short text."""

import math

import numpy as np
from numpy.typing import NDArray


def number(value: float, decimals: int = 3) -> str:
    """A value to `decimals` places, with a true minus; fewer if it is large or exact."""
    size = abs(value)
    if not math.isfinite(value):
        text = "NaN" if math.isnan(value) else "∞" if value > 0 else "-∞"
    elif size >= 1e6 or 0 < size < 0.5 * 10**-decimals:
        mantissa, exponent = f"{value:.1e}".split("e")
        text = f"{mantissa}e{int(exponent)}"
    elif round(value, 2) == round(value, 6):
        text = f"{value + 0.0:.2f}".rstrip("0").rstrip(".")
    else:
        text = f"{value:.{max(0, min(decimals, decimals + 1 - int(math.log10(max(size, 1)))))}f}"
    return text.replace("-", "−")


def cell_texts(values: NDArray[np.floating], decimals: int, *, extra: bool) -> list[str]:
    """The values in reading order, to one precision, as short as a grid's cells need.

    With `extra`, values that are all small get more digits.
    """
    flat: list[float] = values.ravel().tolist()
    largest = max(map(abs, flat))
    if not 1e-3 * extra <= largest < 1e5 or not all(map(math.isfinite, flat)):
        return [number(value) for value in flat]
    if all(abs(value * 4 - round(value * 4)) < 1e-4 for value in flat):
        return [number(round(value * 4) / 4) for value in flat]
    decimals += (extra and largest < 0.05) - (largest >= 10) - (largest >= 100)
    return [f"{value:z.{decimals}f}".replace("-", "−") if value else "0" for value in flat]


def percent(share: float) -> str:
    """A share between 0 and 1, as a percentage."""
    return f"{share:.1%}" if math.isfinite(share) else "NaN"


def duration(seconds: float) -> str:
    """A rough length of time."""
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
