"""A list of keys to rename, which `audit --write-map` writes, a person may edit, and `rewrite --rename-map` reads.

    version 1
    # a comment
    tower/dense/kernel -> dense/kernel
    "a name with spaces" -> other

Names are whole keys, never patterns. One with spaces, quotes or control characters is a JSON string.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping

from ckptscope.errors import DamagedError, UnsupportedError
from ckptscope.formats.text_file import read_text

VERSION = 1
_VERSION_LINE = re.compile(r"version\s*[:=]?\s*(\d{1,9})(?:\s+#.*)?", re.IGNORECASE)
_ARROW = re.compile(r"->|→")
_WORD = re.compile(r'\s*("(?:[^"\\]|\\.)*"|->|→|#.*|(?:(?!->)[^\s"→])+)')
_NEEDS_QUOTES = re.compile(r'[\s"→]|->|^#|^$')


def read_rename_map(path: str) -> dict[str, str]:
    """Old key to new key, in the file's order. No key occurs twice on either side."""
    return parse_rename_map(read_text(path, "a rename map"), path)


def parse_rename_map(text: str, path: str) -> dict[str, str]:
    renames: dict[str, str] = {}
    sources: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        if not line or line.startswith("#"):
            continue
        if version := _VERSION_LINE.fullmatch(line):
            if int(version[1]) != VERSION:
                cause = f"is a rename map of version {version[1]}, and this ckptscope reads version {VERSION}"
                raise UnsupportedError(path, cause)
            continue
        if (pair := _pair(line)) is None:
            hint = "put a name with spaces in double quotes" if _ARROW.search(line) else "start a comment with #"
            raise DamagedError(path, f"line {number} is not of the form OLD -> NEW ({hint}): {line[:120]}")
        old, new = pair
        if renames.setdefault(old, new) != new:
            raise DamagedError(path, f"line {number} renames {old} a second time")
        if sources.setdefault(new, old) != old:
            raise DamagedError(path, f"line {number} gives the name {new} to both {sources[new]} and {old}")
    if not renames:
        raise DamagedError(path, "holds no line of the form OLD -> NEW")
    return renames


def _pair(line: str) -> tuple[str, str] | None:
    words: list[str] = []
    at = 0
    while len(words) < 4 and (word := _WORD.match(line, at)):
        words.append(word[1])
        at = word.end()
    if words and words[-1].startswith("#"):
        words.pop()
    if at < len(line) or [bool(_ARROW.fullmatch(word)) for word in words] != [False, True, False]:
        return None
    try:
        old, new = (json.loads(word) if word.startswith('"') else word for word in words[::2])
        (old + new).encode("utf-8", "surrogateescape")
    except ValueError:
        return None
    return (old, new) if old and new else None


def encode_rename_map(renames: Mapping[str, str], comments: Iterable[str] = ()) -> bytes:
    lines = [
        "# A ckptscope rename map. Each line is: key in the checkpoint -> key that the model asks for",
        f"version {VERSION}",
        *(f"# {comment if comment.isprintable() else json.dumps(comment)}" for comment in comments),
        *(f"{_spelled(old)} -> {_spelled(new)}" for old, new in renames.items()),
    ]
    return "".join(line + "\n" for line in lines).encode()


def _spelled(name: str) -> str:
    if not name.isprintable():
        return json.dumps(name)
    return json.dumps(name, ensure_ascii=False) if _NEEDS_QUOTES.search(name) else name
