"""A last look at class folders, for masks that were resized, compressed or drawn like images."""

from collections import defaultdict
from itertools import permutations
from math import isclose
from statistics import median

from .listing import Listing
from .looks import Looks, are_aligned, shades_of
from .mask_search import says_mask
from .pairing import Matcher
from .tree import Tree

_MAX_CLASSES = 3
_PAIRED, _SEEN = 100, 8


def class_like_masks(tree: Tree, looks: Looks, classes: Listing) -> str | None:
    """A class whose files pair with those of another, and may well be their masks."""
    files = defaultdict(list)
    for name, label in classes.parts.get("train", []):
        files[label].append(name)
    for ours, theirs in permutations(files, 2) if len(files) <= _MAX_CLASSES else ():
        pairs = sorted(Matcher(tree, files[theirs][:_PAIRED]).pair(files[ours][:_PAIRED]).pairs())
        if len(pairs) < max(3, len(files[ours][:_PAIRED]) / 2):
            continue
        seen = [
            (i, m) for image, mask in pairs[:_SEEN] if (i := looks[image]) and (m := looks[mask])
        ]
        if len(seen) < 3 or not all(
            isclose(i.size[0] * m.size[1], i.size[1] * m.size[0], rel_tol=0.02) for i, m in seen
        ):
            continue
        images, masks = (list(side) for side in zip(*seen, strict=True))
        rough, flat = (median(look.texture for look in side) for side in (images, masks))
        few, many = shades_of(masks), shades_of(images)
        if (flat == 0 or few <= many / 5) and rough > 0.5 and not all(mask.blank for mask in masks):
            return ours
        is_named = says_mask(ours) and not says_mask(theirs)
        is_plainer = flat <= min(rough, 0.8) or few < many
        if (is_named or is_plainer) and are_aligned(images, masks):
            return ours
    return None
