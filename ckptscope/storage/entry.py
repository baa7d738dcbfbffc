"""What a folder listing says about one name."""

from __future__ import annotations

from typing import NamedTuple

from ckptscope.errors import ChangedError
from ckptscope.storage import paths

# What tells one content of a path from the next: the size, then an ETag or a time where there is one.
Version = tuple[int | None, str | int | float | None]


class FolderEntry(NamedTuple):
    size: int
    is_folder: bool
    modified: float | None = None
    is_link: bool = False  # a symbolic one; only listings say so
    inode: tuple[int, int] | None = None  # with its device, for a file that has other names
    version: Version | None = None


def changed(path: str) -> ChangedError:
    cause = "changed while it was being read; wait until the job that writes it is done, or work on a copy"
    return ChangedError(paths.redact(path), cause)


def removed(path: str) -> ChangedError:
    cause = "was removed while it was being read, as a training job does with its older checkpoints"
    return ChangedError(paths.redact(path), cause, code="removed-while-read")


def require_same(path: str, expected: Version | None, found: Version | None) -> None:
    """What one side does not state cannot differ."""
    if expected and found and any(a != b for a, b in zip(expected, found, strict=True) if None not in (a, b)):
        raise changed(path)
