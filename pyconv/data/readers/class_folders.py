"""Proposes a reading of a folder as classes, named by its sub-folders or by its files."""

import re
from collections import Counter

from ..options import AmbiguousDataError, ReadOptions
from .copies import ask_which_version
from .file_table import Finder
from .listing import Entry, Listing, composed, is_image
from .looks import Looks
from .mask_search import IMAGE_WORD
from .split_names import SPLIT_NAMES, parsed
from .table_search import classes_in_table
from .tree import Tree, parts_of, stem_of

UNREAD_PICTURES = tuple(
    f".{suffix}"
    for suffix in (
        *("dcm", "dicom", "ima", "nii", "nii.gz", "nrrd", "mha", "mhd", "svs", "ndpi", "czi"),
        *("nd2", "lif", "fits", "exr", "hdr", "jxl", "psd", "svg", "eps", "tga", "pcx", "ico"),
        *("dng", "cr2", "cr3", "nef", "arw", "raf", "orf", "raw"),
    )
)
_NOTES = (".txt", ".md", ".csv", ".json", ".xml", ".xmp", ".yaml", ".yml", ".aae")
_UNLABELLED = re.compile(
    r"(.*[\W_])?(unlabell?ed|pred|predict(ions?)?|inference)([\W_].*)?", re.IGNORECASE
)
_NUMBER_LAST = re.compile(r"([^\W\d_]\D*?)[\W_]*\d[\d\W_]*(?:jpe?g\.rf\.\w+)?")
_NUMBER_FIRST = re.compile(r"\d[\d\W_]*([^\W\d_]\D*)")
# What cameras and tools put before a number.
_NO_CLASS = re.compile(
    r"_?(img|image|dsc\w?|pxl|p|photo|pic|frame|scan|screen ?shot)\b.*", re.IGNORECASE
)
_NUMBERED = re.compile(r"(\D*)[0-9]+")
_CLASS_WORD = re.compile("class|label|grade|stage|type|level|cat", re.IGNORECASE)

Images = dict[str, list[str]]


def list_classes(tree: Tree, looks: Looks, images: Images, options: ReadOptions) -> Listing | None:
    """List the classes among `images`. If the user has chosen those of one split, they train."""
    listing, chosen = Listing(tree.root), bool(options.images)
    splits = _splits(tree, images, listing, chosen=chosen)
    first = "train" if "train" in splits.values() else next(iter(splits.values()), "")
    paths = {folder: _path(tree, folder, options.group) for folder in splits}
    own = [paths[folder] for folder, split in splits.items() if split == first]
    depth = _class_depth(own)
    classes = {path[depth] for path in own if len(path) > depth}
    if len(classes) < 2 and (named := _from_names(tree, images, splits, first)):
        return named
    # A lone images/ or train2017/ is no class.
    is_nested = any(tree.places[folder].above or tree.places[folder].below for folder in splits)
    if len(classes) == 1 and (IMAGE_WORD.fullmatch(min(classes).lower()) or not is_nested):
        return None
    spare = set(filter(_UNLABELLED.fullmatch, classes))
    spare = spare if len(classes - spare) > 1 else set()
    labelled, tops = set(), {}
    for folder, split in splits.items():
        path = paths[folder]
        # Another part may be wrapped in more or fewer folders than the training part.
        known = [name for name in path if name in classes] if split != first else []
        label = next(iter(path[depth : depth + 1]), None)
        label = known[0] if known and label not in classes else label
        if label is None or label in spare:
            for name in images[folder]:
                listing.skip(split, folder + name, "it is in no class folder")
            continue
        entries = listing.parts.setdefault(split, [])
        entries += [Entry(folder + name, label) for name in images[folder]]
        labelled.add(folder)
        if split == first:
            tops[label] = _top(folder, label)
    if not listing.parts:
        return None
    if not chosen:
        _ask_which_set(tree, [folder for folder in labelled if splits[folder] == first], tops)
        _ask_about_subjects([path[depth:] for path in own])
        ask_which_version(tree, looks, list(tops.values()))
    _drop_unlabelled_parts(listing, first, classes)
    for split in dict.fromkeys(splits.values()):
        if split not in listing.parts:
            _label_from_table(tree, listing, split, classes)
    _account_for_other_files(tree, listing, {folder: splits[folder] for folder in labelled}, tops)
    listing.evidence.append("The classes are the names of the folders.")
    return listing


