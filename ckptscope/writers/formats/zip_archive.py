"""A zip without compression, as Keras and numpy write theirs."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable
from pathlib import Path


def write_members(path: Path, members: Iterable[tuple[str, int, Iterable[bytes]]]) -> None:
    """Each member is a name, its rough size and its bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, size, chunks in members:
            with archive.open(name, "w", force_zip64=size > zipfile.ZIP64_LIMIT // 2) as stream:
                stream.writelines(chunks)
