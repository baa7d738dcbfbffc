"""What to do about a finding: a command, Python code, or a plain `str` that holds a sentence.

All three are strings that read as they are printed, so a program may treat any fix as text.
"""

from __future__ import annotations

import re
import shlex
import sys
from typing import Any, Literal

FixKind = Literal["command", "code", "sentence"]
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PROGRAMS = ("ckptscope ", "git ", "pip ", "rm ", "mv ")


def quote(word: str) -> str:
    """One shell word. Control characters are spelled as escapes, so that the command is safe to show and to paste."""
    if sys.platform == "win32":
        return _quote_for_windows(word)
    if not _UNPRINTABLE.search(word):
        return shlex.quote(word)
    encoded = word.encode("utf-8", "surrogateescape")
    return "$'" + "".join(chr(b) if 0x20 <= b < 0x7F and b not in b"'\\" else f"\\x{b:02x}" for b in encoded) + "'"


def _quote_for_windows(word: str) -> str:
    """Double quotes serve cmd and PowerShell alike. What only PowerShell would run is escaped its way."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    word = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], word)
    word = re.sub(r'(\\+)(?="|$)', r"\1\1", word)  # a program takes \" for a quote
    return '"' + re.sub(r"[`$“”„]", r"`\g<0>", word).replace('"', '""') + '"'


class ShellCommand(str):
    """One shell command that runs as printed. `words` are the program and its arguments, unquoted."""

    words: tuple[str, ...]

    def __new__(cls, *words: str) -> ShellCommand:
        command = super().__new__(cls, " ".join(map(quote, words)))
        command.words = words
        return command

    def __reduce__(self) -> tuple[Any, ...]:
        return ShellCommand, self.words


class PythonCode(str):
    """Lines of Python that run as printed. Put text from a file into them with `!r`, never bare."""

    def __new__(cls, *lines: str) -> PythonCode:
        return super().__new__(cls, "\n".join(lines))


GIT_LFS_PULL = ShellCommand("git", "lfs", "pull")


def kind_of(fix: str | None) -> FixKind | None:
    if isinstance(fix, PythonCode):
        return "code"
    return "command" if isinstance(fix, ShellCommand) else "sentence" if fix else None


def stored_fix(text: str | None, kind: object) -> str | None:
    """A fix from JSON. Reports and journals without `fix_kind` tell a command only by its program."""
    if text and kind == "code":
        return PythonCode(text)
    if text and (kind == "command" or (not kind and text.startswith(_PROGRAMS))):
        try:
            command = ShellCommand(*shlex.split(text))
        except ValueError:
            return text
        return command if command == text else text
    return text
