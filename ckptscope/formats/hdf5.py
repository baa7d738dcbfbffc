"""The groups, attributes and datasets of an HDF5 file, as plain records.

The HDF5 library crashes or hangs on some damaged files, so it runs in a worker process (`hdf5_worker`). The worker
is given no path: it asks this process for byte ranges, wherever they come from.
"""

from __future__ import annotations

import atexit
import itertools
import math
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ckptscope.errors import DamagedError, LimitError, TruncatedError
from ckptscope.formats import line_endings
from ckptscope.formats.dtypes import item_size, swap_bytes
from ckptscope.formats.limits import MAX_FILLED_BYTES, MAX_FILLED_STRINGS, MAX_HDF5_OBJECTS
from ckptscope.formats.slices import iter_blocks
from ckptscope.storage.files import CHUNK_BYTES, File
from ckptscope.storage.worker import PickleWorker, WorkerLostError

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_CONVERTED_SIGNATURES = (b"\x89HDF\r\r\n\x1a\r\n", b"\x89HDF\r\n\x1a\r\n", b"\x89HDF\n\x1a\n")
ATTRIBUTE_MARK = "//@"  # between an object's path and an attribute's name, in `Tree.broken`
ORPHANAGE = "lost+found"  # holds, by their addresses, the groups that no surviving group leads to
# A group's object header, from its fifth byte: one link to it, and 24 bytes of messages.
_GROUP_HEADER = re.compile(rb"\x01\0\0\0\x18\0{7}[\x10\x11]\0")
_STRINGS_AT_ONCE = 1 << 16


class Dataset(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    extents: tuple[tuple[int, int], ...]  # the offset and length of each stored piece
    is_plain: bool  # one extent holds the values as they are
    big_endian: bool
    is_external: bool  # the values lie in other files, which are never opened


class Tree(NamedTuple):
    datasets: list[Dataset]
    attributes: dict[str, dict[str, Any]]  # by path, for every group and each dataset that has any; "" is the root
    links: dict[str, str]  # soft and external links, and second names of an object, with where each leads
    outside: dict[str, str]  # links and datasets that lead to other files, with the file that each names
    broken: dict[str, str]  # objects that could not be read, with the library's words


class _Library:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: PickleWorker | None = None
        atexit.register(self._stop)

    def _stop(self) -> None:
        if self._worker:
            self._worker.stop()

    def call(self, file: File, job: str, *arguments: Any) -> Any:
        with self._lock:
            if self._worker is None or not self._worker.is_usable:
                self._worker = PickleWorker("ckptscope.formats.hdf5_worker", HDF5_PLUGIN_PRELOAD="::")
            try:
                kind, answer = self._worker.exchange((job, file.size, arguments))
                while kind == "read":
                    kind, answer = self._worker.exchange(file.read(*answer))
            except BaseException as error:
                self._stop()
                if isinstance(error, WorkerLostError):
                    raise DamagedError(file.path, "is so damaged that the HDF5 library crashes or hangs") from error
                raise
        if kind == "limit":
            raise LimitError(file.path, answer)
        if kind == "failed":
            raise DamagedError(file.path, f"the HDF5 structure is damaged: {answer}")
        return answer


_library = _Library()


def declared_size(file: File) -> int | None:
    """The size that the superblock states, where it has the usual 8-byte offsets."""
    head = file.head(56)
    if not head.startswith(SIGNATURE) or len(head) < 56 or head[13 if head[8] < 2 else 9] != 8:
        return None
    start = {0: 40, 1: 44}.get(head[8], 28)
    return int.from_bytes(head[start : start + 8], "little")


def read_tree(file: File, *, pad: bool = False) -> Tree:
    """With `pad`, a cut file is read as if zeros followed, and the objects that lay there come out as `broken`."""
    if file.head(10).startswith(_CONVERTED_SIGNATURES):
        raise DamagedError(file.path, line_endings.CAUSE, code="line-endings")
    declared = declared_size(file) or 0
    if (declared > file.size and not pad) or file.size < 56:
        expected = f" of the {declared:,} that its HDF5 header states" if declared else ""
        raise TruncatedError(file.path, f"cut short: it has {file.size:,} bytes{expected}")
    tree: Tree = _library.call(file, "tree", max(declared, file.size), [])
    if any(ATTRIBUTE_MARK not in path for path in tree.broken):
        addresses = list(itertools.islice(_group_addresses(file), MAX_HDF5_OBJECTS))
        with suppress(DamagedError, LimitError):  # what looks like a header may be none, and crash the library
            tree = _library.call(file, "tree", max(declared, file.size), addresses)
    return tree


def _group_addresses(file: File) -> Iterator[int]:
    """Where groups of the kind that h5py writes by default seem to lie."""
    for start in range(0, file.size, CHUNK_BYTES):
        chunk = file.read(start, min(CHUNK_BYTES + 13, file.size - start))
        yield from (start + match.start() - 4 for match in _GROUP_HEADER.finditer(chunk) if start + match.start() > 4)


def iter_values(file: File, dataset: Dataset) -> Iterator[bytes]:
    """A dataset's little-endian bytes in chunks, or its strings one by one."""
    if dataset.is_external:
        raise DamagedError(
            file.path, f"{dataset.name} lies in another file, which is never opened", code="outside-path"
        )
    if dataset.is_plain:
        for chunk in file.chunks(*dataset.extents[0]):
            yield swap_bytes(chunk, dataset.dtype) if dataset.big_endian else chunk
        return

    width, count = item_size(dataset.dtype), math.prod(dataset.shape)
    implied = count * width - 2 * sum(length for _, length in dataset.extents)
    if implied > MAX_FILLED_BYTES or (not width and count > MAX_FILLED_STRINGS):
        raise LimitError(
            file.path, f"{dataset.name} stands for {count:,} values that it does not store, past the limit"
        )
    if any(offset + length > file.size for offset, length in dataset.extents):
        raise TruncatedError(file.path, f"cut short: {dataset.name} ends after byte {file.size:,}")
    padded_size = max(declared_size(file) or 0, file.size)
    for box in iter_blocks(dataset.shape, CHUNK_BYTES // width if width else _STRINGS_AT_ONCE):
        yield from _library.call(file, "values", padded_size, dataset, box)
