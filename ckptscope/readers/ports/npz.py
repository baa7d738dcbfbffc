"""An `.npz`: a zip with one `.npy` for each array. An array of objects is a pickle, and is listed but never read."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from ckptscope.errors import ChecksumError, DamagedError, LimitError, TruncatedError
from ckptscope.formats.crc import zip_crc
from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.limits import MAX_FILLED_STRINGS
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Piece
from ckptscope.readers.ports.ranges import RangeSource, is_shape
from ckptscope.storage.files import CHUNK_BYTES, File
from ckptscope.storage.zip_archive import Member, contents, iter_member, surviving_members

_LONGEST_HEADER = 10_012  # numpy's own limit
_TRANSPOSED_AT_ONCE = 32 << 20


class _Array(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    start: int  # of the values, in the member

    @property
    def end(self) -> int:
        return self.start + math.prod(self.shape) * self.dtype.itemsize


def read(artifact: Artifact) -> None:
    file, source = artifact.location.files[0], RangeSource(artifact)
    source.add_file(file, "the arrays' names, shapes and values")
    members, damage = surviving_members(file)
    for member in members:
        if member.name.endswith(".npy") and not member.name.startswith("__MACOSX/"):
            try:
                _add_array(file, member, source)
            except DamagedError as error:
                damage = damage or error
    if damage and not source.tensors:
        raise damage
    if damage:
        source.note_damage(file, damage)
    source.finish()


@lru_cache(1024)
def _parse_header(header: bytes) -> _Array | None:
    stream = io.BytesIO(header)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            parse = npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
            shape, is_fortran, dtype = parse(stream)
    except Exception:  # numpy parses a Python literal here, and passes on whatever that raises
        return None
    return _Array(shape, is_fortran and len(shape) > 1, dtype, stream.tell()) if is_shape(shape) else None


def _add_array(file: File, member: Member, source: RangeSource) -> None:
    head = next(iter_member(member, _LONGEST_HEADER), b"")
    length_end = 10 if head[6:7] == b"\1" else 12
    if (array := _parse_header(head[: length_end + int.from_bytes(head[8:length_end], "little")])) is None:
        raise DamagedError(file.path, f"the member {member.name} has no well-formed .npy header")
    kind = array.dtype.kind
    dtype = (
        "string" if kind in "SU" else array.dtype.name if kind in "biufc" and array.dtype.name in NUMBERS else "opaque"
    )
    # A compressed array owns its whole member.
    skipped = 0 if member.compressed else array.start
    length = member.stored.size if member.compressed or dtype == "opaque" else array.end
    piece = Piece(file, member.stored.base - file.base + skipped, length - skipped)
    if member.is_whole and dtype != "opaque" and array.end != member.size:
        raise DamagedError(file.path, f"the member {member.name} does not have the size that its shape and dtype need")
    source.add(member.name.removesuffix(".npy"), dtype, array.shape, [piece], partial(_values, member, array))


def _values(member: Member, array: _Array, _: File) -> Iterator[bytes]:
    path, is_text = member.stored.path, array.dtype.kind in "SU"
    if not member.is_whole:
        raise TruncatedError(path, f"cut short: the file ends inside {member.name}")
    if not array.dtype.itemsize:
        if math.prod(array.shape) > MAX_FILLED_STRINGS:
            raise LimitError(path, f"{member.name} is past the limit of {MAX_FILLED_STRINGS:,} empty strings")
        yield from [b""] * math.prod(array.shape)
        return
    for block in (_transposed if array.is_fortran else _blocks)(member, array):
        if not is_text:
            yield block.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        elif array.dtype.kind == "S":
            yield from block.ravel().tolist()
        else:
            encoding = "utf-32-be" if array.dtype.byteorder == ">" else "utf-32-le"
            texts = np.frombuffer(block.tobytes(), f"V{array.dtype.itemsize}").tolist()
            yield from (text.decode(encoding, "replace").rstrip("\0").encode() for text in texts)


def _blocks(member: Member, array: _Array) -> Iterator[np.ndarray[Any, Any]]:
    """The values as they are stored. A bad checksum raises after the last of them."""
    crc, pending, skipped = 0, b"", array.start
    for chunk in iter_member(member):
        crc, pending = zip_crc(chunk, crc), pending + chunk[skipped:]
        skipped = max(skipped - len(chunk), 0)
        if count := len(pending) // array.dtype.itemsize:
            yield np.frombuffer(pending, array.dtype, count)
            pending = pending[count * array.dtype.itemsize :]
    if crc != member.crc:
        raise ChecksumError(member.stored.path, f"{member.name} does not match its checksum", member.stored.base)


def _transposed(member: Member, array: _Array) -> Iterator[np.ndarray[Any, Any]]:
    """Each pass over the member gathers as many rows of the result as fit in memory."""
    if not sum(block.size for block in _blocks(member, array)):
        return
    stored, (rows, *others), width = contents(member), array.shape, array.dtype.itemsize
    values = stored.window(array.start, array.end - array.start)
    step = max(1, _TRANSPOSED_AT_ONCE // (math.prod(others) * width))
    for first in range(0, rows, step):
        chunks = values.chunks(step=max(1, CHUNK_BYTES // (rows * width)) * rows * width)
        taken = [
            np.frombuffer(chunk, array.dtype).reshape(-1, rows)[:, first : first + step].copy() for chunk in chunks
        ]
        block = np.concatenate(taken, dtype=array.dtype)
        yield block.reshape(*(size for size in others[::-1] if size > 1), -1).T
