"""Buckets, and any other file system that fsspec knows. `local` has the same three functions."""

from __future__ import annotations

import errno
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

import fsspec
from fsspec.asyn import sync

from ckptscope.errors import AccessError, ChangedError
from ckptscope.storage import failures, paths
from ckptscope.storage.entry import FolderEntry, Version, require_same
from ckptscope.storage.ranges import RecentRanges

_BUCKET_SCHEMES = ("s3://", "s3a://", "gs://", "gcs://")
_TIME_KEYS = ("LastModified", "mtime", "last_modified")
_FOLDER = FolderEntry(0, is_folder=True)
_SECONDS_BEFORE_NEW_LOGIN = 5

# Without any handler, Python prints the traceback that gcsfs logs for each failed request.
logging.getLogger("gcsfs").addHandler(logging.NullHandler())


@dataclass
class _Connection:
    """One for all threads."""

    system: Any
    process: int = field(default_factory=os.getpid)
    made: float = field(default_factory=time.monotonic)
    has_failed: bool = False

    @property
    def is_spent(self) -> bool:
        """Someone in a notebook may have corrected the login since. Many refusals in a row share one connection."""
        is_old = time.monotonic() - self.made > _SECONDS_BEFORE_NEW_LOGIN
        return self.process != os.getpid() or (self.has_failed and is_old)


_connections: dict[str, _Connection] = {}


def _open(url: str) -> tuple[Any, str]:
    scheme, inner, _ = paths.split_url(url)
    if scheme not in _BUCKET_SCHEMES:
        return fsspec.core.url_to_fs(url)  # type: ignore[no-any-return]
    if "@" in paths.redact(url)[len(scheme) :].partition("/")[0]:
        raise failures.failure(url, f"{scheme} takes its login from the environment, not from the URL", "bad-url")
    if not inner.strip("/"):
        raise failures.failure(url, "names no bucket", "bad-url")
    connection = _connections.get(scheme)
    if connection is None or connection.is_spent:
        # Kept listings would go stale, and would grow with the bucket.
        system = fsspec.filesystem(scheme.removesuffix("://"), use_listings_cache=False, skip_instance_cache=True)
        connection = _connections[scheme] = _Connection(system)
    return connection.system, url.removeprefix(scheme).rstrip("/")


@contextmanager
def _asking(url: str) -> Iterator[tuple[Any, str]]:
    try:
        with failures.explained(url):
            yield _open(url)
    except AccessError as error:
        if not isinstance(error, ChangedError) and (connection := _connections.get(paths.split_url(url)[0])):
            connection.has_failed = True
        raise


def _entry(info: dict[str, Any]) -> FolderEntry:
    if info["type"] == "directory":
        return _FOLDER
    stated = next((info[key] for key in _TIME_KEYS if info.get(key)), None)
    seconds = stated.timestamp() if isinstance(stated, datetime) else stated if isinstance(stated, float) else None
    size = int(info.get("size") or 0)
    return FolderEntry(size, False, seconds, version=(size, info.get("ETag") or info.get("generation") or seconds))


def stat(path: str) -> FolderEntry | None:
    _recent.forget()
    try:
        with _asking(path) as (system, inner):
            entry = _entry(system.info(inner))
    except AccessError as error:
        if isinstance(error, ChangedError):
            return None
        # A policy for one prefix allows listing `team/`, but no question about `team`.
        with suppress(AccessError):
            if error.code == failures.DENIED and listing(path):
                return _FOLDER
        raise
    # Some tools mark a folder with an empty object of its name.
    return _FOLDER if not entry.size and not entry.is_folder and listing(path) else entry


def listing(folder: str) -> dict[str, FolderEntry]:
    _recent.forget()
    with _asking(folder) as (system, inner):
        try:
            found = system.ls(inner, detail=True)
        except (FileNotFoundError, NotADirectoryError):
            return {}
    entries: dict[str, FolderEntry] = {}
    for info in found:
        home, _, name = info["name"].strip("/").rpartition("/")
        # A folder's own marker comes back too. Where an object and a folder share a name, the folder holds more.
        if home == inner.strip("/") and name not in ("", ".", "..") and entries.get(name) is not _FOLDER:
            entries[name] = _entry(info)
    return dict(sorted(entries.items()))


def _fetch_from_s3(path: str, offset: int, length: int, version: Version) -> bytes:
    """`cat_file` drops the ETag that comes with the bytes, and asking for it would double the requests."""
    with _asking(path) as (system, inner):
        bucket, key, _ = system.split_path(inner)
        options = {"Range": f"bytes={offset}-{offset + length - 1}", **system.req_kw}
        try:
            answer = system.call_s3("get_object", Bucket=bucket, Key=key, **options)
        except OSError as error:
            if error.errno == errno.EINVAL:  # the range lies past the end
                require_same(path, version, _entry(system.info(inner)).version)
            raise
        try:
            require_same(path, version, (None, answer.get("ETag")))
            return bytes(sync(system.loop, answer["Body"].read))
        finally:
            system.loop.call_soon_threadsafe(answer["Body"].close)


def _fetch(path: str, offset: int, length: int, version: Version | None) -> bytes:
    if version and isinstance(version[1], str) and path.startswith(("s3://", "s3a://")):
        return failures.retried(path, partial(_fetch_from_s3, path, offset, length, version), (failures.DROPPED,))
    with _asking(path) as (system, inner):
        data = bytes(system.cat_file(inner, start=offset, end=offset + length))
        if version:
            require_same(path, version, _entry(system.info(inner)).version)
        return data


_recent = RecentRanges(_fetch)
read = _recent.read


def forget() -> None:
    _recent.forget()
    _connections.clear()
