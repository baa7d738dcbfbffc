"""The exceptions. Each carries a file, an offset where one is known, and a cause."""

from __future__ import annotations

from typing import Any


class CkptscopeError(Exception):
    """The job could not be done. `code` is the finding code that the same cause gets in a survey."""

    code = "failed"

    def __init__(self, file: str, cause: str, offset: int | None = None, code: str | None = None) -> None:
        super().__init__(file, cause)
        self.file, self.cause, self.offset = file, cause, offset
        if code:
            self.code = code

    def __str__(self) -> str:
        where = "" if self.offset is None else f" (at byte {self.offset:,})"
        return f"{self.file}: {self.cause}{where}" if self.file else self.cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.file, self.cause, self.offset, self.code)


class PathError(CkptscopeError):
    """The path leads to no artifact, or to several."""

    code = "not-found"


class AccessError(CkptscopeError):
    """The disk or the server did not hand the bytes over."""

    code = "unreachable"


class ChangedError(AccessError):
    """Something else replaced or removed a file after it was found. That says nothing about its health."""

    code = "changed-while-read"


class UnsupportedError(CkptscopeError):
    """The file is of a kind that this job does not apply to."""

    code = "unsupported"


class DamagedError(CkptscopeError):
    """The bytes are not what the format requires."""

    code = "malformed"


class TruncatedError(DamagedError):
    """The file ends too early."""

    code = "cut-short"


class ChecksumError(DamagedError):
    """The bytes differ from their stored checksum."""

    code = "checksum-mismatch"


class LimitError(CkptscopeError):
    """The input is past one of the stated limits."""

    code = "over-limit"


class UsageError(CkptscopeError):
    """An argument makes no sense, or names nothing in the artifact."""

    code = "bad-argument"


class OutputError(CkptscopeError):
    """The output cannot be written, or would destroy something."""

    code = "bad-output"


class RestoreError(CkptscopeError, AssertionError):
    """A live model does not hold the checkpoint's values."""

    code = "not-restored"
