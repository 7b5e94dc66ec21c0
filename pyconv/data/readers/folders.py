"""Lists the samples in class folders, or in images/ with masks/, with or without split folders."""

import re
from pathlib import Path

from .listing import SPLIT_NAMES, Entry, Listing, children, composed, files_under, is_image

_IMAGE_FOLDERS = ("images", "image", "imgs", "img")
_MASK_FOLDERS = ("masks", "mask", "labels", "label", "annotations")
_MASK_ENDING = re.compile("[-_. ](mask|label|seg|segmentation|gt)$")
_NOTES = (".txt", ".md", ".csv", ".json", ".xml", ".xmp", ".yaml", ".yml", ".aae")


def list_folders(root: Path) -> Listing | None:
    """List a folder's samples. None if it has neither class folders nor masks."""
    listing = Listing(root)
    if pair := _pair_in(root, ""):
        images, masks = (_splits_in(listing, folder) for folder in pair)
        if not images or not masks:
            images, masks = {"train": pair[0]}, {"train": pair[1]}
        for split in images:
            if split in masks:
                _add_pairs(listing, split, images[split], masks[split])
    else:
        for split, folder in (_splits_in(listing, "") or {"train": ""}).items():
            if pair := _pair_in(root, folder):
                _add_pairs(listing, split, *pair)
            elif not listing.masks:
                _add_classes(listing, split, folder)
    return listing if listing.parts else None


def _pair_in(root: Path, folder: str) -> tuple[str, str] | None:
    names = {name.lower(): f"{folder}{name}/" for name in children(root / folder)[0]}
    images = [names[name] for name in _IMAGE_FOLDERS if name in names]
    masks = [names[name] for name in _MASK_FOLDERS if name in names]
    return (images[0], masks[0]) if images and masks else None


def _splits_in(listing: Listing, folder: str) -> dict[str, str]:
    """The folder of each split, the training part first."""
    here = listing.root / folder
    names = children(here)[0]
    splits: dict[str, str] = {}
    for split in ("train", "validation", "test"):
        found = [name for name in names if SPLIT_NAMES.get(name.lower()) == split]
        if len(found) > 1:
            raise ValueError(f"{str(here)!r} has two {split} parts, {found}. Keep one.")
        if found:
            splits[split] = found[0]
    if not splits:
        return {}
    others = [
        name
        for name in names
        if name not in splits.values() and any(map(is_image, files_under(here / name)))
    ]
    if (
        others
        and list(splits) == ["train"]
        and any(map(is_image, children(here / splits["train"])[1]))
    ):
        return {}  # a class of railway trains
    if others and ("train" not in splits or len(splits) == 1):
        raise ValueError(
            f"In {str(here)!r}, {next(iter(splits.values()))!r} is named like a split but stands "
            f"beside {others[0]!r}. Put the classes under train/, or rename that folder."
        )
    for name in others:
        listing.skip("train", f"{folder}{name}/", "it is in no split folder")
    return {split: f"{folder}{name}/" for split, name in splits.items()}


def _images_in(listing: Listing, split: str, folder: str) -> list[str]:
    images = []
    for name in files_under(listing.root / folder):
        if is_image(name):
            images.append(name)
        elif not name.lower().endswith(_NOTES):
            listing.skip(split, folder + name, "its name does not end as an image's does")
    return images


def _add_classes(listing: Listing, split: str, folder: str) -> None:
    classes, files = children(listing.root / folder)
    for name in filter(is_image, files):
        listing.skip(split, folder + name, "it is in no class folder")
    for name in classes:
        label, inside = composed(name), f"{folder}{name}/"
        if images := _images_in(listing, split, inside):
            listing.parts.setdefault(split, []).extend(Entry(inside + i, label) for i in images)
        else:
            listing.skip(split, inside, "it holds no image")


def _stem(name: str) -> str:
    return composed(name).rpartition(".")[0].casefold()


def _add_pairs(listing: Listing, split: str, image_folder: str, mask_folder: str) -> None:
    listing.masks = True
    images, masks = (_images_in(listing, split, folder) for folder in (image_folder, mask_folder))
    stems = {_stem(name) for name in images}
    mask_of: dict[str, str] = {}
    for name in masks:
        stem = _stem(name) if _stem(name) in stems else _MASK_ENDING.sub("", _stem(name))
        if stem not in stems:
            listing.skip(split, mask_folder + name, "no image has its name")
        elif mask_of.setdefault(stem, name) != name:
            raise ValueError(
                f"{mask_folder + mask_of[stem]!r} and {mask_folder + name!r} are masks of one "
                "image. Keep one."
            )
    if not mask_of and split == "train":
        raise ValueError(
            f"No file in {str(listing.root / mask_folder)!r} is an image with the name of one in "
            f"{image_folder!r}. Name each mask as its image, like 7.png or 7_mask.png for 7.jpg."
        )
    for name in images:
        if mask := mask_of.get(_stem(name)):
            entry = Entry(image_folder + name, mask_folder + mask)
            listing.parts.setdefault(split, []).append(entry)
        else:
            listing.skip(split, image_folder + name, "no mask has its name")
