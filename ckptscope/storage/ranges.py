"""The ranges fetched last, so that a parser's small reads do not each wait for the server."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Callable

from ckptscope.storage import paths
from ckptscope.storage.entry import Version

BLOCK_BYTES = 1 << 20
# Listing a file touches each block a few times at most, and then fetches no byte that it did not ask for.
_READS_BEFORE_WHOLE_BLOCK = 8
_RANGES_KEPT = 24
_BLOCKS_COUNTED = 4096


class RecentRanges:
    def __init__(self, fetch: Callable[[str, int, int, Version | None], bytes]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._ranges: deque[tuple[tuple[str, Version | None], int, bytes]] = deque(maxlen=_RANGES_KEPT)
        self._misses: Counter[tuple[str, int]] = Counter()

    def forget(self) -> None:
        with self._lock:
            self._ranges.clear()
            self._misses.clear()

    def read(self, path: str, offset: int, length: int, version: Version | None = None) -> bytes:
        if length > BLOCK_BYTES:
            return self._fetch(path, offset, length, version)
        block = offset // BLOCK_BYTES
        with self._lock:
            for known, start, data in self._ranges:
                if known == (path, version) and start <= offset and offset + length <= start + len(data):
                    return data[offset - start : offset - start + length]
            if len(self._misses) > _BLOCKS_COUNTED:
                self._misses.clear()
            self._misses[path, block] += 1
            is_busy = self._misses[path, block] % (_READS_BEFORE_WHOLE_BLOCK + 1) == 0
        # An index is always read whole, but from its end backwards.
        is_busy = is_busy or paths.basename(path).endswith(".index")
        start = block * BLOCK_BYTES if is_busy else offset
        end = max(offset + length, start + BLOCK_BYTES if is_busy else 0)
        data = self._fetch(path, start, end - start, version)
        with self._lock:
            self._ranges.appendleft(((path, version), start, data))
        return data[offset - start : offset - start + length]
