"""Finds a second copy of a data set inside its folder."""

import filecmp
from collections import defaultdict
from contextlib import suppress

from ..options import AmbiguousDataError
from .looks import Looks
from .split_names import split_named_by, words_of
from .tree import Tree, parts_of, stem_of

_COMPARED = 6
_MAX_SIBLINGS = 100  # that are compared with each other
_MAX_VERSIONS = 8  # more siblings than this are samples or classes


def leave_out_copies(tree: Tree) -> None:
    """Hide each folder that repeats its siblings, or one of them file for file."""
    for above, inside in _branches(tree).items():
        for name, own in inside.items():
            top = f"{above}{name}/"
            if not top.startswith(tuple(tree.set_aside)) and (
                original := _original(tree, above, name, own, inside)
            ):
                tree.leave_out(top, f"it is a second copy of {original}")


def ask_which_version(tree: Tree, looks: Looks, tops: list[str]) -> None:
    """Raise the question if would-be classes hold the same pictures in the same sub-folders."""
    if not 1 < len(tops) <= _MAX_VERSIONS:
        return
    inner = [[f.removeprefix(top) for f in tree.images if f.startswith(top)] for top in tops]
    for top, folders in zip(tops[1:], inner[1:], strict=True):
        shared = [folder for folder in folders if folder and folder in inner[0]]
        twins = []
        for folder in shared[:_COMPARED] if len(shared) > 1 else []:
            firsts = {stem_of(name): name for name in tree.images[tops[0] + folder]}
            twins += [
                (tops[0] + folder + firsts[stem_of(name)], top + folder + name)
                for name in tree.images[top + folder]
                if stem_of(name) in firsts
            ][:2]
        if twins and sum(looks.alike(*pair) for pair in twins) > len(twins) / 2:
            raise AmbiguousDataError(
                f"{tops[0]!r} and {top!r} hold the same pictures. Which is the data set?",
                [(f"The classes in {each}", {"images": each[:-1]}) for each in tops],
            )


def _branches(tree: Tree) -> dict[str, dict[str, list[str]]]:
    """For each folder and each of its sub-folders, the folders with images from there on."""
    branches: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for folder in tree.images:
        above = ""
        for name in parts_of(folder):
            branches[above][name].append(folder[len(above) + len(name) + 1 :])
            above += f"{name}/"
    return branches


def _original(
    tree: Tree, above: str, name: str, own: list[str], siblings: dict[str, list[str]]
) -> str | None:
    if split_named_by(name) and tree.places.get(f"{above}{name}/", (None,))[0]:
        return None
    paths = [parts_of(folder) for folder in own]
    for depth in range(min(map(len, paths))):
        if len(names := {path[depth] for path in paths}) > 1:
            if all(other in siblings and other != name for other in names):
                return "the folders beside it"
            break
    for other in sorted(siblings, key=len) if len(siblings) <= _MAX_SIBLINGS else []:
        if other == name:
            break
        if siblings[other] != own:
            continue
        # Two classes may hold one file, and two samples one blank mask.
        words, shorter = words_of(name), words_of(other)
        renamed = len(words) > len(shorter) and set(shorter) <= set(words)
        if (renamed or (len(own) > 1 and len(siblings) <= _MAX_VERSIONS)) and _same_files(
            tree, f"{above}{name}/", f"{above}{other}/", own
        ):
            return repr(f"{above}{other}/")
    return None


def _same_files(tree: Tree, first: str, second: str, folders: list[str]) -> bool:
    if any(tree.images.get(first + f, 0) != tree.images.get(second + f) for f in folders):
        return False
    paths = [folder + name for folder in folders for name in tree.images[first + folder]]
    with suppress(OSError):
        return len(paths) > 1 and all(
            filecmp.cmp(tree.root / first / path, tree.root / second / path, shallow=False)
            for path in paths[:: 1 + len(paths) // _COMPARED]
        )
    return False
