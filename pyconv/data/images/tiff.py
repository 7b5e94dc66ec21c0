"""Finds the picture among a TIFF's pages, and reads its bands with their stored values."""

import io
import logging
from collections.abc import Callable
from itertools import islice
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from ...support.validation import Pair
from .limits import MAX_PIXELS, check_size
from .picture import TRANSPOSED, Picture, upright
from .pixels import rounded, white_of

_MAX_PAGES = 64  # a pyramid with thumbnails and masks has fewer, and a stack has shown itself
_FEW_PIXELS = 64
_PLAIN = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)

# tifffile remarks on each odd tag of each file.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def tiff_size(file: IO[bytes]) -> Pair:
    """The upright height and width, from the header."""
    with TiffFile(file) as tiff:
        page = _main_page(tiff)
        size = page.imagelength, page.imagewidth
        return size[::-1] if _orientation(page) in TRANSPOSED else size


def decode_tiff(content: bytes, stored: bool, rendered: Callable[[int], Picture]) -> Picture:
    """Decode the main page. With `stored`, neither a palette nor WhiteIsZero is applied.

    tifffile converts no colours, so a page of inks, Lab or YCbCr is `rendered` by its number.
    """
    with TiffFile(io.BytesIO(content)) as tiff:
        page = _main_page(tiff)
        look = page.photometric if "PhotometricInterpretation" in page.tags else _PLAIN[1]
        lossy = page.compression == COMPRESSION.JPEG
        if look == PHOTOMETRIC.YCBCR and lossy and page.planarconfig == 1:
            look = PHOTOMETRIC.RGB  # as the JPEG decoder gives it
        if look not in _PLAIN or page.compression not in TIFF.DECOMPRESSORS:
            if page.is_subifd or look in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
                raise ValueError("it holds a camera's raw data. Export it as a picture")
            return rendered(page.index)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if not any(page.databytecounts) or max(ends) > len(content):
            raise ValueError("it is cut short")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        pixels = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
        if look == PHOTOMETRIC.PALETTE:
            return _of_palette(pixels[..., :1].astype(np.uint16), page, stored)
        colours = 3 if look == PHOTOMETRIC.RGB else 1
        pixels = _values(pixels, page.bitspersample, look == PHOTOMETRIC.MINISWHITE and not stored)
        picture = upright(pixels, _orientation(page))._replace(lossy=lossy)
        return _with_bands(picture, colours, page.extrasamples)


def _orientation(page: TiffPage) -> int:
    value = page.tags.valueof("Orientation")
    return value if isinstance(value, int) else 1


def _main_page(tiff: TiffFile) -> TiffPage:
    def area(page: TiffPage) -> int:
        return page.imagelength * page.imagewidth

    pages = cast(list[TiffPage], list(islice(tiff.pages, _MAX_PAGES)))
    if not pages:
        raise ValueError("it has no page")
    if pages[0].is_reduced and pages[0].pages:  # a thumbnail, with the picture below it
        pages += cast(list[TiffPage], list(islice(pages[0].pages, _MAX_PAGES)))
    pages = [p for p in pages if not p.is_mask and p.photometric != PHOTOMETRIC.MASK] or pages
    main = max(pages, key=lambda page: (area(page), not page.is_reduced))
    check_size(main.imagelength, main.imagewidth)
    check_size(main.tilelength or 1, main.tilewidth or 1)
    largest = max(area(main), main.tilelength * main.tilewidth * main.tiledepth)
    if largest * main.samplesperpixel > 4 * MAX_PIXELS:
        raise ValueError(f"its bands are past the limit of {4 * MAX_PIXELS:,} values")
    # Some programs put all the slices behind one page, and say so in its description.
    hidden = (tiff.is_imagej and (tiff.imagej_metadata or {}).get("images", 1) > 1) or (
        tiff.is_stk or main.imagedepth > 1 or '"truncated": true' in main.description
    )
    rivals = [p for p in pages if p.is_reduced <= main.is_reduced and 2 * area(p) > area(main)]
    if hidden or len(rivals) > 1:
        raise ValueError("it is a stack of pages. Save each page as a file of its own")
    return main


def _of_palette(indices: NDArray[Any], page: TiffPage, stored: bool) -> Picture:
    if page.colormap is None:
        raise ValueError("its palette is missing")
    # The format has 16 bits for each colour, but some programs fill only the lower 8.
    palette = (page.colormap.T >> 8 * (page.colormap.max() > 255)).astype(np.uint8)
    if stored:
        return upright(indices, _orientation(page))._replace(palette=palette.ravel().tolist())
    return upright(palette[indices[..., 0]], _orientation(page))


def _values(pixels: NDArray[Any], bits: int | tuple[int, ...], inverted: bool) -> NDArray[Any]:
    """uint8 on the whole scale, as in a PNG; or uint16 or float32 with the stored values."""
    if pixels.dtype.kind == "c":
        raise ValueError("it holds complex numbers")
    if pixels.dtype not in (bool, np.uint8, np.uint16):
        with np.errstate(over="ignore", invalid="ignore"):
            pixels = pixels.astype(np.float32)
        if not np.isfinite(pixels).all():
            raise ValueError("it holds NaN or infinite values")
        return pixels
    white = 2**bits - 1 if isinstance(bits, int) else 255
    if white < 255:
        pixels, white = np.linspace(0, 255, white + 1).round().astype(np.uint8).take(pixels), 255
    if inverted:
        pixels[..., 0] = white - pixels[..., 0]
    return pixels


def _with_bands(picture: Picture, colours: int, extras: tuple[int, ...]) -> Picture:
    """Say whether what follows the colours is alpha, or more measurements."""
    pixels = cast(NDArray[Any], picture.pixels)
    count, white = pixels.shape[2], white_of(pixels.dtype)
    if count in (1, 3):
        return picture
    if count != colours + 1:
        return picture._replace(bands=True, shown=3 * (colours == 3))
    last = pixels[..., -1:]
    if extras == (EXTRASAMPLE.UNSPECIFIED,):
        is_padding = bool(last.min() == last.max() == white)
        return picture._replace(bands=not is_padding, shown=3 * (colours == 3))
    if extras == (EXTRASAMPLE.ASSOCALPHA,):
        for row, alpha in zip(pixels[..., :-1], last, strict=True):
            row[...] = rounded(row * (white / np.where(alpha > 0, alpha, 1.0)), pixels.dtype)
        return picture
    return picture if _is_alpha(last, white) else picture._replace(bands=True, shown=count)


def _is_alpha(band: NDArray[Any], white: int) -> bool:
    """Many programs call any fourth band alpha. True alpha is drawn, and has no sensor's grain."""
    band = band[:: 1 + len(band) // 256]
    if band.min() < 0 or band.max() > white:
        return False
    shares = (
        np.mean(band == white) / 0.25,
        np.mean((band == 0) | (band == white)) / 0.75,
        np.mean((band == np.roll(band, 1, 0)) | (band == np.roll(band, 1, 1))) / 0.9,
    )
    return band.size < _FEW_PIXELS or bool(max(shares) >= 1)
