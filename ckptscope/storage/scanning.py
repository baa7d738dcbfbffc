"""Reads for a pass over much data, which looks at each range once and keeps none."""

from __future__ import annotations

import mmap
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ckptscope.errors import TruncatedError
from ckptscope.storage import local, paths
from ckptscope.storage.files import CHUNK_BYTES, File
from ckptscope.storage.views import View

# Small enough to be still in a core's own cache when it is looked at.
_LOCAL_STEP = 512 << 10
_spare_buffers: deque[memoryview] = deque()

Peek = Callable[[int, int], memoryview]


def step_for(file: File) -> int:
    """The most bytes that one call of `peeking`'s function may ask for."""
    return CHUNK_BYTES if paths.is_url(file.path) else _LOCAL_STEP


@contextmanager
def peeking(file: File) -> Iterator[Peek]:
    """A function of an offset and a length, whose answer is valid until its next call, within the block."""
    if isinstance(file, View) or paths.is_url(file.path):
        yield lambda offset, length: memoryview(file.read(offset, length))
        return
    try:
        buffer = _spare_buffers.pop()
    except IndexError:
        # A map starts on a page, and the kernel copies into it a third faster than into a bytearray.
        buffer = memoryview(mmap.mmap(-1, _LOCAL_STEP, access=mmap.ACCESS_COPY))

    def peek(offset: int, length: int) -> memoryview:
        stream.seek(file.base + offset)
        count = stream.readinto(target := buffer[:length])
        local.require_version(file.path, stream.fileno(), file.version)
        if count != length:
            raise TruncatedError(file.path, "became shorter while it was being read", file.base + offset)
        return target

    try:
        with open(file.path, "rb") as stream:
            yield peek
    except OSError as error:
        raise local.failure(file.path, error) from error
    finally:
        _spare_buffers.append(buffer)
