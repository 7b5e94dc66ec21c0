"""From the bytes of an image file to upright pixels, at the file's own depth."""

from __future__ import annotations

import io
import logging
import os
import re
import struct
from contextlib import suppress
from functools import cache, partial
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, UnidentifiedImageError

from ...support.validation import Pair
from .limits import MAX_FILE_BYTES, check_size
from .metadata import bare_jpeg, bare_png, orientation_in
from .picture import COLUMNS_REVERSED, ROWS_REVERSED, TRANSPOSED, Picture, UnreadableError, upright
from .pixels import rounded

# Pillow's other formats stay off: EPS, for one, is a program that it would hand to Ghostscript.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000", "HEIF")
_JPEG = b"\xff\xd8\xff"
_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1")
_PNG_PALETTE = 3
_PPM_HEADER = re.compile(rb"P([36])" + rb"(?:\s|#[^\r\n]*+)++(\d+)" * 3 + rb"\s")
_J2K_HEADER, _J2K_DEPTH = b"\xff\x4f\xff\x51", 42
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# libpng remarks on harmless things, such as an old colour profile, once for each file.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return the content of an image file."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  A Path would double the time.
        size = os.fstat(file.fileno()).st_size
        if size > MAX_FILE_BYTES:
            raise UnreadableError(f"it has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
        return file.read(size or MAX_FILE_BYTES)


def decode(content: bytes, *, least_side: int | None = None, stored: bool = False) -> Picture:
    """Decode a file, or raise UnreadableError.

    A JPEG may come reduced, down to `least_side`. With `stored`, the values are those in the
    file: neither a palette nor TIFF's WhiteIsZero is applied.
    """
    try:
        if content.startswith(_PNG) and not (stored and content[25] == _PNG_PALETTE):
            return _png(content)
        if content.startswith(_TIFF):
            from .tiff import decode_tiff

            return decode_tiff(content, stored, partial(_rendered_page, content))
        image, orientation = _open(content)
        return _deep_colour(image, content) or _with_pillow(image, orientation, least_side, stored)
    except UnidentifiedImageError:
        raise UnreadableError(_why_unknown(content)) from None
    except MemoryError as error:
        raise UnreadableError("there was not enough memory to decode it") from error
    except Exception as error:  # Codecs raise every kind of error on a damaged file.
        raise UnreadableError(str(error).rstrip(".") or type(error).__name__) from error


def upright_size(path: str | os.PathLike[str]) -> Pair:
    """Return a file's height and width, from its header where that can be read."""
    content = read_bytes(path)
    with suppress(Exception):  # `decode` either copes or gives the reason.
        if content.startswith(_TIFF):
            from .tiff import tiff_size

            return tiff_size(io.BytesIO(content))
        image, orientation = _open(content)
        return image.size if orientation in TRANSPOSED else image.size[::-1]
    return decode(content).size


@cache
def _formats() -> tuple[str, ...]:
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _open(content: bytes) -> tuple[Image.Image, int]:
    """The image, not yet decoded, and its orientation."""
    info: dict[Any, Any] = {}
    if content.startswith(_JPEG):
        content, info = bare_jpeg(content)
    elif content.startswith(_PNG):
        content, info = bare_png(content)
    try:
        image = Image.open(io.BytesIO(content), formats=_formats())
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ValueError(f"it is past the limit. {error}") from error
    check_size(image.height, image.width)
    return image, orientation_in(image.info | info)


def _why_unknown(content: bytes) -> str:
    if content[4:12] in _HEIF and "HEIF" not in _formats():
        return "HEIC files need the heif extra (pip install pillow-heif)"
    return "it is not an image in a known format" if content else "it is empty"


def _rendered_page(content: bytes, number: int) -> Picture:
    image, _ = _open(content)
    image.seek(number)
    image.load()  # which also turns a TIFF upright
    return _with_pillow(image, 1, None, stored=False)


def _with_pillow(
    image: Image.Image, orientation: int, least_side: int | None, stored: bool
) -> Picture:
    size, kind = (image.height, image.width), image.format
    rows = columns = 1.0
    if least_side and (reduced := image.draft(None, (least_side, least_side))):
        rows, columns = reduced[1][3] / image.height, reduced[1][2] / image.width
    if orientation in TRANSPOSED:
        size, rows, columns = size[::-1], columns, rows
    bounds = (
        (1 - rows, 1.0) if orientation in ROWS_REVERSED else (0.0, rows),
        (1 - columns, 1.0) if orientation in COLUMNS_REVERSED else (0.0, columns),
    )
    image.load()
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    if stored and image.mode == "P":
        return Picture(np.asarray(image)[..., None], size, image.getpalette())
    if image.mode[0] in "IF":
        deep = image.mode.startswith("I;16") or (image.mode, kind) == ("I", "PPM")
        return Picture(np.asarray(image).astype(np.uint16 if deep else np.float32)[..., None], size)
    if image.has_transparency_data:
        return Picture(np.asarray(image.convert("LA" if image.mode in "1LA" else "RGBA")), size)
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        inks, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # A viewer, too, does without a broken profile.
            image = ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    if image.mode not in ("L", "RGB"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return Picture(image, size, lossy=kind in ("JPEG", "MPO"), bounds=bounds)


def _png(content: bytes) -> Picture:
    """libpng keeps 16-bit colour, and takes a fraction of Pillow's time on a small file."""
    width, height = struct.unpack_from(">II", content, 16)
    check_size(height, width)
    if b"eXIf" not in content:
        with suppress(imagecodecs.PngError):  # which a damaged note is enough for
            return upright(imagecodecs.png_decode(content), 1)
    content, info = bare_png(content)
    return upright(imagecodecs.png_decode(content), orientation_in(info))


def _deep_colour(image: Image.Image, content: bytes) -> Picture | None:
    """A PPM or JPEG 2000 file that Pillow would cut to 8 bits, on the scale that it gives grey."""
    if image.format == "PPM" and (header := _PPM_HEADER.match(content)) and int(header[4]) > 255:
        body, count = content[header.end() :], 3 * image.height * image.width
        if header[1] == b"6":
            values = np.frombuffer(body, ">u2", count)
        else:
            values = np.array(body.split()[:count], np.uint16)
        scaled = rounded(values * np.float32(65535 / int(header[4])), np.dtype(np.uint16))
        return upright(scaled.reshape(image.height, image.width, 3), 1)
    if image.format == "JPEG2000" and len(image.getbands()) > 1:
        bits = 1 + content[content.index(_J2K_HEADER) + _J2K_DEPTH]  # with 128 more if signed
        if bits > 16:
            raise ValueError("its colours are signed, or have over 16 bits. Save it as a TIFF")
        if bits > 8:
            return upright(imagecodecs.jpeg2k_decode(content) << 16 - bits, 1)
    return None
