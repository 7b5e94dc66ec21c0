"""Finds a second copy of a data set inside its folder."""

import filecmp
from collections import defaultdict
from contextlib import suppress

from ..options import AmbiguousDataError
from .looks import Looks
from .split_names import words_of
from .tree import Tree, parts_of, stem_of

Branch = dict[str, list[str]]
"""For each of a folder's sub-folders, the folders with images from there on."""

_COMPARED = 6
_MAX_SIBLINGS = 100  # that are compared with each other
_MAX_VERSIONS = 8  # more siblings than this are samples or classes


def leave_out_copies(tree: Tree, looks: Looks) -> None:
    """Hide each folder that repeats its siblings, or one of them file for file."""
    splits = {place.split_folder for place in tree.places.values()}
    for above, branch in _branches(tree).items():
        if above.startswith(tuple(tree.set_aside)):
            continue
        if name := _whole_copy(tree, above, branch):
            tree.leave_out(f"{above}{name}/", "it is a second copy of what is beside it")
            del branch[name]
        if len(branch) < 2:
            continue
        pool = _pool(tree, above, branch)
        for name in branch:
            top = f"{above}{name}/"
            if top in splits:
                continue
            if name == pool or _nests_siblings(tree, looks, above, name, branch):
                tree.leave_out(top, "it is a second copy of what is beside it")
            elif twin := _twin(tree, above, name, branch):
                tree.leave_out(top, f"it is a second copy of {twin!r}")


def ask_which_version(tree: Tree, looks: Looks, tops: list[str]) -> None:
    """Raise the question if would-be classes hold the same pictures in the same sub-folders."""
    if not 1 < len(tops) <= _MAX_VERSIONS:
        return
    inner = [[f.removeprefix(top) for f in tree.images if f.startswith(top)] for top in tops]
    firsts = set(inner[0]) - {""}
    for top, folders in zip(tops[1:], inner[1:], strict=True):
        shared = [folder for folder in folders if folder in firsts]
        if len(shared) > 1 and _same_pictures(
            tree, looks, [(tops[0] + f, top + f) for f in shared]
        ):
            raise AmbiguousDataError(
                f"{tops[0]!r} and {top!r} hold the same pictures. Which is the data set?",
                [(f"The classes in {each}", {"images": each[:-1]}) for each in tops],
            )


def _branches(tree: Tree) -> dict[str, Branch]:
    branches: dict[str, Branch] = defaultdict(lambda: defaultdict(list))
    for folder in tree.images:
        above = ""
        for name in parts_of(folder):
            branches[above][name].append(folder[len(above) + len(name) + 1 :])
            above += f"{name}/"
    return branches


def _whole_copy(tree: Tree, above: str, branch: Branch) -> str | None:
    """The sub-folder that holds all the rest of its folder again."""
    count = sum(map(len, branch.values())) + (above in tree.images)
    halves = (name for name, own in branch.items() if 2 * len(own) == count)
    return next((n for n in halves if _same_files(tree, f"{above}{n}/", above, branch[n])), None)


def _nests_siblings(tree: Tree, looks: Looks, above: str, name: str, branch: Branch) -> bool:
    """Whether a folder holds its siblings again. With other pictures in them, it is a question."""
    top, paths = f"{above}{name}/", [parts_of(folder) for folder in branch[name]]
    forks = (d for d in range(min(map(len, paths))) if len({path[d] for path in paths}) > 1)
    depth = next(forks, None)
    if depth is None or not all(path[depth] in branch and path[depth] != name for path in paths):
        return False
    twins = [
        (top + folder, above + "/".join([*path[depth:], ""]))
        for folder, path in zip(branch[name], paths, strict=True)
    ]
    if all(tree.images.get(a) == tree.images.get(b) for a, b in twins):
        return True
    if _same_pictures(tree, looks, twins):
        return True
    raise AmbiguousDataError(
        f"{top!r} has sub-folders named like the folders beside it. Which is the data set?",
        [
            (f"All but {top}", {"images": f"!{top}*"}),
            (f"Only {top}", {"images": f"{top}*"}),
            (f"All, with {name} as a class", {"images": "*"}),
        ],
    )


def _pool(tree: Tree, above: str, branch: Branch) -> str | None:
    """The largest sub-folder, if it holds the files of several others, as `all/` does."""
    flat = {name: tree.images.get(f"{above}{name}/", []) for name in branch}
    *others, name = sorted(flat, key=lambda name: len(flat[name]))
    if len(flat[name]) <= len(flat[others[-1]]) or len(others) > _MAX_SIBLINGS:
        return None
    sources = set()
    for file in _some(flat[name]):
        copied = (o for o in others if _same_file(tree, f"{above}{name}/", f"{above}{o}/", file))
        if not (source := next(copied, None)):
            return None
        sources.add(source)
    return name if len(sources) > 1 else None


def _twin(tree: Tree, above: str, name: str, branch: Branch) -> str | None:
    """An earlier or shorter-named sibling with the same files."""
    own, first = branch[name], f"{above}{name}/"
    for other in sorted(branch, key=len) if len(branch) <= _MAX_SIBLINGS else []:
        if other == name:
            break
        second = f"{above}{other}/"
        # Two classes may hold one file, and two samples one blank mask.
        if (
            branch[other] == own
            and ((len(own) > 1 and len(branch) <= _MAX_VERSIONS) or _is_renamed(name, other))
            and _same_files(tree, first, second, own)
        ):
            return second
    return None


def _is_renamed(name: str, original: str) -> bool:
    return set(words_of(original)) <= set(words_of(name))


def _same_files(tree: Tree, first: str, second: str, folders: list[str]) -> bool:
    if any(tree.images.get(first + f, 0) != tree.images.get(second + f) for f in folders):
        return False
    paths = [folder + name for folder in folders for name in tree.images[first + folder]]
    return len(paths) > 1 and all(_same_file(tree, first, second, path) for path in _some(paths))


def _same_pictures(tree: Tree, looks: Looks, folders: list[tuple[str, str]]) -> bool:
    """Whether the files of one stem in these pairs of folders mostly look alike."""
    twins = []
    for first, second in folders[:_COMPARED]:
        firsts = {stem_of(name): name for name in tree.images.get(first, [])}
        shared = [name for name in tree.images.get(second, []) if stem_of(name) in firsts]
        twins += [(first + firsts[stem_of(name)], second + name) for name in shared[:2]]
    return sum(looks.alike(*pair) for pair in twins) > len(twins) / 2


def _same_file(tree: Tree, first: str, second: str, path: str) -> bool:
    with suppress(OSError):
        return filecmp.cmp(tree.root / first / path, tree.root / second / path, shallow=False)
    return False


def _some(paths: list[str]) -> list[str]:
    return paths[:: 1 + len(paths) // _COMPARED]
