"""`--error`, which takes a text, a file or standard input."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

from ckptscope.formats.limits import MAX_SIDE_FILE_BYTES
from ckptscope.formats.text_file import encoding_of

error_option = click.option(
    "--error", metavar="TEXT", help="The error that the program printed: its text, a file, or - for standard input."
)


def piped_text() -> str:
    """All of it is read, so that the program that writes it ends as usual. Of a long log, the end is kept."""
    start = kept = sys.stdin.buffer.read(MAX_SIDE_FILE_BYTES)
    while more := sys.stdin.buffer.read(MAX_SIDE_FILE_BYTES):
        kept = start[:4] + kept[-MAX_SIDE_FILE_BYTES:] + more
    return kept.decode(encoding_of(start), "replace")


def given_error(given: str | None) -> str | Path | None:
    if given == "-":
        return piped_text()
    # No error message is a single word, so that is a file's name, if a mistyped one.
    is_file = given is not None and (os.path.isfile(given) or len(given.split()) == 1)
    return Path(given) if given and is_file else given
