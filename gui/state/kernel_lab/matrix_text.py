"""Matrices as people type and paste them."""

import re

import numpy as np
from numpy.typing import NDArray

MAX_CELLS = 1 << 18
_MAX_MAGNITUDE = 1e15  # leaves float32 room for the products


def parse(text: str) -> NDArray[np.float32]:
    """Read rows of numbers as (height, width, channels).

    Rows end at a line's end, a semicolon or a closing bracket. Spaces, tabs or commas part the
    numbers, which may be fractions. An empty line starts the next channel.
    """
    if len(text) > 16 * MAX_CELLS:
        raise ValueError(f"That is too much text: the lab takes {MAX_CELLS:,} numbers at most.")
    text = re.sub(r"(np\.|numpy\.|torch\.)?(array|tensor)|dtype=[\w.]+|[\ufeff&|\\]", " ", text)
    text = text.replace("−", "-")
    blocks = [rows for block in re.split(r"\n\s*\n", text) if (rows := _rows(block))]
    if not blocks:
        raise ValueError("Type or paste rows of numbers, such as 1 0 1.")
    if all(len(block) == 1 for block in blocks):  # double spacing, not one-row channels
        blocks = [[block[0] for block in blocks]]
    for block in blocks:
        if len(block) != len(blocks[0]):
            raise ValueError(
                f"One channel has {len(blocks[0])} rows and another has {len(block)}. "
                "An empty line starts a new channel; all must be the same size."
            )
        for number, row in enumerate(block, 1):
            if len(row) != len(blocks[0][0]):
                raise ValueError(
                    f"Row {number} has {len(row)} numbers, but the first has {len(blocks[0][0])}."
                )
    values = np.array(blocks, np.float32).transpose(1, 2, 0)
    if values.size > MAX_CELLS:
        raise ValueError(f"That is {values.size:,} numbers: the lab takes {MAX_CELLS:,} at most.")
    return values


def format_matrix(values: NDArray[np.float32]) -> str:
    """The text that `parse` reads back, in aligned columns."""
    texts = np.vectorize(lambda value: f"{value:.7g}")(np.atleast_3d(values)).transpose(2, 0, 1)
    width = max(map(len, texts.flat))
    return "\n\n".join(
        "\n".join(" ".join(text.rjust(width) for text in row) for row in block) for block in texts
    )


def _rows(block: str) -> list[list[float]]:
    # A semicolon ends a row in MATLAB, but parts the numbers in some countries' CSV files.
    ends = r"[\n\])}]" if _is_csv(block) else r"[\n;\])}]"
    lines = re.split(ends, re.sub(r"[\[({]", " ", block))
    return [row for line in lines if (row := _row(line.strip()))]


def _is_csv(block: str) -> bool:
    lines = block.strip().splitlines()
    return len(lines) > 1 and all(re.search(r"\d;[-+.\d]", line) for line in lines)


def _row(line: str) -> list[float]:
    if re.search(r"\d,\d", line) and re.search(r"\d[\s;]+[-+.\d]", line):
        raise ValueError(f"“{line[:40]}” seems to have decimal commas. Write 0.5 for 0,5.")
    return [_number(word) for word in re.split(r"[\s,;]+", line) if word]


def _number(word: str) -> float:
    top, slash, bottom = word.partition("/")
    try:
        value = float(top) / (float(bottom) if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"“{word[:40]}” is not a number.") from None
    if not abs(value) <= _MAX_MAGNITUDE:
        raise ValueError(
            f"“{word[:40]}” is not a number between −{_MAX_MAGNITUDE:g} and {_MAX_MAGNITUDE:g}."
        )
    return value
