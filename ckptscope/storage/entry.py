"""What a folder listing says about one name."""

from __future__ import annotations

from typing import NamedTuple


class Entry(NamedTuple):
    size: int
    is_folder: bool
    modified: float | None = None
    is_link: bool = False  # a symbolic one; only listings say so
    inode: tuple[int, int] | None = None  # with its device, for a file that has other names
