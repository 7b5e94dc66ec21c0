"""Parts a reading by lists of its files, such as train.txt beside val.txt."""

from collections import defaultdict
from typing import NamedTuple

from .listing import Entry, Listing, composed, is_image
from .split_names import SPLIT_NAMES
from .tree import Tree

# The first of two lists for one part counts.
_LISTS = {f"{name}.txt": split for name, split in (SPLIT_NAMES | {"trainval": "train"}).items()}
_MAX_BYTES = 1 << 28


class _Lists(NamedTuple):
    paths: list[str]
    splits: dict[str, str]  # by sample
    strays: int  # lines that name no sample


def apply_split_lists(tree: Tree, listing: Listing) -> None:
    """Part a set that has no parts yet, if one folder's lists name most of its samples."""
    if listing.parts.keys() != {"train"}:
        return
    folders = [own for folder in tree.files if len(own := _lists_in(tree, folder)) > 1]
    if not (folders := [own for own in folders if "train" in own]):
        return
    entries = listing.parts["train"]
    endings = _endings(entries)
    found = filter(None, (_read(tree, own, endings) for own in folders))
    best = max(found, key=lambda lists: (len(lists.splits), -lists.strays), default=None)
    if best is None or len(best.splits) <= len(entries) / 2:
        return
    listing.parts = {}
    for entry in entries:
        if split := best.splits.get(entry.name):
            listing.parts.setdefault(split, []).append(entry)
        else:
            listing.unused |= dict.fromkeys(
                entry[: 1 + listing.masks], "no list of a part names it"
            )
    listing.side_tables += best.paths
    listing.evidence.append(f"The parts are listed in {' and '.join(map(repr, best.paths))}.")


def _lists_in(tree: Tree, folder: str) -> dict[str, str]:
    names = tree.files[folder]
    if len(names) == len(tree.images.get(folder, ())):
        return {}
    present = {name.lower(): folder + name for name in names}
    return {split: present[name] for name, split in reversed(_LISTS.items()) if name in present}


def _key(path: str) -> str:
    path = composed(path.replace("\\", "/"))
    return path.rpartition(".")[0] if is_image(path) else path


def _tails(path: str) -> list[str]:
    names = _key(path).split("/")
    return ["/".join(names[start:]) for start in range(len(names))]


def _endings(entries: list[Entry]) -> dict[str, list[str]]:
    """The samples whose paths end in each way."""
    endings = defaultdict(list)
    for entry in entries:
        for tail in _tails(entry.name):
            endings[tail].append(entry.name)
    return endings


def _read(tree: Tree, paths: dict[str, str], endings: dict[str, list[str]]) -> _Lists | None:
    """None unless each line means one sample at most, and the lists share none."""
    splits: dict[str, str] = {}
    strays = 0
    for split, path in paths.items():
        file = tree.root / path
        if not file.is_file() or file.stat().st_size > _MAX_BYTES:
            return None
        for line in filter(
            None, map(str.strip, file.read_text("utf-8-sig", "replace").split("\n"))
        ):
            # A label or a mask may follow the name.
            tails = (tail for name in (line, line.split()[0]) for tail in _tails(name))
            names = next((endings[tail] for tail in tails if tail in endings), [])
            if len(names) > 1 or (names and splits.setdefault(names[0], split) != split):
                return None
            strays += not names
    parts = set(splits.values())
    return (
        _Lists(sorted(paths.values()), splits, strays)
        if "train" in parts and len(parts) > 1
        else None
    )
