"""Random access to bytes that only come in order, through a nameless temporary file."""

from __future__ import annotations

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import IO

from ckptscope.errors import CkptscopeError


class Spool:
    """Takes from `chunks` only as far as somebody reads. If they fail, what came before stays readable."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._lock = threading.Lock()
        self._error: CkptscopeError | OSError | None = None
        self.size = 0  # so far

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def read(self, offset: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(0, os.SEEK_END)
            while self.size < offset + length and self._take():
                pass
            if self._error and self.size < offset + length:
                raise self._error
            self._file.seek(min(offset, self.size))
            return self._file.read(max(0, min(length, self.size - offset)))

    def _take(self) -> bool:
        try:
            chunk = b"" if self._error else next(self._chunks, b"")
            self.size += self._file.write(chunk)
        except (CkptscopeError, OSError) as error:
            self._error = error
            return False
        return bool(chunk)
