"""Streams the planned values into a file, then reads the file back to check it."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ckptscope.errors import DamagedError, OutputError
from ckptscope.formats.crc import crc32c, crc_of_chunks
from ckptscope.model.progress import Progress
from ckptscope.model.tensor import Tensor
from ckptscope.writers.casting import Caster
from ckptscope.writers.export.entry import Container, Entry


@dataclass
class Copier:
    entries: dict[Entry, Tensor]
    progress: Progress
    caster: Caster = field(default_factory=Caster)
    _checksums: dict[Entry, int] = field(default_factory=dict)
    _done: int = 0
    _total: int = 0

    def write(self, container: Container, path: str, framework: str) -> None:
        self._total = 2 * sum(entry.nbytes for entry in self.entries)
        container.write(path, list(self.entries), self._source, framework)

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
        if tensor.dtype.removeprefix("q") == entry.dtype:
            return tensor.chunks()
        return (array.tobytes() for array in self.caster.arrays(tensor, entry.dtype))
