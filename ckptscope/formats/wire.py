"""The protobuf wire format with offsets, which the protobuf library does not give."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ckptscope.storage.paged import Buffer

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


class WireError(ValueError):
    """Malformed bytes. Callers know the file, and turn this into a `DamagedError`."""

    def __init__(self, cause: str, offset: int, *, cut: bool = False) -> None:
        super().__init__(cause)
        self.offset, self.cut = offset, cut


class Field(NamedTuple):
    number: int
    wire_type: int
    start: int
    body: int
    end: int


def read_varint(data: Buffer, position: int) -> tuple[int, int]:
    """The value and the position after it."""
    value = shift = 0
    try:
        while (byte := data[position]) >= 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
            position += 1
            if shift > 63:
                raise WireError("a number is too long", position)
    except IndexError:
        raise WireError("the data ends inside a number", position, cut=True) from None
    return value | byte << shift, position + 1


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def field_header(number: int, length: int) -> bytes:
    return varint(number << 3 | BYTES) + varint(length)


def read_field(data: Buffer, start: int) -> Field:
    """The field at `start`, which may claim to end beyond the data."""
    tag, body = read_varint(data, start)
    number, wire_type = tag >> 3, tag & 7
    if number == 0 or wire_type not in (VARINT, FIXED64, BYTES, FIXED32):
        raise WireError("not a protobuf field", start)
    if wire_type == BYTES:
        length, body = read_varint(data, body)
        return Field(number, wire_type, start, body, body + length)
    end = read_varint(data, body)[1] if wire_type == VARINT else body + (8 if wire_type == FIXED64 else 4)
    return Field(number, wire_type, start, body, end)


def iter_fields(data: Buffer, start: int, end: int) -> Iterator[Field]:
    while start < end:
        field = read_field(data, start)
        if field.end > end:
            raise WireError(f"a field needs {field.end:,} bytes", start, cut=field.end > len(data))
        yield field
        start = field.end
