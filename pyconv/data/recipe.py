"""How a file becomes pixels: the one path that training and prediction share."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.settings import optional
from ..support.validation import (
    Pair,
    as_real_array,
    check_bool,
    check_choice,
    check_float,
    check_int,
    check_pair,
    format_count,
)
from .images.depth import FULL, Peaks, check_brightness, peaks_of, white_for, with_depth
from .images.limits import check_size
from .images.mask_values import (
    BLEND,
    VOID,
    MaskValue,
    checked_texts,
    checked_values,
    code_of,
    pixel_table,
    value_of,
)
from .images.picture import Picture, UnreadableError
from .images.pixels import Pixels, over_white, with_channels

if TYPE_CHECKING:
    from .images.resizing import Span

FilePath = str | os.PathLike[str]
Result = TypeVar("Result")

_OVERSAMPLING = 1.5  # a JPEG decodes to at least this multiple of the size that is wanted
_OF_CLASSES = ("mask_values", "mask_binary", "mask_names", "mask_palette")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How images are prepared. A field that is None leaves each file as it is in that respect.

    The fields are JSON values: `Recipe(**dataclasses.asdict(recipe))` is a round trip.

    Attributes:
        size: `(height, width)`.
        channels: 1 for grey or 3 for RGB, both over white, or 4 to keep alpha.
        bands: Whether the channels are measurements, which every image must have as they are.
        resize: "stretch", "crop" (the centre) or "pad".
        crop_fraction: The share of the largest fitting crop's sides that "crop" keeps.
        interpolation: "bilinear" or "bicubic". Both are antialiased.
        depth: "uint8" or "uint16" puts both kinds of file on that scale. "float32" keeps values.
        white: The 16-bit value that an 8-bit 255 stands for, such as 4095. By default 65535.
        peaks: How bright the set's 16-bit files are: the least, the median and the top.
        mask_values: For segmentation, the value that each class has in mask files.
        mask_void: The values of pixels that have no class.
        mask_binary: Whether every other value counts as the second class.
        mask_names: The name of each class, if it is not its value.
        mask_palette: The colour of each class, like "#800000", if the masks have a palette.
    """

    size: Pair | None = None
    channels: int | None = None
    resize: str = "stretch"
    crop_fraction: float = 1.0
    interpolation: str = "bilinear"
    depth: str | None = None
    mask_values: tuple[MaskValue, ...] | None = None
    bands: bool = optional(False)
    white: int | None = optional(None)
    peaks: Peaks | None = optional(None, compare=False)
    mask_void: tuple[MaskValue, ...] = optional(())
    mask_binary: bool = optional(False)
    mask_names: tuple[str, ...] | None = optional(None)
    mask_palette: tuple[str, ...] | None = optional(None)

    def __post_init__(self) -> None:
        fields = vars(self)
        if self.size is not None:
            fields["size"] = check_pair("The image size", self.size)
            check_size(*self.size)
        if self.channels is not None:
            fields["channels"] = check_int("channels", self.channels)
        check_choice("resize", self.resize, ("stretch", "crop", "pad"))
        fields["crop_fraction"] = check_float("crop_fraction", self.crop_fraction, 0.01)
        if self.crop_fraction > 1:
            raise ValueError(f"crop_fraction is {self.crop_fraction}; expected at most 1.")
        check_choice("interpolation", self.interpolation, ("bilinear", "bicubic"))
        if self.depth is not None:
            check_choice("depth", self.depth, ("uint8", "uint16", "float32"))
        check_bool("bands", self.bands)
        if self.white is not None:
            fields["white"] = check_int("white", self.white, 1, FULL)
        if self.peaks is not None:
            fields["peaks"] = Peaks(*(check_int("peaks", peak, 0, FULL) for peak in self.peaks))
        if self.mask_values is not None:
            fields["mask_values"] = checked_values("mask_values", self.mask_values)
        if not self.mask_values:  # which these describe
            fields.update(mask_void=(), mask_binary=False, mask_names=None, mask_palette=None)
            return
        count = len(self.mask_values)
        fields["mask_void"] = checked_values("mask_void", self.mask_void)
        check_bool("mask_binary", self.mask_binary)
        if (self.mask_binary and count != 2) or (self.mask_void and count > VOID):
            raise ValueError(f"mask_binary needs 2 mask_values, and mask_void at most {VOID}.")
        for name, pattern in (("mask_names", "(?s).*"), ("mask_palette", "#[0-9a-f]{6}")):
            if fields[name] is not None:
                fields[name] = checked_texts(name, fields[name], count, pattern)

    @property
    def class_names(self) -> list[str]:
        """The names of the masks' classes."""
        usual = ("background", "object") if self.mask_binary else self.mask_values or ()
        return list(map(str, self.mask_names or usual))

    @property
    def finds_white(self) -> bool:
        """Whether it is for the next 16-bit set to show which value is white."""
        return self.white is None and self.peaks is None and self.depth in (None, "uint8")

    def measured(self, brightness: Sequence[int]) -> Recipe:
        """This recipe, for a set whose 16-bit files are that bright."""
        peaks, white = peaks_of(brightness), self.white
        if self.finds_white:
            white = white_for(peaks.top if peaks else FULL)
            white = white if self.depth or white < FULL else None
        return replace(self, white=white, peaks=peaks or self.peaks)

    def with_white(self, white: int) -> Recipe:
        """This recipe, for 16-bit files in which that value is white, however dark they are."""
        if self.depth == "uint16" and white != (own := self.white or FULL):
            raise ValueError(
                f"white (--white) is {white!r}, but the model takes 16-bit values as they are, "
                f"with a white of {own:,}. Multiply the files' values to reach that."
            )
        return replace(self, white=white, peaks=None)

    def with_classes_of(self, other: Recipe) -> Recipe:
        """This recipe, with the classes that another gives to mask values."""
        void = tuple(dict.fromkeys(other.mask_void + self.mask_void))
        return replace(self, mask_void=void, **{name: getattr(other, name) for name in _OF_CLASSES})

    def read(self, path: FilePath) -> Pixels:
        """Return an image file as `(h, w, c)`."""
        return _from_file(
            path, lambda content: np.require(self.decode(content)[0], None, ["C", "W"])
        )

    def decode(self, content: bytes) -> tuple[Pixels, Pair]:
        """Return the pixels of a file's content, and the upright size that the file had."""
        picture = self.open(content)
        return self.fitted(picture), picture.size

    def open(self, content: bytes) -> Picture:
        """The first half of `decode`: the file's own pixels, or as many as the size needs."""
        from .images.decoding import decode

        least = self.size and math.ceil(_OVERSAMPLING * max(self.size) / self.crop_fraction)
        return decode(content, least_side=least)

    def fitted(self, picture: Picture) -> Pixels:
        """The second half of `decode`: the recipe's channels, size and depth."""
        source = picture.pixels
        if self.bands or picture.bands:
            picture = self._with_bands(picture)
            source = picture.pixels
        if isinstance(source, np.ndarray):
            if source.dtype == np.uint16:
                check_brightness(picture.without_alpha(), self.depth, self.white, self.peaks)
            if source.shape[2] in (2, 4) and self.channels != 4 and not picture.bands:
                source = over_white(source)
        if spans := self._spans(picture.size):
            from .images.resizing import resized

            rows, columns = spans[0].within(*picture.bounds[0]), spans[1].within(*picture.bounds[1])
            # A mask has no class for a black border, so both reflect instead.
            pixels = resized(
                source, rows, columns, self.interpolation, self.mask_values is not None
            )
        else:
            pixels = np.atleast_3d(np.asarray(source))
        return with_depth(with_channels(pixels, self.channels), self.depth, self.white)

    def prepare(self, image: ArrayLike) -> Pixels:
        """Return an `(h, w)` or `(h, w, c)` array as `read` would return a file of it.

        Arrays other than uint8 and uint16 keep their values, as float32.
        """
        pixels = as_real_array("The image", image)
        if pixels.ndim not in (2, 3) or not pixels.size:
            raise ValueError(f"The image has shape {pixels.shape}; expected (h, w) or (h, w, c).")
        stored = pixels.dtype.name if pixels.dtype.name in ("uint8", "uint16") else "float32"
        pixels = np.atleast_3d(pixels.astype(stored, copy=False))
        has_alpha = pixels.shape[2] in (2, 4) and self.channels in (1, 3)
        if (
            has_alpha
            and stored == "float32"
            and not 0 <= pixels[..., -1].min() <= pixels[..., -1].max() <= 1
        ):
            raise ValueError("The image's alpha is not within 0 to 1. Give it as uint8.")
        bands = pixels.shape[2] in (2, 4) and self.channels in (None, 2)
        try:
            fitted = self.fitted(Picture(pixels, (len(pixels), pixels.shape[1]), bands=bands))
        except UnreadableError as error:
            raise ValueError(f"The image cannot be used: {error}.") from error
        return np.array(fitted, order="C")

    def read_mask(self, path: FilePath) -> NDArray[np.uint8]:
        """Return a mask file as `(h, w)` class numbers, with 255 for void."""
        from .images.mask_edges import sharpened
        from .images.masks import decode_mask

        if not (values := self.mask_values):
            raise ValueError("This recipe has no mask_values. Use that of a data set with masks.")

        def labels(content: bytes) -> NDArray[np.uint8]:
            mask = decode_mask(content)
            meant = sharpened(mask.tally, [code_of(value) for value in values])
            return mask.painted(self.classes_of(meant, lambda _: os.fspath(path)))

        return self.prepare_mask(_from_file(path, labels))

    def classes_of(self, codes: NDArray[Any], holder: Callable[[int], str]) -> NDArray[np.uint8]:
        """The label for each code of a mask value. `holder` names a mask that has a code."""
        labels = {code_of(value): number for number, value in enumerate(self.mask_values or ())}
        labels |= dict.fromkeys([BLEND, *map(code_of, self.mask_void)], VOID)
        for code in () if self.mask_binary else sorted(set(codes.tolist()) - labels.keys()):
            raise ValueError(
                f"The mask {holder(code)!r} holds the value {value_of(code)}, but the classes are "
                f"{list(self.mask_values or ())}. Save it with the values of the training masks, "
                "or ignore that value."
            )
        return np.array([labels.get(code, 1) for code in codes.tolist()], np.uint8)

    def prepare_mask(self, mask: NDArray[Any]) -> NDArray[Any]:
        """Move a mask's pixels as its image's are moved. No new value appears."""
        height, width = mask.shape[:2]
        if (spans := self._spans((height, width))) is None:
            return mask
        return mask[np.ix_(spans[0].sources(height), spans[1].sources(width))]

    def restore_mask(self, classes: ArrayLike, size: Pair | None = None) -> NDArray[Any]:
        """Return `(h, w)` class numbers as a mask file would hold them, for an image of `size`.

        The result is `(h, w)`, or RGB or RGBA if the masks were. What a crop left out takes the
        class of the nearest pixel.
        """
        mask = as_real_array("classes", classes)
        values = self.mask_values or range(int(mask.max(initial=0)) + 1)
        if mask.ndim != 2 or mask.dtype.kind == "f" or mask.min() < 0 or mask.max() >= len(values):
            raise ValueError(f"classes must be (h, w) integers from 0 to {len(values) - 1}.")
        if size is not None:
            from .images.resizing import spans

            size = check_pair("size", size)
            check_size(*size)
            resize = self.resize if self.size else "stretch"
            rows, columns = spans(size, (len(mask), mask.shape[1]), resize, self.crop_fraction)
            mask = mask[np.ix_(rows.targets(size[0]), columns.targets(size[1]))]
        return pixel_table(values).take(mask, axis=0)

    def _spans(self, size: Pair) -> tuple[Span, Span] | None:
        if self.size is None or (self.size == size and self.crop_fraction == 1):
            return None
        from .images.resizing import spans

        return spans(size, self.size, self.resize, self.crop_fraction)

    def _with_bands(self, picture: Picture) -> Picture:
        """All of its bands; or what a viewer shows of them, if grey or RGB is asked for."""
        pixels = np.atleast_3d(np.asarray(picture.pixels))
        count = pixels.shape[2]
        if self.channels in (None, count):
            return picture._replace(bands=True)
        if self.bands or not picture.shown or self.channels not in (1, 3):
            raise UnreadableError(f"it has {format_count(count, 'band')}; expected {self.channels}")
        return picture._replace(pixels=pixels[..., : picture.shown], bands=False)


def read_image(
    path: FilePath,
    *,
    size: int | Pair | None = None,
    channels: int | None = None,
    resize: str = "stretch",
) -> Pixels:
    """Return an image file as `(h, w, c)`: upright, over white, and uint8 if it has 8 bits.

    A 16-bit file gives uint16, and a signed or floating-point TIFF float32. A TIFF's extra bands
    are channels. See `Recipe`.
    """
    sides = None if size is None else check_pair("size", size)
    return Recipe(size=sides, channels=channels, resize=resize).read(path)


def image_size(path: FilePath) -> Pair:
    """Return the height and width that `read_image` would give."""
    from .images.decoding import upright_size

    try:
        return upright_size(path)
    except UnreadableError as error:
        raise _named(path, error) from error


def _from_file(path: FilePath, convert: Callable[[bytes], Result]) -> Result:
    from .images.decoding import read_bytes

    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"The path is a {type(path).__name__}; expected the name of a file.")
    try:
        return convert(read_bytes(os.path.expanduser(path)))  # noqa: PTH111
    except UnreadableError as error:
        raise _named(path, error) from error


def _named(path: FilePath, error: Exception) -> ValueError:
    return ValueError(f"{os.fspath(path)!r} cannot be read: {error}.")
