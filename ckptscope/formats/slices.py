"""Slices of a tensor, and the ordered-code keys under which checkpoints store them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from ckptscope.formats import protos
from ckptscope.formats.dtypes import Shape

WHOLE_AXIS = -1

# Start and length on each axis, as stored: a length may be WHOLE_AXIS.
Box = tuple[tuple[int, int], ...]


def box_of(proto: protos.TensorSliceProto) -> Box:
    return tuple((extent.start, extent.length if extent.HasField("length") else WHOLE_AXIS) for extent in proto.extent)


def fill_slice_proto(proto: protos.TensorSliceProto, box: Box) -> None:
    for start, length in box:
        extent = proto.extent.add(start=start)
        if length != WHOLE_AXIS:
            extent.length = length


def parse_slice_spec(spec: str) -> tuple[Shape, Box] | None:
    """The whole shape and the slice, from a saver's `200 3 0,67:-`. None for a whole tensor, whose spec is empty."""
    try:
        *sizes, extents = spec.split()
        pairs = [extent.split(",") if extent != "-" else (0, WHOLE_AXIS) for extent in extents.split(":")]
        return tuple(map(int, sizes)), tuple((int(start), int(length)) for start, length in pairs)
    except ValueError:
        return None


def resolve(box: Box | None, shape: Shape) -> Box:
    """`box` with every whole axis spelled out; None stands for the whole tensor."""
    box = box or ((0, WHOLE_AXIS),) * len(shape)
    return tuple((start, (size or 0) if n == WHOLE_AXIS else n) for (start, n), size in zip(box, shape, strict=False))


def iter_blocks(shape: Sequence[int], most: int) -> Iterator[Box]:
    """Boxes of at most `most` elements that cover a tensor in C order, each contiguous in that order."""
    if 0 in shape:
        return
    if not shape:
        yield ()
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    step = most // math.prod(shape[axis + 1 :])
    trailing = tuple((0, size) for size in shape[axis + 1 :])
    for leading in itertools.product(*map(range, shape[:axis])):
        for start in range(0, shape[axis], step):
            yield (*((index, 1) for index in leading), (start, min(step, shape[axis] - start)), *trailing)


def _signed(number: int) -> bytes:
    """n leading one-bits announce n bytes; a negative number is the complement of its mirror."""
    magnitude = ~number if number < 0 else number
    width = magnitude.bit_length() // 7 + 1
    encoded = ((1 << width) - 1) << (7 * width) | magnitude
    return (encoded ^ ((1 << 8 * width) - 1) if number < 0 else encoded).to_bytes(width, "big")


def slice_key(name: bytes, box: Sequence[tuple[int, int]]) -> bytes:
    escaped = b"\x00\xff".join(part.replace(b"\xff", b"\xff\x00") for part in name.split(b"\x00"))
    rank = len(box).to_bytes((len(box).bit_length() + 7) // 8, "big")
    extents = b"".join(_signed(start) + _signed(length) for start, length in box)
    return b"\x00" + escaped + b"\x00\x01" + bytes([len(rank)]) + rank + extents


def is_slice_key(key: bytes) -> bool:
    return key[:1] == b"\x00" and b"\x00\x01" in key[1:]
