"""A binary file that was taken for text, so that each LF in it became CRLF."""

from __future__ import annotations

import itertools
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache

from ckptscope.errors import CkptscopeError
from ckptscope.storage.files import File
from ckptscope.storage.views import in_memory, view

CAUSE = "had its line endings converted, as by a text-mode transfer or Git's autocrlf"
# So many pairs and no bare LF do not occur in binary data by chance.
TELLING_PAIRS = 3
MAX_SEARCHED_BYTES = 256 << 20  # summed over the guesses at which pairs a converter spared
MAX_GUESSES = 20_000
_PAGE_BYTES = 1 << 20


def undone(file: File) -> File | None:
    """`file` with each CRLF as LF again. None if it has no LF or a bare one, and so was not converted.

    That is the original, unless the converter spared pairs that were CRLF already.
    """
    stored, original = [0], [0]  # where each page starts, in both forms
    while stored[-1] < file.size:
        page = file.read(stored[-1], min(_PAGE_BYTES + 1, file.size - stored[-1]))
        if len(page) > _PAGE_BYTES and page.endswith(b"\r"):
            page = page[:-1]  # its LF may follow
        if (pairs := page.count(b"\r\n")) != page.count(b"\n"):
            return None
        stored.append(stored[-1] + len(page))
        original.append(original[-1] + len(page) - pairs)

    @lru_cache(4)
    def converted(number: int) -> bytes:
        return file.read(stored[number], stored[number + 1] - stored[number]).replace(b"\r\n", b"\n")

    def fetch(offset: int, length: int) -> bytes:
        numbers = range(bisect_right(original, offset) - 1, bisect_right(original, offset + length - 1))
        return b"".join(converted(n)[max(0, offset - original[n]) : offset + length - original[n]] for n in numbers)

    return view(file.path, original[-1], fetch) if original[-1] < file.size else None


def with_spared_pairs(data: bytes, pairs: int) -> Iterator[bytes]:
    """`data` with a CR before `pairs` of its LFs, in each possible way, up to the limits."""
    feeds = [match.start() for match in re.finditer(b"\n", data)] if pairs else []
    most = max(1, min(MAX_GUESSES, MAX_SEARCHED_BYTES // (len(data) + 1)))
    for chosen in itertools.islice(itertools.combinations(feeds, pairs), most):
        yield b"\r".join(data[start:end] for start, end in itertools.pairwise((0, *chosen, len(data))))


def restore(file: File, is_sound: Callable[[File], bool], *, search: bool) -> File | None:
    """The nearest to the original that can be had, if `file` was converted. `is_sound` may raise for no.

    With `search`, one spared pair is looked for, which takes an `is_sound` that checks every byte.
    """

    def passes(candidate: File) -> bool:
        try:
            return is_sound(candidate)
        except CkptscopeError:
            return False

    plain = undone(file)
    if plain is None or passes(plain):
        return plain
    if search and plain.size <= _PAGE_BYTES:
        guesses = (in_memory(file.path, data) for data in with_spared_pairs(plain.read(0, plain.size), 1))
        if found := next(filter(passes, guesses), None):
            return found
    return plain if file.size - plain.size >= TELLING_PAIRS else None


def looks_converted(head: bytes) -> bool:
    """Whether the start of a file is binary, and yet has CRLF for every LF."""
    return head.count(b"\n") == head.count(b"\r\n") >= TELLING_PAIRS and bool(re.search(rb"[\0-\x08]", head))
