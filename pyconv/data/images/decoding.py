"""From the bytes of an image file to upright pixels, at the file's own depth."""

from __future__ import annotations

import io
import logging
import os
import struct
from functools import cache
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from ...support.validation import Pair
from .limits import MAX_FILE_BYTES, check_size
from .pixels import WHOLE, Bounds

# Pillow's other formats stay off: EPS, for one, is a program that it would hand to Ghostscript.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000", "HEIF")
_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0")
_HEIF = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1")
_PNG_PALETTE = 3
_TAG = ExifTags.Base
# The EXIF orientations that call for each of these steps, in this order.
_TRANSPOSED, _ROWS_REVERSED, _COLUMNS_REVERSED = (5, 6, 7, 8), (3, 4, 7, 8), (2, 3, 6, 7)

# libpng remarks on harmless things, such as an old colour profile, once for each file.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class UnreadableError(ValueError):
    """A file gives no pixels. The message is the reason, without the file's name."""


class Picture(NamedTuple):
    """A decoded file.

    `pixels` is `(h, w, c)`, with alpha last if c is 2 or 4. Opaque 8-bit pixels may stay a Pillow
    image, which resizes without a copy. They may be fewer than the file's upright `size`;
    the last ones then stick out of the picture, which lies within `bounds`.
    """

    pixels: NDArray[Any] | Image.Image
    size: Pair
    palette: list[int] | None = None  # given if the pixels are indices into it
    lossy: bool = False
    bounds: Bounds = WHOLE


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return the content of an image file."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  A Path would double the time.
        size = os.fstat(file.fileno()).st_size
        if size > MAX_FILE_BYTES:
            raise UnreadableError(f"it has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
        return file.read(size or MAX_FILE_BYTES)


def decode(content: bytes, *, least_side: int | None = None, indices: bool = False) -> Picture:
    """Decode a file, or raise UnreadableError.

    A JPEG may come reduced, down to `least_side`. With `indices`, a palette is not applied.
    """
    try:
        if content.startswith(_PNG) and not (indices and content[25] == _PNG_PALETTE):
            return _png(content)
        if content.startswith(_TIFF) and (picture := _deep_tiff(content)):
            return picture
        return _with_pillow(_open(io.BytesIO(content)), least_side, indices)
    except UnidentifiedImageError:
        raise UnreadableError(_why_unknown(content)) from None
    except Exception as error:  # Codecs raise every kind of error on a damaged file.
        raise UnreadableError(str(error).rstrip(".") or type(error).__name__) from error


def upright_size(path: str | os.PathLike[str]) -> Pair:
    """Return a file's height and width, from its header where Pillow can read that."""
    try:
        with _open(path) as image:
            # Pillow turns a TIFF's size itself, and finds a PNG's EXIF only by decoding it.
            if image.format == "JPEG" and image.getexif().get(_TAG.Orientation) in _TRANSPOSED:
                return image.width, image.height
            if image.format in ("JPEG", "TIFF"):
                return image.height, image.width
    except Exception:  # noqa: BLE001  `decode` either copes or gives the reason.
        pass
    return decode(read_bytes(path)).size


@cache
def _formats() -> tuple[str, ...]:
    try:
        import pillow_heif
    except ImportError:
        pass
    else:
        pillow_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _open(file: Any) -> Image.Image:
    try:
        image = Image.open(file, formats=_formats())
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ValueError(f"it is past the limit. {error}") from error
    check_size(image.height, image.width)
    return image


def _why_unknown(content: bytes) -> str:
    if content[4:12] in _HEIF and "HEIF" not in _formats():
        return "HEIC files need the heif extra (pip install pillow-heif)"
    return "it is not an image in a known format" if content else "it is empty"


def _with_pillow(image: Image.Image, least_side: int | None, indices: bool) -> Picture:
    size, kind = (image.height, image.width), image.format
    # Pillow turns a TIFF's size itself.
    orientation = 1 if kind == "TIFF" else image.getexif().get(_TAG.Orientation, 1)
    rows = columns = 1.0
    if least_side and (reduced := image.draft(None, (least_side, least_side))):
        rows, columns = reduced[1][3] / image.height, reduced[1][2] / image.width
    if orientation in _TRANSPOSED:
        size, rows, columns = size[::-1], columns, rows
    bounds = (
        (1 - rows, 1.0) if orientation in _ROWS_REVERSED else (0.0, rows),
        (1 - columns, 1.0) if orientation in _COLUMNS_REVERSED else (0.0, columns),
    )
    ImageOps.exif_transpose(image, in_place=True)
    if indices and image.mode == "P":
        return Picture(np.asarray(image)[..., None], size, image.getpalette())
    if image.mode[0] in "IF":
        deep = image.mode.startswith("I;16") or (image.mode, kind) == ("I", "PPM")
        return Picture(np.asarray(image).astype(np.uint16 if deep else np.float32)[..., None], size)
    if image.has_transparency_data:
        return Picture(np.asarray(image.convert("LA" if image.mode in "1LA" else "RGBA")), size)
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        inks, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    if image.mode not in ("L", "RGB"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return Picture(image, size, lossy=kind in ("JPEG", "MPO"), bounds=bounds)


def _png(content: bytes) -> Picture:
    """libpng keeps 16-bit colour, and takes a fraction of Pillow's time on a small file."""
    width, height = struct.unpack_from(">II", content, 16)
    check_size(height, width)
    pixels = imagecodecs.png_decode(content)
    exif = _open(io.BytesIO(content)).getexif() if b"eXIf" in content else {}
    return _upright(pixels, exif.get(_TAG.Orientation, 1))


def _deep_tiff(content: bytes) -> Picture | None:
    """Decode a TIFF of 16 bits or more, whose colours Pillow would cut. Others give None."""
    stream = io.BytesIO(content)
    header = stream.read(16 if content[2:3] == b"+" else 8)
    tags, following = (TiffImagePlugin.ImageFileDirectory_v2(header) for _ in range(2))
    stream.seek(tags.next)
    tags.load(stream)
    size = tags.get(_TAG.ImageLength, 0), tags.get(_TAG.ImageWidth, 0)
    check_size(*size)
    if tags.next:
        stream.seek(tags.next)
        following.load(stream)
        if size == (following.get(_TAG.ImageLength), following.get(_TAG.ImageWidth)):
            raise ValueError("it is a stack of pages. Save each page as a file of its own")
    if max(tags.get(_TAG.BitsPerSample, (1,))) < 16:
        return None
    bands, look = tags.get(_TAG.SamplesPerPixel, 1), tags.get(_TAG.PhotometricInterpretation, 1)
    has_alpha = tags.get(_TAG.ExtraSamples) in ((1,), (2,))
    if bands - has_alpha not in (1, 3) or look not in (0, 1, 2):
        raise ValueError(f"its {bands} bands are neither grey nor RGB. Give such images as .npz")
    check_size(tags.get(_TAG.TileLength, 1), tags.get(_TAG.TileWidth, 1))
    pixels = imagecodecs.tiff_decode(content)
    if bands > 1 and tags.get(_TAG.PlanarConfiguration) == 2:
        pixels = np.moveaxis(pixels, 0, -1)
    pixels = pixels.reshape(*size, bands)
    if pixels.dtype != np.uint16:
        pixels = pixels.astype(np.float32)
        if not np.isfinite(pixels).all():
            raise ValueError("it holds NaN or infinite values")
    elif look == 0:  # zero is white
        pixels[..., 0] = ~pixels[..., 0]
    return _upright(pixels, tags.get(_TAG.Orientation, 1))


def _upright(pixels: NDArray[Any], orientation: int) -> Picture:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if orientation in _TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _ROWS_REVERSED:
        pixels = pixels[::-1]
    if orientation in _COLUMNS_REVERSED:
        pixels = pixels[:, ::-1]
    return Picture(pixels, (pixels.shape[0], pixels.shape[1]))
