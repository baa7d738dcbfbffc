"""URLs, through fsspec. `local` has the same three functions."""

from __future__ import annotations

import posixpath
from typing import Any

import fsspec

from ckptscope.storage.entry import Entry


def _entry(info: dict[str, Any]) -> Entry:
    return Entry(info.get("size") or 0, info["type"] == "directory")


def stat(path: str) -> Entry | None:
    system, inner = fsspec.core.url_to_fs(path)
    try:
        return _entry(system.info(inner))
    except FileNotFoundError:
        return None


def listing(folder: str) -> dict[str, Entry]:
    system, inner = fsspec.core.url_to_fs(folder)
    try:
        found = system.ls(inner, detail=True)
    except FileNotFoundError:
        return {}
    return dict(sorted((posixpath.basename(info["name"].rstrip("/")), _entry(info)) for info in found))


def read(path: str, offset: int, length: int) -> bytes:
    system, inner = fsspec.core.url_to_fs(path)
    return bytes(system.cat_file(inner, offset, offset + length))
