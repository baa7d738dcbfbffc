"""An error as a caller may give it."""

from __future__ import annotations

import os

from ckptscope.formats.text_file import read_text

ErrorInput = str | os.PathLike[str] | BaseException | None


def error_text(error: ErrorInput) -> str | None:
    if isinstance(error, BaseException):
        import traceback

        return "".join(traceback.format_exception(error))
    return read_text(os.fspath(error), "an error message", "replace") if isinstance(error, os.PathLike) else error