def _path(tree: Tree, folder: str, group: str | None) -> list[str]:
    """The names on a folder's path that may be its class. A group's name is none."""
    place = tree.places[folder]
    names = [*place.above, *place.below]
    if place.split and not place.below:  # as in train_cats/ and train_dogs/
        names += filter(None, [parsed(parts_of(place.split_folder)[-1]).rest])
    return [composed(name) for name in names if not (group and re.fullmatch(group, name))]


def _top(folder: str, label: str) -> str:
    names = parts_of(folder)
    end = next((i for i, name in enumerate(names) if composed(name) == label), len(names))
    return "".join(f"{name}/" for name in names[: end + 1])


def _class_depth(paths: list[list[str]]) -> int:
    """How many folders only wrap the classes."""
    for depth in range(max(map(len, paths), default=0)):
        if len({path[depth] for path in paths if len(path) > depth}) > 1:
            return depth
    return max(0, min((len(path) for path in paths if path), default=0) - 1)


def _splits(tree: Tree, images: Images, listing: Listing, *, chosen: bool) -> dict[str, str]:
    """The split of each folder that is in one."""
    places = {folder: tree.places[folder] for folder in images}
    found = {place.split for place in places.values()} - {None}
    if not found or (chosen and len(found) == 1):
        return dict.fromkeys(places, "train")
    exact: dict[tuple[str | None, tuple[str, ...]], str] = {}
    for split, above, _, top in places.values():
        is_exact = split and not parsed(parts_of(top)[-1]).rest
        if is_exact and exact.setdefault((split, above), top) != top:
            raise ValueError(
                f"{str(tree.root)!r} has two {split} parts, {[exact[split, above], top]}. Keep one."
            )
    splits = {folder: place.split for folder, place in places.items() if place.split}
    outside = [folder for folder in places if folder not in splits]
    wrappers = min(len(places[folder].above) for folder in splits)
    rivals = [folder for folder in outside if len(places[folder].above) > wrappers]
    inner = {name for folder in splits for name in places[folder].below}
    if "train" not in found and inner and inner <= {n for f in rivals for n in places[f].above}:
        return {folder: place.split or "train" for folder, place in places.items()}
    flat = all(len(places[folder].above) == wrappers + 1 for folder in rivals)
    if rivals and ("train" not in found or (len(found) == 1 and not (inner and flat))):
        raise ValueError(
            f"In {str(tree.root)!r}, {places[next(iter(splits))].split_folder!r} is named like a "
            f"split but stands beside {rivals[0]!r}. Put the classes under train/, rename that "
            "folder, or name the folder of the classes with images= (--images)."
        )
    for folder in outside:
        for name in [""] if folder in rivals else images[folder]:
            listing.skip("train", folder + name, "it is in no split folder")
    return splits


def _ask_which_set(tree: Tree, folders: list[str], tops: dict[str, str]) -> None:
    """Raise the question if the would-be classes have splits with classes of their own."""
    places = [tree.places[folder] for folder in folders]
    inner = Counter(above for above, _ in {(p.above, p.below[0]) for p in places if p.below})
    if len({place.above for place in places}) > 1 and max(inner.values(), default=0) > 1:
        raise AmbiguousDataError(
            f"{str(tree.root)!r} holds several data sets. Which is meant?",
            [(f"The classes in {top}", {"images": top[:-1]}) for top in tops.values()],
        )


def _ask_about_subjects(paths: list[list[str]]) -> None:
    """Raise the question if numbered folders, as of patients or folds, share their sub-folders."""
    if not paths or min(map(len, paths)) < 2:
        return
    outer, inner = ({path[depth] for path in paths} for depth in (0, 1))
    form = _NUMBERED.fullmatch(min(outer))
    recur = len({(path[0], path[1]) for path in paths}) >= max(2 * len(inner), 1.5 * len(outer))
    if not (form and recur) or _CLASS_WORD.search(form[1]):
        return
    number = f"{re.escape(form[1])}[0-9]+" if form[1] else "[1-9][0-9]{3,}"
    if all(re.fullmatch(number, name) for name in outer):
        raise AmbiguousDataError(
            f"Folders such as {min(outer)!r} hold {sorted(inner)[:5]}. Which are the classes?",
            [
                ("The inner folders", {"group": f"(?<![^/]){number}(?![^/])"}),
                (f"The {len(outer)} outer folders", {"images": "*"}),
            ],
        )


