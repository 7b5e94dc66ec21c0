"""Hands out names that differ."""

from collections.abc import Iterable
from itertools import count


class Names:
    """The names in use."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def take(self, name: str) -> str:
        """Notes that a name is in use, and returns it."""
        self._taken.add(name)
        return name

    def unused(self, stem: str) -> str:
        """The first free one of stem, stem_1, stem_2..."""
        for index in count(self._counts.get(stem, 0)):
            name = f"{stem}_{index}" if index else stem
            if name not in self._taken:
                break
        self._counts[stem] = index
        return name
