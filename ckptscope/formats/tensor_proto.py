"""The values of a `TensorProto`, which graphs and V1 checkpoints keep as raw bytes or in a list for each type."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ckptscope.errors import DamagedError, LimitError
from ckptscope.formats import protos
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.limits import MAX_FILLED_BYTES, MAX_FILLED_STRINGS
from ckptscope.storage.files import CHUNK_BYTES

# The list that holds each dtype, and the numpy type of its entries. Other integers lie in `int_val`.
_LISTS = {
    "float32": ("float_val", "<f4"),
    "float64": ("double_val", "<f8"),
    "complex64": ("scomplex_val", "<f4"),
    "complex128": ("dcomplex_val", "<f8"),
    "float16": ("half_val", "<i4"),
    "bfloat16": ("half_val", "<i4"),
    "int64": ("int64_val", "<i8"),
    "uint32": ("uint32_val", "<u4"),
    "uint64": ("uint64_val", "<u8"),
    "bool": ("bool_val", "?"),
}
_SUB_BYTE_MASKS = {"int4": 0xF, "uint4": 0xF, "int2": 0x3, "uint2": 0x3}


def listed_bytes(proto: protos.TensorProto, dtype: str) -> bytes:
    """The values in the typed list, as little-endian bytes."""
    if dtype.startswith(("float8", "float4")):
        return bytes(proto.float8_val)
    import numpy as np

    field, listed_as = _LISTS.get(dtype, ("int_val", "<i4"))
    values = np.array(getattr(proto, field), listed_as)
    if listed_as == "<i4":
        values = values.astype(f"<u{item_size(dtype)}")
    return bytes((values & _SUB_BYTE_MASKS[dtype] if dtype in _SUB_BYTE_MASKS else values).tobytes())


def iter_numeric(proto: protos.TensorProto, dtype: str, count: int, path: str) -> Iterator[bytes]:
    """A constant's `count` values. A short list stands for itself followed by repeats of its last value."""
    width = item_size(dtype)
    stored = proto.tensor_content or listed_bytes(proto, dtype)
    lacking = count * width - len(stored)
    if lacking < 0 or len(stored) % width or (lacking and proto.tensor_content):
        raise DamagedError(path, f"a constant of {count:,} {dtype} values stores {len(stored):,} bytes")
    if lacking > MAX_FILLED_BYTES:
        raise LimitError(path, f"a constant stands for {count:,} values, past the limit of {MAX_FILLED_BYTES:,} bytes")
    if stored:
        yield stored
    filler = (stored[-width:] or bytes(width)) * (min(lacking, CHUNK_BYTES) // width)
    for start in range(0, lacking, CHUNK_BYTES):
        yield filler[: lacking - start]


def iter_strings(proto: protos.TensorProto, count: int, path: str) -> Iterator[bytes]:
    stored = proto.string_val
    if len(stored) > count or proto.tensor_content:
        raise DamagedError(path, f"a constant of {count:,} strings does not store them as a list of that length")
    if count - len(stored) > MAX_FILLED_STRINGS:
        raise LimitError(path, f"a constant stands for {count:,} strings, past the limit of {MAX_FILLED_STRINGS:,}")
    yield from stored
    yield from itertools.repeat(stored[-1] if stored else b"", count - len(stored))
