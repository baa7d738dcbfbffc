"""Reads for a pass over much data, which looks at each range once and keeps none."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ckptscope.errors import AccessError, TruncatedError
from ckptscope.storage import paths
from ckptscope.storage.files import CHUNK_BYTES, File
from ckptscope.storage.views import View

# What was just read from a local file should still be in the core's own cache when it is looked at.
_LOCAL_STEP = 512 << 10

Peek = Callable[[int, int], memoryview]


def step_for(file: File) -> int:
    """The most bytes that one call of `peeking`'s function may ask for."""
    return CHUNK_BYTES if paths.is_url(file.path) else _LOCAL_STEP


@contextmanager
def peeking(file: File) -> Iterator[Peek]:
    """A function of an offset and a length, whose answer is valid until its next call. For one thread."""
    if isinstance(file, View) or paths.is_url(file.path):
        yield lambda offset, length: memoryview(file.read(offset, length))
        return
    buffer = memoryview(bytearray(_LOCAL_STEP))

    def peek(offset: int, length: int) -> memoryview:
        stream.seek(file.base + offset)
        if stream.readinto(target := buffer[:length]) != length:
            raise TruncatedError(file.path, "became shorter while it was being read", file.base + offset)
        return target

    try:
        with open(file.path, "rb") as stream:
            yield peek
    except OSError as error:
        raise AccessError(file.path, (error.strerror or str(error)).lower()) from error