def _drop_unlabelled_parts(listing: Listing, first: str, classes: set[str]) -> None:
    """A part in a single folder, such as test/unknown/ or val/images/, has no labels."""
    for split in set(listing.parts) - {first} if len(classes) > 1 else ():
        label, *others = {entry.label for entry in listing.parts[split]}
        if others or label in classes:
            continue
        if split == "test" or IMAGE_WORD.fullmatch(label.lower()):
            for entry in listing.parts.pop(split):
                listing.skip(split, entry.name, "it is in no class folder")


def _label_from_table(tree: Tree, listing: Listing, split: str, classes: set[str]) -> None:
    """Give a part without class folders the labels in its table, if it has one."""
    skipped = listing.skipped.get(split, [])
    finder = Finder(tree, {name for name, _ in skipped}.__contains__)
    table, labels = classes_in_table(finder, split, classes)
    if labels:
        listing.parts[split] = [Entry(name, label) for name, label in labels.items()]
        listing.skipped[split] = [each for each in skipped if each.name not in labels]
        listing.side_tables.append(table)
        listing.evidence.append(f"The classes of the {split} part are in {table!r}.")


def _account_for_other_files(
    tree: Tree, listing: Listing, splits: dict[str, str], tops: dict[str, str]
) -> None:
    """Name the files in class folders that are no images. A class made of them is an error."""
    parents = {top.removesuffix(f"{parts_of(top)[-1]}/") for top in tops.values() if top}
    for folder, names in tree.files.items():
        images = tree.images.get(folder, [])
        beside = folder and folder.removesuffix(f"{parts_of(folder)[-1]}/") in parents
        is_empty_class = beside and folder not in tree.places
        if folder.startswith(tuple(tree.set_aside)) or not (folder in splits or is_empty_class):
            continue
        others = [n for n in names if not is_image(n)] if len(images) < len(names) else []
        unread = [name for name in others if name.lower().endswith(UNREAD_PICTURES)]
        if beside and unread and not images:
            raise ValueError(
                f"The class folder {str(tree.root / folder)!r} holds only files that pyconv "
                f"does not read, such as {unread[0]!r}. Convert them to PNG or TIFF, or move "
                "the folder away."
            )
        if is_empty_class:
            listing.skip(splits.get(folder, "train"), folder, "it holds no image")
        for name in others if folder in splits else []:
            if not name.lower().endswith(_NOTES):
                listing.skip(
                    splits[folder], folder + name, "its name does not end as an image's does"
                )


def _from_names(tree: Tree, images: Images, splits: dict[str, str], first: str) -> Listing | None:
    """The classes in names like `crazing_12.jpg`, if nearly all are such and each class recurs."""
    for form in (_NUMBER_LAST, _NUMBER_FIRST):
        labels = {
            (split, folder + name): _name_label(form, name)
            for folder, split in splits.items()
            for name in images[folder]
        }
        named = {label: parsed(label) for label in set(labels.values()) - {""}}
        found = {own.split for own in named.values()}
        if None not in found and len(found) > 1 and "train" in found:  # as in test_cat_7.jpg
            labels = {
                (named[label].split or split if label else split, path): label and named[label].rest
                for (split, path), label in labels.items()
            }
        counts = Counter(label for (split, _), label in labels.items() if split == first)
        classes = {label for label, count in counts.items() if label and count > 1}
        if len(classes) < 2 or sum(map(counts.__getitem__, classes)) < 0.9 * counts.total():
            continue
        listing = Listing(tree.root, evidence=["The classes are in the names of the files."])
        for (split, path), label in labels.items():
            if label in classes:
                listing.parts.setdefault(split, []).append(Entry(path, label))
            else:
                listing.skip(split, path, "its name has no class in it")
        return listing
    return None


def _name_label(form: re.Pattern[str], name: str) -> str:
    found = form.fullmatch(composed(stem_of(name)))
    if not found or _NO_CLASS.fullmatch(found[1]) or found[1].lower() in SPLIT_NAMES:
        return ""
    return found[1]
