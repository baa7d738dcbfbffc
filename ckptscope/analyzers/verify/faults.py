"""Damage, as the checks describe it to `verify` and to `salvage`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ckptscope.errors import CkptscopeError
from ckptscope.model.finding import Severity
from ckptscope.model.tensor import Piece
from ckptscope.storage.files import File
from ckptscope.storage.views import Patch

FRESH_COPY = "Get a fresh copy of the file."
_PARSE_ERRORS = ("cut-short", "malformed", "checksum-mismatch", "unsupported", "over-limit")
WHOLE_FILE = (0, 1 << 63)


class Hit(NamedTuple):
    """A tensor that suffered, and in which piece, if that is known."""

    name: str
    piece: Piece | None = None


class Guess(NamedTuple):
    """A repair that is derived from a checksum, which therefore cannot confirm it."""

    patch: Patch
    extent: tuple[int, int]  # the start and end of what that checksum covers
    chance: float  # that other damage would have led to a repair too


@dataclass(eq=False)
class Fault:
    """One cause of damage in one file."""

    code: str
    path: str
    cause: str  # follows the path in a sentence
    severity: Severity = "error"
    hits: list[Hit] = field(default_factory=list)
    extents: list[tuple[int, int]] = field(default_factory=list)  # any tensor in these ranges is a hit
    mended: File | None = None  # the file as it should be, or nearer to that
    guesses: list[Guess] = field(default_factory=list)
    like: str | None = None  # a sibling whose index describes the data
    advice: str = FRESH_COPY  # for when salvage cannot help
    is_parse_error: bool = False  # then `cause` is a parser's own sentence

    @classmethod
    def from_error(cls, error: CkptscopeError) -> Fault:
        where = "" if error.offset is None else f" (at byte {error.offset:,})"
        return cls(error.code, error.file, error.cause + where, is_parse_error=error.code in _PARSE_ERRORS)


def overlaps(piece: Piece, extent: tuple[int, int]) -> bool:
    start = piece.file.base + piece.offset
    return start < extent[1] and extent[0] < start + piece.length


def odds(chance: float) -> str:
    """`1 in 4,096`, or a percentage where that is shorter."""
    return f"{chance:.0%}" if chance >= 0.1 else f"1 in {float(f'{1 / chance:.2g}'):,.0f}"
