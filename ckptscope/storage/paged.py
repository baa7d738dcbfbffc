"""A file seen as `bytes` or as a stream, fetched a page at a time."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import lru_cache
from typing import Any, overload

PAGE_BYTES = 64 << 10
_PAGES_KEPT = 64


class PagedBytes:
    """Indexes and slices like `bytes`, so that a parser can skip through a file far larger than memory."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size = read, size
        self._page = lru_cache(_PAGES_KEPT)(
            lambda number: read(number * PAGE_BYTES, min(PAGE_BYTES, size - number * PAGE_BYTES))
        )

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, where: int) -> int: ...
    @overload
    def __getitem__(self, where: slice) -> bytes: ...
    def __getitem__(self, where: int | slice) -> int | bytes:
        if isinstance(where, int):
            if not 0 <= where < self._size:
                raise IndexError(where)
            return self._page(where // PAGE_BYTES)[where % PAGE_BYTES]
        start, stop, _ = where.indices(self._size)
        if stop <= start:
            return b""
        if stop - start > PAGE_BYTES:
            return self._read(start, stop - start)
        number, within = divmod(start, PAGE_BYTES)
        data = self._page(number)[within : within + stop - start]
        return data if len(data) == stop - start else data + self._page(number + 1)[: stop - start - len(data)]


Buffer = bytes | PagedBytes


class PagedStream(io.RawIOBase):
    """A seekable file object, for libraries that want one."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._bytes, self._position = PagedBytes(read, size), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, len(self._bytes))[whence] + offset
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        data = self._bytes[self._position : None if size < 0 else self._position + size]
        self._position += len(data)
        return data

    def readinto(self, target: Any) -> int:
        data = self.read(len(target))
        memoryview(target).cast("B")[: len(data)] = data
        return len(data)
