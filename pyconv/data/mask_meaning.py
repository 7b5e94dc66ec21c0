"""Decides, once for a whole set, which mask values are classes and which are void."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .images.limits import MAX_MASK_VALUES
from .images.mask_edges import have_rims, rims_of, sharpened
from .images.mask_shapes import may_number_objects, numbers_objects, shows_strokes
from .images.mask_values import BLEND, TRANSPARENT, VOID, MaskValue, code_of, value_of
from .images.masks import MAX_SMALL, Mask, total
from .images.picture import UnreadableError
from .options import AmbiguousDataError, ReadOptions, spelled
from .recipe import Recipe

_USUAL_VOID = (255, 65535, -1, -100)
_MAX_BYTES_OF_RUNS = 2**28
_SAMPLED = 12


class MaskSet:
    """The masks of a set. `add` them all, `decide`, and then take the `labels` of each.

    Masks wait as runs of pixels. Past a budget, they are had `again` by their number.
    """

    def __init__(self, again: Callable[[int], Mask]) -> None:
        self.remarks: list[str] = []
        self._again, self._masks, self._names = again, list[Mask](), list[str]()
        self._bytes, self.has_void, self._has_rims = 0, False, False

    def add(self, name: str, mask: Mask) -> None:
        """Take the next mask."""
        self._bytes += sum(part.nbytes for part in mask.runs or ())
        self._masks.append(mask if self._bytes < _MAX_BYTES_OF_RUNS else mask._replace(runs=None))
        self._names.append(name)

    def labels(self, number: int) -> NDArray[np.uint8]:
        """One mask's class numbers, with VOID."""
        mask = self._whole(number)
        labels = mask.painted(self._labels[self._codes.searchsorted(mask.tally.codes)])
        if self._has_rims:
            labels[rims_of(_stored(mask))] = VOID
        return labels

    def decide(self, recipe: Recipe, options: ReadOptions) -> Recipe:
        """Return the recipe with the masks' meaning. Classes that it has keep their numbers."""
        tally, named = total(self._masks), _ignored(options)
        known = [code_of(value) for value in recipe.mask_values or ()]
        void = {*(named or ()), *map(code_of, recipe.mask_void if named != [] else ())}
        try:
            self._codes, self._meant = tally.codes, sharpened(tally, known)
        except UnreadableError as error:
            name = max(zip(self._masks, self._names, strict=True), key=_variety)[1]
            raise ValueError(f"The set of masks like {name!r} cannot be used: {error}.") from error
        found = set(self._meant.tolist()) - {BLEND}
        if blends := int((self._meant != self._codes).sum()):
            fate = "are void" if BLEND in self._meant else "count as the nearer value"
            self.remarks.append(
                f"The masks are {_listed(found)} with smooth edges, whose {blends:,} shades {fate}."
            )
        if (
            absent := set(named or ())
            - found
            - {*known, *_USUAL_VOID, *map(code_of, recipe.mask_void)}
        ):
            raise ValueError(
                f"ignore names {_listed(absent)}, but the masks hold {_listed(found)}. Give a "
                "value as the files store it."
            )
        binary = recipe.mask_binary if options.binary is None else options.binary
        if named != []:
            void |= self._usual_void(found - void, set(known), binary or named is not None)
        if not (classes := found - void) and not known:
            raise ValueError(f"The masks hold only {_listed(found)}, so every pixel is ignored.")
        if not known:
            background = self._background(classes, tally.counts)
            if options.binary is None and options.classes is None:
                binary = self._numbers_objects(classes, background, void)
            known = _two_values(classes, background, void) if binary else sorted(classes)
        _check_count(known, bool(void) or BLEND in self._meant, binary)
        recipe = replace(
            recipe,
            mask_values=tuple(map(value_of, known)),
            mask_void=tuple(map(value_of, sorted(void))),
            mask_binary=binary,
            mask_names=_names(options.classes, known, set(named or ())) or recipe.mask_names,
            mask_palette=recipe.mask_palette if binary else self._palette(known, recipe),
        )
        self._labels = recipe.classes_of(self._meant, self._holder)
        if named != [] and not binary and not blends:
            self._find_rims()
        self.has_void = bool(recipe.mask_void) or BLEND in self._meant or self._has_rims
        return recipe

    def _find_rims(self) -> None:
        if len(self._codes) < 3 or not 0 <= self._codes[0] <= self._codes[-1] <= MAX_SMALL:
            return
        some = range(0, len(self._masks), 1 + len(self._masks) // _SAMPLED)
        self._has_rims = have_rims([_stored(self._whole(number)) for number in some])
        if self._has_rims:
            self.remarks.append(
                "The masks were resized smoothly, which left rims of other class numbers along "
                f"their edges. The rims are void. {spelled(ignore='none')} keeps them."
            )

    def _whole(self, number: int) -> Mask:
        return self._masks[number] if self._masks[number].runs else self._again(number)

    def _held(self) -> list[set[int]]:
        return [
            set(self._meant[self._codes.searchsorted(m.tally.codes)].tolist()) for m in self._masks
        ]

    def _holder(self, code: int) -> str:
        return next(n for n, held in zip(self._names, self._held(), strict=True) if code in held)

    def _usual_void(self, found: set[int], known: set[int], told: bool) -> set[int]:
        """255 and its like, where they stand apart from two or more small class numbers."""
        marks = (found - known) & set(_USUAL_VOID)
        rest = (found | known) - marks
        if not marks or len(rest) < 2 or min(rest) < 0 or max(rest) >= 3 * len(rest) + 20:
            return set()
        if not (marks := {mark for mark in marks if mark < 0 or mark > max(rest) + 1}):
            return set()
        marked = [held - marks for held in self._held() if held & marks]
        if min(marks) > 0 and set().union(*marked) == {0} and len(known) <= 2:
            if told:
                return set()
            mark = min(marks)
            raise AmbiguousDataError(
                f"Masks like {self._holder(mark)!r} hold only 0 and {mark}, while the classes are "
                f"otherwise {_listed(rest)}. What does {mark} stand for?",
                [
                    ("The object, like every value but 0", {"binary": True}),
                    ("Pixels without a label", {"ignore": mark}),
                    *([] if known else [("A class of its own", {"ignore": "none"})]),
                ],
            )
        self.remarks.append(
            f"{_listed(marks)} beside the class numbers is void, and is neither trained on, scored "
            f"nor predicted. {spelled(ignore='none')} makes it a class."
        )
        return marks

    def _background(self, classes: set[int], counts: NDArray[Any]) -> int:
        if blank := classes & {TRANSPARENT, 0}:
            return min(blank)
        return int(self._meant[np.argmax(counts * np.isin(self._meant, list(classes)))])

    def _numbers_objects(self, classes: set[int], background: int, void: set[int]) -> bool:
        """True if the values can only number objects. If they may, that is a question."""
        if len(classes) < 4:
            return False
        others = {background, BLEND, *void}
        held = [values - others for values in self._held()]
        suspected = may_number_objects(held)
        fullest = sorted(range(len(held)), key=lambda number: -len(held[number]))[:_SAMPLED]
        if not suspected and len(fullest) < 3:
            return False
        if not numbers_objects([self._whole(number) for number in fullest], others, suspected):
            return False
        if len(classes) <= MAX_MASK_VALUES:
            raise AmbiguousDataError(
                f"In masks like {self._names[fullest[0]]!r}, each of the values "
                f"{_listed(held[fullest[0]])} is one object. Do they number objects of one kind?",
                [
                    ("Yes, learn objects and background", {"binary": True}),
                    (f"No, they are {len(classes)} classes", {"binary": False}),
                ],
            )
        self.remarks.append("The masks number their objects, which are learned as one class.")
        return True

    def _palette(self, classes: list[int], recipe: Recipe) -> tuple[str, ...] | None:
        """The colour of each class, if palettes give them all."""
        seen: dict[int, tuple[str, str]] = {}
        for name, mask in zip(self._names, self._masks, strict=True):
            for code, colour in mask.colours.items():
                first, other = seen.setdefault(code, (colour, name))
                if first != colour:
                    raise ValueError(
                        f"The palettes of {other!r} and {name!r} give index {code} different "
                        "colours, so it may stand for two classes. Save the masks with one "
                        "palette, or as RGB."
                    )
        if recipe.mask_palette or not all(code in seen and code < 256 for code in classes):
            return recipe.mask_palette
        return tuple(seen[code][0] for code in classes)


def check_strokes(
    images: NDArray[Any], labels: NDArray[Any], given: Recipe, recipe: Recipe, options: ReadOptions
) -> None:
    """Ask whether the background is unlabelled, if that is open and the masks look like strokes."""
    values = recipe.mask_values or ()
    if given.mask_values or options.ignore is not None or recipe.mask_void or len(values) < 3:
        return
    some = range(0, len(images), 1 + len(images) // _SAMPLED)
    if values[0] not in (0, "transparent"):
        return
    if (
        np.mean([shows_strokes(images[n], np.where(labels[n] == VOID, 0, labels[n])) for n in some])
        > 0.5
    ):
        raise AmbiguousDataError(
            f"The masks look like strokes, with {values[0]} where nothing was drawn. Is that so?",
            [
                ("Yes, learn from the strokes alone", {"ignore": values[0]}),
                (f"No, {values[0]} is the background", {"ignore": "none"}),
            ],
        )


def _stored(mask: Mask) -> NDArray[np.uint8]:
    return mask.painted(mask.tally.codes.astype(np.uint8))


def _variety(named: tuple[Mask, str]) -> int:
    return len(named[0].tally.codes)


def _listed(codes: set[int] | list[int]) -> str:
    words = [str(value_of(code)) for code in sorted(codes)]
    return ", ".join(words if len(words) <= 12 else [*words[:8], "…", words[-1]])


def _ignored(options: ReadOptions) -> list[int] | None:
    """The codes that `ignore` names; none for "none"."""
    if options.ignore is None:
        return None
    given = options.ignore if isinstance(options.ignore, list | tuple) else [options.ignore]
    values: list[Any] = [
        value.strip().lower() if isinstance(value, str) else value for value in given
    ]
    return [] if values == ["none"] else [code_of(_as_stored(value)) for value in values]


def _as_stored(value: MaskValue) -> MaskValue:
    if not isinstance(value, str):
        return value
    if grey := re.fullmatch(r"#([0-9a-f]{2})\1\1", value):
        return int(grey[1], 16)
    if not re.fullmatch(r"(-?[0-9]{1,9})|#[0-9a-f]{6}|transparent", value):
        raise ValueError(
            f"ignore names {value!r}; expected a number such as 255, a colour such as '#ff0000', "
            "'transparent', or 'none' alone."
        )
    return value if value[0] in "#t" else int(value)


def _two_values(classes: set[int], background: int, void: set[int]) -> list[int]:
    """The background, and what stands for the rest: their own value if they have only one."""
    rest = classes - {background}
    free = (code for code in (255, *range(1, 255)) if code not in {background, *void})
    return [background, min(rest) if len(rest) == 1 else next(free)]


def _check_count(classes: list[int], has_void: bool, binary: bool) -> None:
    if binary and len(classes) != 2:
        raise ValueError(f"binary gives two classes, but the recipe has {_listed(classes)}.")
    if len(classes) > MAX_MASK_VALUES - has_void:
        raise ValueError(
            f"The masks hold {len(classes) + has_void:,} values, and the limit is "
            f"{MAX_MASK_VALUES}. Save one value for each class, or learn all but the background "
            f"as one with {spelled(binary=True)}."
        )


def _names(
    names: Sequence[str] | None, classes: list[int], void: set[int]
) -> tuple[str, ...] | None:
    """A name for each class. The list may name the ignored values too, or all from 0 up."""
    if names is None:
        return None
    for codes in (classes, sorted({*classes, *void}), range(min(max(classes), 2**16) + 1)):
        if len(codes) == len(names) and set(classes) <= set(codes):
            return tuple(names[codes.index(code)] for code in classes)
    raise ValueError(
        f"classes has {len(names)} names, but the masks have {len(classes)} classes: "
        f"{_listed(classes)}. Give a name for each, in that order."
    )
