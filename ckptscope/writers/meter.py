"""Bytes from the input's files to the output's, counted for the progress bar."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from ckptscope.model.progress import Progress


class Meter:
    def __init__(self, progress: Progress, total: int) -> None:
        self._progress, self._total, self._done = progress, total, 0

    def advance(self, count: int) -> None:
        self._done += count
        self._progress(self._done, max(self._total, self._done))

    def counting(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            yield chunk
            self.advance(len(chunk))

    def write(self, path: Path, chunks: Iterable[bytes]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as stream:
            stream.writelines(self.counting(chunks))
