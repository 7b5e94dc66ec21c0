"""Finds the sets of files that look like masks: a folder, a prefix, a suffix or a file type."""

import random
import re
from collections import Counter
from statistics import median
from typing import NamedTuple

from .looks import Look, Looks
from .split_names import parsed, words_of
from .tree import Tree, folder_of, matcher, parts_of, stem_of

IMAGE_WORD = re.compile(r"(jpe?g|png)?(images?|imgs?)")

_MASK_WORD = re.compile(
    r"masks?|labels?|label(train)?ids|ann|anno|annot\w*|gts?|(ground)?truths?|segs?|"
    r"segmentation\w*|trimaps?|manual"
)
_MASK_FOLDERS = ("masks", "mask", "labels", "label", "annotations")
_LAST_WORD = re.compile(r"(?<=.)([\W_][^\W\d_]+|(?<=\d)[^\W\d_]+)[\W\d_]*$")
_FIRST_WORD = re.compile(r"[^\W\d_]+[\W_]?")
_SAMPLED, _PATTERNS, _PROBES = 400, 32, 8
_FLAT, _MAX_TEXTURE, _MIN_PICTURE_TEXTURE = 0.1, 0.6, 0.15


class Suspect(NamedTuple):
    """Files that may be masks. `pattern` selects them, as the option `masks` would."""

    pattern: str
    named: bool  # by a word such as "mask"
    declared: bool = False  # by the user, or as masks/ beside images/, whatever they look like
    texture: float = 0


def says_mask(name: str) -> bool:
    """Whether a name has a word for masks."""
    return any(map(_MASK_WORD.fullmatch, words_of(name) + words_of(parsed(name).rest)))


def find_suspects(tree: Tree, looks: Looks, paths: list[str]) -> list[Suspect]:
    """The sets that are much flatter than the other files. Only a few files are decoded."""
    sample = random.Random(0).sample(paths, min(len(paths), _SAMPLED))
    counts = Counter(pattern for path in sample for pattern in _patterns(path))
    ranked = sorted(counts, key=lambda p: (not says_mask(p), -counts[p], "*" in p, p))
    members = {p: list(filter(matcher(p), sample)) for p in ranked[:_PATTERNS]}
    members = {p: own for p, own in members.items() if 0 < len(own) < len(sample)}
    suspects = [Suspect(name, named=True, declared=True) for name in _declared(tree)]
    looks.fetch([own[0] for own in members.values() if len(own) > 1])
    top = None
    for pattern, own in members.items():
        named = says_mask(pattern)
        if (len(own) < 2 and not named) or any(pattern == s.pattern for s in suspects):
            continue
        # A file from each other set that overlaps, so that a mixture of both kinds shows.
        inside = set(own)
        mixed = (next((p for p in other if p in inside), own[0]) for other in members.values())
        seen = _flat_looks(looks, [*own[:_PROBES], *mixed])
        if not seen:
            continue
        if top is None:
            probes = [*sample[:_PROBES], *(other[0] for other in members.values())]
            textures = sorted(look.texture for p in set(probes) if (look := looks[p]))
            top = textures[-1 - len(textures) // 10]
        worst, usual = max(s.texture for s in seen), median(s.texture for s in seen)
        stands_out = top >= _MIN_PICTURE_TEXTURE and usual <= top / 3 and worst <= 0.6 * top
        if named and not all(says_mask(path) for path in sample):
            if stands_out or worst <= max(_FLAT, 0.6 * top):
                suspects.append(Suspect(pattern, named=True, texture=usual))
        elif stands_out and not all(look.blank for look in seen):
            suspects.append(Suspect(pattern, named=False, texture=usual))
    return suspects


def _flat_looks(looks: Looks, paths: list[str]) -> list[Look]:
    """The files' looks; none as soon as one is a picture."""
    seen = []
    for path in dict.fromkeys(paths):
        if look := looks[path]:
            if look.texture > _MAX_TEXTURE:
                return []
            seen.append(look)
    return seen


def _declared(tree: Tree) -> list[str]:
    """The names of folders like masks/ that stand beside one like images/."""
    with_images = {
        folder.removesuffix(f"{name}/")
        for folder in tree.places
        for name in parts_of(folder)[-1:]
        if IMAGE_WORD.fullmatch(name.lower())
    }
    names = (
        name
        for folder in tree.places
        for name in parts_of(folder)[-1:]
        if name.lower() in _MASK_FOLDERS and folder.removesuffix(f"{name}/") in with_images
    )
    return list(dict.fromkeys(names))


def _patterns(path: str) -> list[str]:
    """The sets that a file belongs to."""
    stem, patterns = stem_of(path), ["*." + path.rpartition(".")[2].lower()]
    for name in parts_of(folder_of(path)):
        if parsed(name).rest and name != "..":
            patterns.append(name)
            if last := _LAST_WORD.search(name):
                patterns += [f"*{last[0]}/*"] if says_mask(last[0]) else []
    if last := _LAST_WORD.search(stem):
        patterns.append(f"*{last[1]}*")
    if first := _FIRST_WORD.match(stem):
        patterns.append(f"{first[0]}{'.' if first[0] == stem else ''}*")
    return list(dict.fromkeys(patterns))
