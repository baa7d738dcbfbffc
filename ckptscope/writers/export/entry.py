"""One tensor on its way into an output file, and what each output format provides."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol


class Entry(NamedTuple):
    key: str
    dtype: str  # TensorFlow's name, or for strings numpy's `S` and a width
    shape: tuple[int, ...]
    nbytes: int


# Gives an entry's little-endian C-order bytes.
Source = Callable[[Entry], Iterable[bytes]]


class Container(Protocol):
    """A module that writes one format and reads it back."""

    DTYPES: frozenset[str]
    MAX_RANK: int

    def is_usable(self, key: str) -> bool: ...
    def write(self, path: str, entries: Sequence[Entry], source: Source, framework: str = "tf") -> None: ...
    def read(self, path: str) -> Iterator[tuple[Entry, Iterable[bytes]]]: ...
