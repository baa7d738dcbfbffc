"""What a folder listing says about one name."""

from __future__ import annotations

from typing import NamedTuple


class Entry(NamedTuple):
    size: int
    is_folder: bool
    modified: float | None = None
