"""Proposes a reading of a folder as images with masks."""

import re
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

from ..options import AmbiguousDataError
from .listing import Entry, Listing
from .looks import Looks
from .mask_search import IMAGE_WORD, Suspect, find_suspects
from .pairing import Matcher, Pairing, common_length
from .split_names import parsed, words_of
from .tree import Tree, folder_of, matcher, parts_of, stem_of

# Tools write these beside the masks of classes.
_BY_PRODUCT = re.compile(
    "object|instance|colou?r|rgb|vis(?!ible)|viz|overlay|preview", re.IGNORECASE
)
_MAX_IMAGE_FOLDERS = 3  # if more have a file of each mask's name, they are numbered classes
_MIN_PAIRS = 3
_SURE_TEXTURE = 0.05


class Candidate(NamedTuple):
    """A set of masks, and how it pairs with the images."""

    suspect: Suspect
    files: list[str]
    pairing: Pairing


class MaskProposal:
    """The sets of masks in a folder. It is false if there are none.

    Attributes:
        files: Every file that is a mask, whichever set is used.
        best: The sets that have the best claim.
    """

    def __init__(self, tree: Tree, looks: Looks, images: str | None, masks: str | None) -> None:
        self._tree, self._looks, self._chosen = tree, looks, images
        paths = tree.paths()
        suspects = find_suspects(tree, looks, paths) if paths else []
        if masks:
            suspects.insert(0, Suspect(masks, named=True, declared=True))
        sets = [(s, list(filter(matcher(s.pattern), paths))) for s in dict.fromkeys(suspects)]
        if images and images != "*":
            paths = list(filter(matcher(images), paths))
        # Images that are flat themselves stay images once their masks are known.
        for doubted in (sets, [(s, files) for s, files in sets if s.declared]):
            hidden = {path for _, files in doubted for path in files}
            self._images = [path for path in paths if path not in hidden]
            if self._images:
                break
        self.best: list[Candidate] = []
        self.files: set[str] = set()
        if not doubted:
            return
        pair = cache(Matcher(tree, self._images).pair)  # Patterns often select the same files.
        found = [Candidate(suspect, files, pair(tuple(files))) for suspect, files in doubted]
        found = [candidate for candidate in found if self._is_credible(candidate)]
        self.files = {path for candidate in found for path in candidate.files}
        if found and hidden - self.files:
            # A plain photo may have been suspected along with its own mask.
            pairing = Matcher(tree, [path for path in paths if path not in self.files])
            wider = [c._replace(pairing=pairing.pair(c.files)) for c in found]
            cleared = {image for c in wider for image in c.pairing.masks_of} & hidden
            if cleared:
                self._images = [path for path in paths if path in cleared or path not in hidden]
                found = wider
        self.best = found[:1] if masks else self._best(found)

    def __bool__(self) -> bool:
        return bool(self.best)

    @property
    def is_doubtful(self) -> bool:
        """Whether the masks could as well be a class of plain pictures."""
        suspect, _, pairing = self.best[0]
        unsure = suspect.texture > _SURE_TEXTURE or len(self._image_sets(pairing)) > 1
        return unsure and not suspect.named

    def listing(self) -> Listing:
        """The samples, or the question which masks or images are meant."""
        if len(self.best) > 1:
            raise AmbiguousDataError(
                f"{str(self._tree.root)!r} holds several sets of masks. Which is to be learned?",
                [(f"Masks like {c.files[0]!r}", {"masks": c.suspect.pattern}) for c in self.best],
            )
        suspect, files, pairing = self.best[0]
        self._check(suspect, files, pairing)
        listing = Listing(self._tree.root, task="masks")
        paired = self._one_image_set(pairing)
        split_of = self._splits(paired)
        used = {pairing.masks_of[image][0] for image in paired}
        for image in self._images:
            split = split_of.get(folder := folder_of(image))
            if folder not in split_of:
                listing.unused[image] = "no mask is paired with it"
            elif not split:
                listing.skip("train", image, "it is in no split folder")
            elif image in pairing.in_pieces:
                listing.skip(split, image, "its mask is in several files. Merge them into one")
            elif image in paired:
                listing.parts.setdefault(split, []).append(Entry(image, pairing.masks_of[image][0]))
            else:
                listing.skip(split, image, "no mask has its name")
        for mask in files:
            if mask not in used:
                split = self._tree.places[folder_of(mask)].split or "train"
                listing.skip(split, mask, "no image has its name")
        listing.unused |= dict.fromkeys(self.files - {*files}, "it is of another set of masks")
        image = next(iter(paired))
        listing.evidence.append(
            f"Images pair with masks by name, as {image!r} with {pairing.masks_of[image][0]!r}."
        )
        return listing

    def _is_credible(self, candidate: Candidate) -> bool:
        suspect, files, pairing = candidate
        if suspect.declared:
            return True
        if suspect.named:
            # Masks whose names fit no image are still no class, if the others are photos.
            some = (self._looks[path] for path in self._images[:: 1 + len(self._images) // 4])
            return bool(pairing.masks_of) or (
                len(files) >= len(self._images) / 2
                and suspect.texture == 0
                and all(look and look.texture > 0.5 for look in some)
            )
        pairs = sorted(pairing.pairs())
        if len({mask for _, mask in pairs}) < max(_MIN_PAIRS, len(files) / 2):
            return False
        if len(self._image_sets(pairing)) > _MAX_IMAGE_FOLDERS:
            return False
        some_pairs = [[self._looks[p] for p in pair] for pair in pairs[:: 1 + len(pairs) // 5]]
        fitting = [
            image.size == mask.size and image.texture > 2 * mask.texture
            for image, mask in some_pairs
            if image and mask
        ]
        return sum(fitting) > len(fitting) / 2

    def _best(self, found: list[Candidate]) -> list[Candidate]:
        if len(found) < 2:
            return found

        def trains(candidate: Candidate) -> bool:
            folders = set(map(folder_of, candidate.pairing.masks_of))
            return any(self._tree.places[folder].split in (None, "train") for folder in folders)

        def is_single(candidate: Candidate) -> bool:
            return all(len(masks) == 1 for masks in candidate.pairing.masks_of.values())

        found = [c for c in found if c.pairing.masks_of] or found[:1]
        clashing = [c for c in found if c.suspect.declared and not is_single(c)]
        found = [c for c in found if is_single(c)] or found[:1]
        found.sort(key=lambda c: (-len(c.pairing.masks_of), len(c.files), "*" in c.suspect.pattern))
        distinct: list[Candidate] = []
        for candidate in found:
            pairs = candidate.pairing.masks_of.items()
            if not any(pairs <= other.pairing.masks_of.items() for other in distinct):
                distinct.append(candidate)
        if clashing and all(c.suspect.pattern.startswith("*.") for c in distinct):
            return clashing[:1]
        distinct = list(filter(trains, distinct)) or distinct
        most = max((len(c.pairing.masks_of) for c in distinct), default=0)
        distinct = [c for c in distinct if len(c.pairing.masks_of) >= most / 2]
        return [c for c in distinct if not _BY_PRODUCT.search(c.suspect.pattern)] or distinct

    def _check(self, suspect: Suspect, files: list[str], pairing: Pairing) -> None:
        if not pairing.masks_of:
            raise ValueError(
                f"No mask in {str(self._tree.root)!r}, such as {files[0]!r}, has the name of an "
                "image. Name each mask as its image, like 7.png or 7_mask.png for 7.jpg, with "
                "all of the image's objects in that one file."
            )
        for masks in pairing.masks_of.values():
            if len(masks) > 1:
                raise ValueError(f"{masks[0]!r} and {masks[1]!r} are masks of one image. Keep one.")
        if len(pairing.in_pieces) > len(pairing.masks_of) / 2:
            raise ValueError(
                f"Images such as {min(pairing.in_pieces)!r} have several masks each in "
                f"{suspect.pattern!r}. Merge each image's masks into one file."
            )

    def _image_sets(self, pairing: Pairing) -> dict[str, list[str]]:
        """The paired images, by the pattern that tells apart those that share a mask."""
        if len({masks[0] for masks in pairing.masks_of.values()}) == len(pairing.masks_of):
            return {}
        sharing = defaultdict(list)
        for image, masks in pairing.masks_of.items():
            sharing[masks[0]].append(image)
        patterns: Counter[str] = Counter()
        for images in sharing.values():
            if len({(folder_of(image), stem_of(image)) for image in images}) > 1:
                patterns.update(_distinctions(images))
        common = [pattern for pattern, count in patterns.items() if count >= len(sharing) / 2]
        return {p: list(filter(matcher(p), pairing.masks_of)) for p in common}

    def _one_image_set(self, pairing: Pairing) -> dict[str, None]:
        sets = self._image_sets(pairing)
        named = [p for p in sets if IMAGE_WORD.fullmatch("".join(words_of(parsed(p).rest)))]
        if len(named) == 1:
            return dict.fromkeys(sets[named[0]])
        if len(sets) > 1:
            raise AmbiguousDataError(
                f"Several sets of images in {str(self._tree.root)!r} fit the masks. Which one?",
                [(f"Images like {own[0]!r}", {"images": p}) for p, own in sets.items()],
            )
        return dict.fromkeys(pairing.masks_of)

    def _splits(self, images: dict[str, None]) -> dict[str, str | None]:
        """The split of each folder. What is in none trains, unless there is a training folder."""
        splits = {f: self._tree.places[f].split for f in dict.fromkeys(map(folder_of, images))}
        if self._chosen and len(set(splits.values())) == 1:
            return dict.fromkeys(splits, "train")
        spare = None if "train" in splits.values() else "train"
        return {folder: split or spare for folder, split in splits.items()}


def _distinctions(paths: list[str]) -> list[str]:
    """A pattern for each of the files: the folder, or else the name, that the others lack."""
    folders = [parts_of(folder_of(path)) for path in paths]
    shared = set.intersection(*map(set, folders))
    start = common_length(path.rpartition("/")[2] for path in paths)
    return [
        "/".join(name for name in own if name not in shared)
        or "*" + path.rpartition("/")[2][start:]
        for path, own in zip(paths, folders, strict=True)
    ]
