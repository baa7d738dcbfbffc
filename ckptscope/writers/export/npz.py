"""`.npz`: an uncompressed zip with one `.npy` member for each array."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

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


def write(path: str, entries: Sequence[Entry], source: Source) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for entry in entries:
            info = zipfile.ZipInfo(entry.key + _SUFFIX)
            info.file_size = entry.nbytes  # by which zipfile decides on 64-bit sizes
            header = {
                "descr": np.dtype(entry.dtype).newbyteorder("<").str,
                "fortran_order": False,
                "shape": entry.shape,
            }
            with archive.open(info, "w") as member:
                npy.write_array_header_1_0(member, header)
                member.writelines(source(entry))


def read(path: str) -> Iterator[tuple[Entry, Iterable[bytes]]]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            with archive.open(info) as member:
                npy.read_magic(member)
                shape, _, dtype = npy.read_array_header_1_0(member)
                name = f"S{dtype.itemsize}" if dtype.kind == "S" else dtype.name
                entry = Entry(info.filename.removesuffix(_SUFFIX), name, shape, math.prod(shape) * dtype.itemsize)
                yield entry, iter(partial(member.read, CHUNK_BYTES), b"")
