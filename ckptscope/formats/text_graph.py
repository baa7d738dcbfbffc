"""Protobuf text with long strings in it, in memory that follows the file's size.

A regular expression keeps about 120 bytes for each character of a string with escapes in it, and so does protobuf's
tokenizer. Here a string is matched in bounded pieces, and handed on as adjacent strings, which the format joins.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator

_LONG_LINE_BYTES = 8 << 10
_STRING_OR_COMMENT = re.compile(rb"""["'#]""")
# Each piece ends before an escape or the closing quote.
_PIECES = {quote: re.compile(rb"(?:\\.[^%c\\\n]*|[^%c\\\n]+){0,2048}" % (quote, quote)) for quote in b"\"'"}


def _piece_ends(text: bytes, opening: int) -> Iterator[int]:
    piece, position = _PIECES[text[opening]], opening + 1
    while (match := piece.match(text, position)) and match.end() > position:
        yield (position := match.end())


def string_end(text: bytes, opening: int) -> int:
    """The position after the string whose quote is at `opening`."""
    return max(_piece_ends(text, opening), default=opening + 1) + 1


class Lines:
    """The lines for `text_format.MergeLines`."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self.added = 0  # line breaks so far that the file does not have

    def __iter__(self) -> Iterator[str]:
        text = self._text
        start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
        while start < len(text):
            end = text.find(b"\n", start) + 1 or len(text)
            if end - start < _LONG_LINE_BYTES:
                yield self._decoded(start, end).rstrip("\n")
            else:
                yield from self._broken(start, end)
            start = end

    def _decoded(self, start: int, end: int) -> str:
        try:
            return self._text[start:end].decode()
        except UnicodeDecodeError as error:
            error.start += start
            raise

    def _broken(self, start: int, end: int) -> Iterator[str]:
        text, position, reopening = self._text, start, ""
        while (found := _STRING_OR_COMMENT.search(text, position, end)) and found[0] != b"#":
            quote, position = found[0].decode(), found.end()
            for position in _piece_ends(text, found.start()):
                if position - start >= _LONG_LINE_BYTES and text.startswith(b"\\", position):
                    yield reopening + self._decoded(start, position) + quote
                    start, reopening = position, quote
                    self.added += 1
            position += 1
        yield reopening + self._decoded(start, end).rstrip("\n")
