"""The kernel lab's ready inputs, kernels and lessons."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

import pyconv

from .experiment import AVERAGE, MAX, TRANSPOSED, Experiment, Floats
from .matrix_text import parse

KERNELS = {
    "Sobel, vertical edges": "-1 0 1; -2 0 2; -1 0 1",
    "Sobel, horizontal edges": "-1 -2 -1; 0 0 0; 1 2 1",
    "Blur": "1/16 2/16 1/16; 2/16 4/16 2/16; 1/16 2/16 1/16",
    "Sharpen": "0 -1 0; -1 5 -1; 0 -1 0",
    "Outline": "-1 -1 -1; -1 8 -1; -1 -1 -1",
    "Emboss": "-2 -1 0; -1 1 1; 0 1 2",
    "Identity": "0 0 0; 0 1 0; 0 0 0",
}
_CROSS = "1 0 1; 0 1 0; 1 0 1"
_FIVE = "1 2 1 0 2; 2 0 0 1 0; 1 0 2 1 0; 0 1 0 2 1; 0 2 1 0 2"
_FOUR = "40 3 1 12; 21 9 14 0; 9 71 20 5; 3 2 10 9"
_SMILEY = """
0 0 0 0 0 0 0 0 0; 0 1 0 0 0 0 0 1 0; 0 0 0 0 1 0 0 0 0; 0 0 0 1 0 1 0 0 0; 0 0 0 0 1 0 0 0 0
0 1 0 0 0 0 0 1 0; 0 0 1 0 0 0 1 0 0; 0 0 0 1 1 1 0 0 0; 0 0 0 0 0 0 0 0 0"""


@cache
def _colour_photo() -> Floats:
    photo = pyconv.data.photo().astype(np.float32)
    return pyconv.ops.avg_pool2d(photo[None, :, 60:390], 3).squeeze(0).round()


def _grey_photo() -> Floats:
    return np.asarray(_colour_photo().mean(axis=2, keepdims=True)).round()


INPUTS: dict[str, Callable[[], Floats]] = {
    "Photo, grey": _grey_photo,
    "Photo, colour": _colour_photo,
    "Smiley": lambda: parse(_SMILEY),
    "5×5": lambda: parse(_FIVE),
    "4×4": lambda: parse(_FOUR),
}


def _random_digits(*shape: int) -> Floats:
    return np.random.default_rng(0).integers(0, 4, shape).astype(np.float32)


def _ones(height: int, width: int) -> Floats:
    return np.ones((height, width, 1), np.float32)


class Lesson(NamedTuple):
    """An experiment, and what to notice in it."""

    note: str
    make: Callable[[], Experiment]


LESSONS = {
    "One window at a time": Lesson(
        "Multiply each cell by the weight on top of it, and add. The first window gives 5 and "
        "the last gives 7.",
        lambda: Experiment(parse(_FIVE), parse(_CROSS)),
    ),
    "The output shrinks": Lesson(
        "A 3×3 window fits on a 6×6 input in 4×4 places. Count the reads: a corner is used once "
        "and the middle nine times.",
        lambda: Experiment(_random_digits(6, 6, 1), parse(_CROSS)),
    ),
    "Stride": Lesson(
        "A 2×2 window on 4×4 gives 2×2 at stride 2 and 3×3 at stride 1. At stride 3, the floor "
        "drops the grey cells.",
        lambda: Experiment(parse(_FOUR), parse("1 0; 0 1"), stride=2),
    ),
    "Same padding": Lesson(
        "A border of zeros keeps the size: 1 cell wide for a 3×3 kernel, and 2 for a 5×5.",
        lambda: Experiment(parse(_FIVE), parse(_CROSS), padding="same"),
    ),
    "Three channels, one map": Lesson(
        "A filter has a slice for each channel, and their sums add up to one number. K filters "
        "of 3×3×3 turn 7×7×3 into 5×5×K.",
        lambda: Experiment(_random_digits(7, 7, 3), _random_digits(3, 3, 3) % 3 - 1),
    ),
    "Max pooling": Lesson(
        "Each 2×2 block keeps its largest value. There is nothing to learn.",
        lambda: Experiment(parse(_FOUR), _ones(2, 2), MAX, stride=2),
    ),
    "Average pooling": Lesson(
        "Each 2×2 block becomes its mean.",
        lambda: Experiment(parse(_FOUR), _ones(2, 2), AVERAGE, stride=2),
    ),
    "A nose detector": Lesson(
        "A filter answers most where the input looks like it: 4 on the nose, and 0 on an eye. "
        "Shift the face, and the peak moves with it.",
        lambda: Experiment(parse(_SMILEY), parse("0 1 0; 1 0 1; 0 1 0")),
    ),
    "A box over itself": Lesson(
        "The overlap of two unit boxes grows, then shrinks: a triangle from −1 to 1. True "
        "convolution flips the kernel; a layer does not. Make it lopsided to see the difference.",
        lambda: Experiment(_ones(1, 4), parse("1/4 1/4 1/4 1/4"), padding="full", flip=True),
    ),
    "Three 3×3 against one 7×7": Lesson(
        "One bright pixel spreads to 3×3, 5×5 and 7×7 through three layers. Small kernels in a "
        "row see as far as a large one, with fewer weights.",
        lambda: Experiment(
            np.pad(_ones(1, 1), ((4, 4), (4, 4), (0, 0))), _ones(3, 3), padding="same", depth=3
        ),
    ),
    "Dilation": Lesson(
        "Gaps in the kernel widen what it sees, with no more weights.",
        lambda: Experiment(_random_digits(7, 7, 1), parse(_CROSS), dilation=2),
    ),
    "Transposed convolution": Lesson(
        "Each input cell stamps the kernel on the output, and stamps that overlap add up. "
        "Striped cells are the weights that no stamp lays on this pixel.",
        lambda: Experiment(parse("1 2; 3 4"), parse("1 2 1; 2 4 2; 1 2 1"), TRANSPOSED, stride=2),
    ),
    "Edges in a photo": Lesson(
        "Sobel’s kernel is zero on flat ground and large where brightness changes from left to "
        "right. Trained networks find such filters by themselves.",
        lambda: Experiment(_grey_photo(), parse(KERNELS["Sobel, vertical edges"])),
    ),
}
