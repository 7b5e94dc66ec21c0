"""Takes the orientation from a file's metadata, and keeps the rest away from the decoders.

Editors and cameras leave damaged metadata in whole pictures, and Pillow gives up on those.
"""

import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_EXIF = b"Exif\0\0"
_ORIENTATION = 274
# By TIFF type. It should be a SHORT, but some programs write another.
_NUMBER_FORMS = {1: "B", 2: "c", 3: "H", 4: "I", 6: "b", 7: "B", 8: "h", 9: "i", 11: "f"}
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')
_COLOUR_SEGMENTS = (b"JFIF\0", b"Adobe", b"ICC_PROFILE\0")
_MIN_SEGMENT_BYTES = 16
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def orientation_in(info: Mapping[Any, Any]) -> int:
    """The orientation that the "exif" or "xmp" bytes give. It is 1 if none can be read."""
    if exif := info.get("exif"):
        exif = bytes(exif).removeprefix(_EXIF).removeprefix(_EXIF)
        with suppress(KeyError, ValueError, struct.error):
            order = {b"II": "<", b"MM": ">"}[exif[:2]]
            (start,) = struct.unpack_from(order + "I", exif, 4)
            (count,) = struct.unpack_from(order + "H", exif, start)
            for place in range(start + 2, start + 2 + 12 * count, 12):
                tag, kind = struct.unpack_from(order + "HH", exif, place)
                if tag == _ORIENTATION:
                    (value,) = struct.unpack_from(order + _NUMBER_FORMS[kind], exif, place + 8)
                    return range(1, 9).index(float(value)) + 1  # type: ignore[arg-type]
    xmp = info.get("xmp")
    return (
        int(found[1]) if isinstance(xmp, bytes) and (found := _XMP_ORIENTATION.search(xmp)) else 1
    )


def bare_jpeg(content: bytes) -> tuple[bytes, dict[str, bytes]]:
    """The file without the leading segments that say nothing of colour, and its EXIF and XMP."""
    kept, info, place, dropped = [content[:2]], dict[str, bytes](), 2, False
    while b"\xff\xe0" <= content[place : place + 2] <= b"\xff\xef":
        end = place + 2 + int.from_bytes(content[place + 2 : place + 4])
        segment, place = content[place:end], end
        if segment.startswith(_COLOUR_SEGMENTS, 4) and len(segment) >= _MIN_SEGMENT_BYTES + (
            3 * segment.startswith(b"ICC", 4)
        ):
            kept.append(segment)
            continue
        dropped = True
        if segment.startswith(b"\xff\xe1"):
            info.setdefault("exif" if segment.startswith(_EXIF, 4) else "xmp", segment[4:])
    return b"".join([*kept, memoryview(content)[place:]]) if dropped else content, info


def bare_png(content: bytes) -> tuple[bytes, dict[str, bytes]]:
    """The file with only the chunks that hold pixels, and its EXIF."""
    kept, info, place = [memoryview(content)[:8]], {}, 8
    while place < len(content):
        end = place + 12 + int.from_bytes(content[place : place + 4])
        if (kind := content[place + 4 : place + 8]) in _PIXEL_CHUNKS:
            kept.append(memoryview(content)[place:end])
        elif kind == b"eXIf":
            info["exif"] = content[place + 8 : end - 4]
        place = len(content) if kind == b"IEND" else end
    return b"".join(kept), info
