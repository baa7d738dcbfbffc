"""Text that a person saved, in whichever way their editor or shell chose."""

from __future__ import annotations

import codecs
import sys

from ckptscope.errors import DamagedError, LimitError, PathError
from ckptscope.formats.limits import MAX_SIDE_FILE_BYTES
from ckptscope.storage import paths
from ckptscope.storage.files import find_file

# Notepad's "Unicode" and Windows PowerShell's `>` write UTF-16. The UTF-32 mark starts like the UTF-16 one.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(data: bytes) -> str:
    return next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8-sig")


def read_text(path: str, what: str, errors: str = "strict") -> str:
    """`what` names the kind of file in messages, as "a rename map". The path `-` is standard input."""
    if path == paths.STANDARD_STREAM:
        data = sys.stdin.buffer.read(MAX_SIDE_FILE_BYTES + 1)
    elif file := find_file(paths.from_user(path)):
        data = file.head(MAX_SIDE_FILE_BYTES + 1)
    else:
        raise PathError(path, f"no such file; {what} is expected")
    if len(data) > MAX_SIDE_FILE_BYTES:
        raise LimitError(path, f"{what} is past the limit of {MAX_SIDE_FILE_BYTES:,} bytes")
    problem = DamagedError(path, f"{what} must be UTF-8 text; save it again as UTF-8")
    try:
        text = data.decode(encoding_of(data), errors)
    except UnicodeDecodeError as error:
        raise problem from error
    if "\0" in text and errors == "strict":
        raise problem
    return text
