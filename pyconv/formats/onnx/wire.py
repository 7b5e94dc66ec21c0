"""Counts the fields of an ONNX file before protobuf parses it.

An empty node takes 2 bytes in a file and a hundred times that in memory, and protobuf has no limit.
"""

from typing import Any

import onnx

_NUMBER, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def _varint(content: bytes, place: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(content[place : place + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, place + count + 1
    raise EOFError


def count_fields(content: bytes, most: int) -> int:
    """How many there are at all depths, up to `most` + 1. EOFError if they are not whole."""
    count = 0
    pending: list[tuple[Any, int, int]] = [(onnx.ModelProto.DESCRIPTOR, 0, len(content))]
    while pending:
        message, place, end = pending.pop()
        while place < end:
            if (count := count + 1) > most:
                return count
            tag, place = _varint(content, place)
            if tag & 7 == _NUMBER:
                _, place = _varint(content, place)
            elif tag & 7 == _DELIMITED:
                size, place = _varint(content, place)
                field = message.fields_by_number.get(tag >> 3 & 0x1FFFFFFF)
                if field and field.message_type and size:
                    pending.append((field.message_type, place, place + size))
                place += size
            else:
                place += _FIXED_BYTES.get(tag & 7, end)
        if place > end:
            raise EOFError
    return count
