"""Streams the planned values into a file, then reads the file back to check it."""

from __future__ import annotations

import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ckptscope.errors import DamagedError, OutputError
from ckptscope.formats.crc import crc32c, crc_of_chunks
from ckptscope.formats.dtypes import is_float, numpy_dtype
from ckptscope.model.progress import Progress
from ckptscope.model.tensor import Tensor
from ckptscope.writers.export.entry import Container, Entry

_CAST_BLOCK = 1 << 18  # elements


@dataclass
class Copier:
    entries: dict[Entry, Tensor]
    progress: Progress
    overflowed: Counter[str] = field(default_factory=Counter)  # by tensor: finite values that a cast made infinite
    flushed: Counter[str] = field(default_factory=Counter)  # by tensor: values that a cast made zero
    _checksums: dict[Entry, int] = field(default_factory=dict)
    _done: int = 0
    _total: int = 0

    def write(self, container: Container, path: str) -> None:
        self._total = 2 * sum(entry.nbytes for entry in self.entries)
        container.write(path, list(self.entries), self._source)

    def check(self, container: Container, path: str, output: str) -> None:
        """Raises unless the file has the planned keys, dtypes and shapes, and the bytes that went into it."""
        found = {}
        try:
            for entry, chunks in container.read(path):
                found[entry] = crc_of_chunks(chunks)
                self._advance(entry.nbytes)
        except (ValueError, zipfile.BadZipFile, DamagedError) as error:
            raise OutputError(output, f"did not read back as it was written ({error}); check the disk") from error
        if found != self._checksums:
            raise OutputError(output, "did not read back as it was written; check the disk")

    def _advance(self, count: int) -> None:
        self._done += count
        self.progress(self._done, self._total)

    def _source(self, entry: Entry) -> Iterator[bytes]:
        tensor, running, written = self.entries[entry], 0, 0
        for chunk in self._values(tensor, entry):
            running, written = crc32c(chunk, running), written + len(chunk)
            yield chunk
            self._advance(len(chunk))
        if written != entry.nbytes:
            raise DamagedError(tensor.source.path, f"the stored values of {tensor.name} do not fit its shape")
        self._checksums[entry] = running

    def _values(self, tensor: Tensor, entry: Entry) -> Iterator[bytes]:
        if tensor.dtype == "string":
            width = np.dtype(entry.dtype).itemsize
            return (element.ljust(width, b"\0") for element in tensor.strings())
        return tensor.chunks() if tensor.dtype.removeprefix("q") == entry.dtype else self._cast(tensor, entry.dtype)

    def _cast(self, tensor: Tensor, dtype: str) -> Iterator[bytes]:
        for array in tensor.arrays():
            for start in range(0, len(array), _CAST_BLOCK):
                old = array[start : start + _CAST_BLOCK]
                with np.errstate(all="ignore"):
                    # Casts between two narrow types are not all defined, and float32 holds either exactly.
                    old = old.astype(np.float32) if is_float(dtype) and old.itemsize < 4 else old
                    new = old.astype(numpy_dtype(dtype))
                    if is_float(dtype):
                        self._count_losses(tensor.name, old, new.astype(old.dtype))
                yield new.tobytes()

    def _count_losses(
        self, name: str, old: np.typing.NDArray[np.floating], new: np.typing.NDArray[np.floating]
    ) -> None:
        if overflowed := np.count_nonzero(np.isinf(new)) - np.count_nonzero(np.isinf(old)):
            self.overflowed[name] += int(overflowed)
        if flushed := np.count_nonzero(new == 0) - np.count_nonzero(old == 0):
            self.flushed[name] += int(flushed)
