"""`.npz`: an uncompressed zip with one `.npy` member for each array."""

from __future__ import annotations

import io
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.lib import format as npy

from ckptscope.storage import paths
from ckptscope.storage.files import CHUNK_BYTES
from ckptscope.writers.export.entry import Entry, Source

DTYPES = frozenset({
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "complex64", "complex128", "string",
})  # fmt: skip
MAX_RANK = 32  # what numpy 1 can load
_SUFFIX = ".npy"


def is_usable(key: str) -> bool:
    """Unpacked, a member must stay in its folder. numpy would answer `a.npy` with the array `a`."""
    return paths.stays_inside(key) and "\\" not in key and not key.endswith(_SUFFIX)


# Both are cached, since numpy's handling of a header takes longer than a small tensor's values.
@lru_cache(1024)
def _encode_header(dtype: str, shape: tuple[int, ...]) -> bytes:
    stream, descr = io.BytesIO(), np.dtype(dtype).newbyteorder("<").str
    npy.write_array_header_1_0(stream, {"descr": descr, "fortran_order": False, "shape": shape})
    return stream.getvalue()


@lru_cache(1024)
def _decode_header(header: bytes) -> tuple[str, tuple[int, ...], int]:
    stream = io.BytesIO(header)
    npy.read_magic(stream)
    shape, _, dtype = npy.read_array_header_1_0(stream)
    return f"S{dtype.itemsize}" if dtype.kind == "S" else dtype.name, shape, math.prod(shape) * dtype.itemsize


def write(path: str, entries: Sequence[Entry], source: Source, framework: str = "tf") -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for entry in entries:
            info = zipfile.ZipInfo(entry.key + _SUFFIX)
            info.file_size = entry.nbytes  # by which zipfile decides on 64-bit sizes
            with archive.open(info, "w") as member:
                member.write(_encode_header(entry.dtype, entry.shape))
                member.writelines(source(entry))


def read(path: str) -> Iterator[tuple[Entry, Iterable[bytes]]]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            with archive.open(info) as member:
                opening = member.read(npy.MAGIC_LEN + 2)
                header = opening + member.read(int.from_bytes(opening[-2:], "little"))
                entry = Entry(info.filename.removesuffix(_SUFFIX), *_decode_header(header))
                yield entry, iter(partial(member.read, CHUNK_BYTES), b"")
