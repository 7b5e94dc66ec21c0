"""Finds the patients, slides or videos that the paths of a set's images name."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial

from .listing import Entry, Listing
from .tree import folder_of, parts_of

_SUBJECT = re.compile(
    "(?<![a-z])(patient|subject|participant|person|donor|mouse|specimen|slide|video|case)"
    r"[-_ ]?(?:id)?[-_ ]?0*(\d+)"
)
_MIN_GROUPS, _PROBES = 5, 50

Rule = Callable[[str], str]
"""Gives a file's group, or "" if it has none."""


def add_path_groups(listing: Listing) -> None:
    """Group the samples by the first rule that gives many groups, which are not the classes."""
    entries = listing.parts.get("train", [])
    probes = [entry.name for entry in entries[:: 1 + len(entries) // _PROBES]]
    for kind, rule in _rules(listing, probes):
        found = list(filter(None, map(rule, probes)))
        if len(found) > len(probes) / 2 and _can_be_split(entries, rule, listing.task):
            # Other parts and sets often start their numbers afresh.
            listing.groups = {
                name: f"{listing.root}/{split}/{group}"
                for split, part in listing.parts.items()
                for name, _ in part
                if (group := rule(name))
            }
            listing.grouped_by = f"{kind} like {found[0]!r}"
            return


def _rules(listing: Listing, probes: list[str]) -> Iterator[tuple[str, Rule]]:
    yield "names", _subject
    # Beside a table, numbered folders are mostly the pieces of a download.
    if not listing.tables:
        for depth in range(max((path.count("/") for path in probes), default=0)):
            yield "folders", partial(_by_folder, cache(partial(_numbered_top, depth)))


def _subject(path: str) -> str:
    found = _SUBJECT.search(path.lower())
    return " ".join(found.groups()) if found else ""


def _by_folder(group_of: Rule, path: str) -> str:
    return group_of(folder_of(path))


def _numbered_top(depth: int, folder: str) -> str:
    names = parts_of(folder)[: depth + 1]
    return "/".join(names) if len(names) > depth and re.search(r"\d", names[-1]) else ""


def _can_be_split(entries: list[Entry], rule: Rule, task: str) -> bool:
    """Whether the groups are many, none is most of the set, and most classes have several."""
    pairs = Counter((rule(name), label if task == "classes" else "") for name, label in entries)
    sizes = [size for (group, _), size in pairs.items() if group]
    in_class = Counter(label for _, label in pairs)
    return (
        len({group for group, _ in pairs if group}) >= _MIN_GROUPS
        and 1 < max(sizes) <= len(entries) / 2
        and sum(count > 1 for count in in_class.values()) > len(in_class) / 2
    )
