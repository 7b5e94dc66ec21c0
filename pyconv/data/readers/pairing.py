"""Matches masks with images by their names, after constant prefixes and suffixes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import product, takewhile
from typing import NamedTuple

from .listing import composed
from .split_names import SPLIT_NAMES, parsed
from .tree import Tree, folder_of, parts_of, stem_of

Words = tuple[str, ...]

_TOKEN = re.compile(r"[^\W\d_]+|(?:0(?=\d))*(\d+)")
_USUAL_ENDINGS = ("mask", "label", "seg", "segmentation", "gt")
_PROBES, _CANDIDATES = 24, 40


class _Affixes(NamedTuple):
    prefix: Words = ()
    suffix: Words = ()

    def core(self, words: Words) -> Words | None:
        """What stands between the two, if the words have both."""
        start, end = len(self.prefix), len(words) - len(self.suffix)
        fits = start < end and (_neutral(words[:start]), _neutral(words[end:])) == self
        return words[start:end] if fits else None


@dataclass
class Pairing:
    """The masks that were found for each image. Sound data has one."""

    masks_of: dict[str, list[str]] = field(default_factory=dict)
    in_pieces: set[str] = field(default_factory=set)  # images with further, numbered masks

    def pairs(self) -> set[tuple[str, str]]:
        """Each image with each of its masks."""
        return {(image, mask) for image, masks in self.masks_of.items() for mask in masks}


class Matcher:
    """Pairs sets of would-be masks with one set of images."""

    def __init__(self, tree: Tree, images: list[str]) -> None:
        self._tree, self._stems = tree, {path: stem_of(path) for path in images}

    @cached_property
    def _words(self) -> dict[str, Words]:
        return {path: _words(stem) for path, stem in self._stems.items()}

    @cached_property
    def _having(self) -> dict[str, list[str]]:
        having = defaultdict(list)
        for path, words in self._words.items():
            for word in set(words):
                having[word].append(path)
        return having

    def pair(self, masks: Sequence[str]) -> Pairing:
        """The fullest pairing by stem or, where each folder is one sample, by folder."""
        context = self._contexts(masks)
        literal = self._by_letters(masks, context)
        if len(literal.masks_of) == len(masks):
            return literal
        words = {path: _words(stem_of(path)) for path in masks}
        enough = min(len(masks), len(self._words)) / 2
        best = self._by_stem(words, context, _Affixes(), _Affixes())
        if len(best.masks_of) < 2 * enough:
            taken = None
            for of_image, of_mask in self._likely_affixes(words):
                other = self._by_stem(words, context, of_image, of_mask)
                if len(other.masks_of) < enough:
                    continue
                if of_mask == taken:  # a second set of images, as 7_rgb and 7_nir for 7_mask
                    best.masks_of = other.masks_of | best.masks_of
                elif len(other.masks_of) > len(best.masks_of):
                    best, taken = other, of_mask
        best = literal if len(literal.masks_of) > len(best.masks_of) else best
        if len(best.masks_of) < enough:
            alone = {context(mask): mask for mask in masks}
            is_regular = len(set(words.values())) == 1 or all(
                len(self._tree.images[folder_of(mask)]) == 1 for mask in masks
            )
            if is_regular and len(alone) == len(masks) > 1:
                found = {i: [alone[context(i)]] for i in self._words if context(i) in alone}
                best = Pairing(found) if len(found) > len(best.masks_of) else best
        return best

    def _contexts(self, masks: Sequence[str]) -> Callable[[str], Words]:
        """Gives the words of a file's folder that both sides use, such as a split or a city."""
        sides = [
            {folder: self._folder_words(folder) for folder in set(map(folder_of, side))}
            for side in (masks, self._stems)
        ]
        ours, theirs = ({word for words in side.values() for word in words} for side in sides)
        shared = ours & theirs
        contexts = [
            {
                folder: tuple(sorted(shared & set(words))) + _numbers(words, shared)
                for folder, words in side.items()
            }
            for side in sides
        ]
        if set(contexts[0].values()).isdisjoint(contexts[1].values()):
            split = self._tree.places
            splits = {split[f].split for f in sides[0]} - {None}
            return lambda path: (split[folder_of(path)].split or "",) if splits else ()
        both = contexts[0] | contexts[1]
        return lambda path: both[folder_of(path)]

    def _folder_words(self, folder: str) -> Words:
        place = self._tree.places[folder]
        rest = parsed(parts_of(place.split_folder)[-1]).rest if place.split else ""
        words = _words(" ".join([*place.above, rest, *place.below]))
        return (f"/{place.split}", *words) if place.split else words

    def _likely_affixes(self, masks: dict[str, Words]) -> list[tuple[_Affixes, _Affixes]]:
        """What is most often left of an image's and a mask's name beside their common part."""
        votes: Counter[tuple[_Affixes, _Affixes]] = Counter()
        for words in list(masks.values())[:: 1 + len(masks) // _PROBES]:
            lists = sorted((self._having[w] for w in words if w in self._having), key=len)
            found = {}
            for theirs in (self._words[p] for paths in lists[:3] for p in paths[:_CANDIDATES]):
                at, own, size = SequenceMatcher(None, theirs, words).find_longest_match()
                found[_around(theirs, at, size), _around(words, own, size)] = 1
            votes.update(found)
        return sorted(votes, key=lambda rule: (-votes[rule], sum(map(len, rule[0] + rule[1]))))[:3]

    def _by_letters(self, masks: Sequence[str], context: Callable[[str], Words]) -> Pairing:
        """Pairs where a mask's stem is its image's with the same letters added, as in `oakgt`."""
        stems = list(map(stem_of, masks))
        if not stems or len(set(self._stems.values())) < 2:
            return Pairing()
        images = {(context(path), stem): path for path, stem in self._stems.items()}
        if len(images) < len(self._stems):
            return Pairing()
        some = list(zip(masks, stems, strict=True))[:: 1 + len(masks) // _PROBES]
        start = common_length(stem for _, stem in some)
        end = common_length(stem[::-1] for _, stem in some)
        for left, right in product(range(start + 1), range(end + 1)):
            cut, first = slice(left, -right or None), some[0][1]
            prefix, suffix = first[:left], first[len(first) - right :]
            hits = sum((context(mask), stem[cut]) in images for mask, stem in some)
            # 17 is not the mask of 7.
            if hits > len(some) / 2 and not (prefix[-1:].isdecimal() or suffix[:1].isdecimal()):
                found = defaultdict(list)
                for mask, stem in zip(masks, stems, strict=True):
                    image = images.get((context(mask), stem[cut]))
                    if image and stem.startswith(prefix) and stem.endswith(suffix):
                        found[image].append(mask)
                return Pairing(dict(found))
        return Pairing()

    def _by_stem(
        self,
        masks: dict[str, Words],
        context: Callable[[str], Words],
        of_image: _Affixes,
        of_mask: _Affixes,
    ) -> Pairing:
        images = defaultdict(list)
        for path, words in self._words.items():
            if core := of_image.core(words):
                images[context(path), core].append(path)
        of_masks = [of_mask, *(_Affixes((), (ending,)) for ending in _USUAL_ENDINGS)]
        pairing, spare = Pairing(), []
        owners: dict[tuple[Words, Words], list[str]] = {}
        for mask, words in masks.items():
            keys = ((context(mask), affixes.core(words) or ()) for affixes in of_masks)
            if found := next((images[key] for key in keys if key in images), None):
                # 01.png and 1.png, or a-1.png and a_1.png, are two images.
                found = [i for i in found if stem_of(i) == stem_of(mask)] or found
                for image in found:
                    pairing.masks_of.setdefault(image, []).append(mask)
                if words != self._words[found[0]]:
                    numbered = of_mask.suffix and words[-1].isdecimal()
                    owners[context(mask), words[:-1] if numbered else words] = found
            else:
                spare.append(mask)
        for mask in spare:
            if masks[mask] and masks[mask][-1].isdecimal():
                pairing.in_pieces.update(owners.get((context(mask), masks[mask][:-1]), []))
        return pairing


def common_length(texts: Iterable[str]) -> int:
    """How many characters all of the texts start with."""
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))))


def _words(text: str) -> Words:
    """The words, and the numbers without their leading zeros."""
    words = tuple(found[1] or found[0] for found in _TOKEN.finditer(composed(text).casefold()))
    return words or ((text,) if text.strip() else ())


def _numbers(words: Words, shared: set[str]) -> Words:
    """The numbers in their order, which tells 1/2/ from 2/1/."""
    return tuple(word for word in words if word.isdecimal() and word in shared)


def _neutral(words: Iterable[str]) -> Words:
    """21_training and 01_test have one suffix."""
    return tuple("/" if word in SPLIT_NAMES else word for word in words)


def _around(words: Words, start: int, size: int) -> _Affixes:
    return _Affixes(_neutral(words[:start]), _neutral(words[start + size :]))
