"""EMNIST, whose images are stored transposed and whose labels stand for characters."""

import re
from contextlib import suppress
from pathlib import Path

_NAME = re.compile(r"(emnist-[a-z]+)-(train|test)\b.*", re.IGNORECASE)


def is_emnist(path: Path) -> bool:
    """Whether a file is named as EMNIST's are. Nothing in the file tells."""
    return bool(_NAME.fullmatch(path.name))


def emnist_names(path: Path, labels: list[int]) -> list[str]:
    """The character of each label, from the mapping beside `path`. Without one, its number."""
    mapping = path.with_name(_NAME.sub(r"\1-mapping.txt", path.name))
    with suppress(OSError, ValueError, LookupError, OverflowError):
        rows = [line.split() for line in mapping.read_text("ascii").splitlines() if line.strip()]
        characters = {int(row[0]): chr(int(row[1])) for row in rows}
        return [characters[label] for label in labels]
    return list(map(str, labels))
