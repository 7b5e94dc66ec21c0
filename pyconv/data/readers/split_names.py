"""Which names stand for the training, validation and test parts."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}
_WORD = re.compile(r"t10k|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_ENDINGS = {"Tr": "train", "Ts": "test"}  # as in imagesTr
_LONGEST_FIRST = sorted(SPLIT_NAMES, key=len, reverse=True)


class Named(NamedTuple):
    """A name's split, and the rest of it. A `glued` one only starts with the word, as `valve`."""

    split: str | None
    rest: str
    glued: bool = False


def words_of(name: str) -> list[str]:
    """The words and numbers of a name such as `PedMasks_2`, in lower case."""
    return [word.casefold() for word in _WORD.findall(name)]


@lru_cache(4096)
def parsed(name: str) -> Named:
    """Take the split out of a name."""
    words = words_of(name)
    for index, word in enumerate(words):
        if word in SPLIT_NAMES:
            return Named(SPLIT_NAMES[word], "_".join(words[:index] + words[index + 1 :]))
    if len(words) > 1 and name[-2:] in _ENDINGS:
        return Named(_ENDINGS[name[-2:]], "_".join(words[:-1]))
    whole = "_".join(words)
    for word in _LONGEST_FIRST:
        if whole.startswith(word):
            return Named(SPLIT_NAMES[word], whole.removeprefix(word), glued=True)
    return Named(None, name.casefold())


def split_named_by(name: str) -> str | None:
    """The split in a name like train.csv, mnist_test.csv or PublicTest."""
    named = parsed(name)
    return None if named.glued else named.split


def splits_among(folders: Mapping[str, bool]) -> dict[str, str]:
    """The split of each sibling that is one, given whether each is flat, without classes inside.

    A word is not enough, since `bullet_train` and `test_tube` are classes. Its siblings, or the
    folders inside it, must bear it out.
    """
    named = {name: parsed(name) for name in folders if parsed(name).split}
    worded = {name: own for name, own in named.items() if not own.glued}
    exact = {own.split for own in worded.values() if not own.rest}

    def is_split(name: str, own: Named) -> bool:
        if any(other.rest == own.rest and other.split != own.split for other in named.values()):
            return True
        if own.glued:
            return len(exact) > 1 and own.split in exact
        if len(exact) > 1:
            return True
        if len(worded) == len(folders):  # but test_negative/ and test_positive/ are classes
            one_word = len({other.split for other in worded.values()}) == 1
            return not (one_word and len(folders) > 1 and all(folders.values()))
        if not own.rest:  # `train` may be a class of railway trains
            return own.split != "train" or not folders[name]
        beside_another = any(other.split != own.split for other in worded.values())
        nested = not all(folders[other] for other in worded)
        return nested and len(folders) - len(worded) <= 2 and (beside_another or not folders[name])

    return {name: own.split for name, own in named.items() if own.split and is_split(name, own)}
