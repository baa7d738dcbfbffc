"""A file as it should be, laid over the file as it is. Readers take a view like any other file; nothing is copied."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ckptscope.storage.files import File

Fetch = Callable[[int, int], bytes]


class View(File):
    """A file whose bytes come from a function of an offset and a length."""

    _fetch: Fetch
    origin: str | None = None  # the path of the file that it shows under another name

    def read(self, offset: int, length: int) -> bytes:
        self._require(offset, length)
        return self._fetch(self.base + offset, length) if length else b""

    def window(self, offset: int, length: int) -> File:
        self._require(offset, length)
        return view(self.path, length, self._fetch, self.base + offset)


class Patch(NamedTuple):
    offset: int
    data: bytes


def view(path: str, size: int, fetch: Fetch, base: int = 0) -> File:
    file = View(path, size, base)
    file._fetch = fetch
    return file


def in_memory(path: str, data: bytes) -> File:
    return view(path, len(data), lambda offset, length: data[offset : offset + length])


def renamed(file: File, path: str) -> File:
    shown = View(path, file.size)
    shown._fetch, shown.origin = file.read, file.path
    return shown


def joined(path: str, parts: Iterable[File]) -> File:
    """Several files, one after another."""
    files = list(parts)

    def fetch(offset: int, length: int) -> bytes:
        found = []
        for file in files:
            start, end = max(offset, 0), min(offset + length, file.size)
            if start < end:
                found.append(file.read(start, end - start))
            offset -= file.size
        return b"".join(found)

    return view(path, sum(file.size for file in files), fetch)


def zeros(size: int) -> File:
    return view("", size, lambda _, length: bytes(length))


def patched(file: File, patches: Iterable[Patch]) -> File:
    """`file` with some bytes replaced. A patch may reach past its end."""
    changes = list(patches)
    size = max([file.size, *(offset + len(data) for offset, data in changes)])
    padded = joined(file.path, [file, zeros(size - file.size)])

    def fetch(offset: int, length: int) -> bytes:
        result = bytearray(padded.read(offset, length))
        for at, data in changes:
            start, end = max(at, offset), min(at + len(data), offset + length)
            if start < end:
                result[start - offset : end - offset] = data[start - at : end - at]
        return bytes(result)

    return view(file.path, size, fetch)
