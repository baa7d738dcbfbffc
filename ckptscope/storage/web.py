"""Files on a web server, which lists nothing and need not serve ranges. `local` has the same three functions."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

import fsspec
from fsspec.asyn import sync

from ckptscope.errors import LimitError
from ckptscope.storage import failures, paths
from ckptscope.storage.entry import FolderEntry, Version, removed, require_same
from ckptscope.storage.ranges import BLOCK_BYTES, RecentRanges
from ckptscope.storage.spool import Spool

MAX_DOWNLOAD_BYTES = 64 << 30  # of one file, from a server that serves no ranges
CONNECT_SECONDS, SILENCE_SECONDS = 15, 60
_DOWNLOADS_KEPT = 8
_CONTENT_RANGE = re.compile(r"bytes (?:(\d+)-\d+|\*)/(\d+)?")
_GONE = (404, 410)

_downloads: dict[str, tuple[Version, Spool]] = {}


@lru_cache
def _system(process: int) -> Any:
    """It brings the session, the event loop and the headers that the user configured."""
    # A redirect often leads to a signed link, whose spelling must stay.
    client = {"trust_env": True, "requote_redirect_url": False}
    client |= {**fsspec.config.conf.get("http", {}).get("client_kwargs", {})}
    return fsspec.filesystem("http", client_kwargs=client)


@contextmanager
def _request(method: str, url: str, byte_range: str | None = None) -> Iterator[Any]:
    """fsspec's own calls take any failure for a missing file, and a whole file for the range that was asked for."""
    system = _system(os.getpid())
    import aiohttp
    import yarl

    async def send() -> Any:
        headers = {**system.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS)
        options = {
            "timeout": timeout,
            **system.kwargs,
            "headers": headers | ({"Range": byte_range} if byte_range else {}),
        }
        # A signature covers the URL exactly as it was spelled.
        address = yarl.URL(quote(url, safe="%/:=&?~#+!$,;'@()*[]", errors="surrogateescape"), encoded=True)
        return await (await system.set_session()).request(method, address, **options)

    response = sync(system.loop, send)
    try:
        _require_not_busy(url, response)
        yield response
    finally:
        system.loop.call_soon_threadsafe(response.release)


def _body(response: Any) -> Iterator[bytes]:
    return iter(partial(sync, _system(os.getpid()).loop, response.content.read, BLOCK_BYTES), b"")


def _slice(response: Any, start: int, length: int) -> bytes:
    data = bytearray()
    for chunk in _body(response):
        data += chunk
        if len(data) > start + length:
            break
    return bytes(data[start : start + length])


def _require_success(url: str, response: Any) -> None:
    if response.status in _GONE:
        raise removed(url)
    if response.status not in (200, 206):
        raise failures.of_status(url, response.status)


def _is_as_stored(response: Any) -> bool:
    return str(response.headers.get("Content-Encoding", "identity")) == "identity"


def _require_not_busy(url: str, response: Any) -> None:
    if response.status not in (429, 503) or not (stated := response.headers.get("Retry-After", "").strip()):
        return
    date = parsedate_tz(stated)
    seconds = mktime_tz(date) - time.time() if date else float(stated) if stated.isdecimal() else 0
    cause = f"the server is busy (HTTP {response.status}), and asks to try again in {max(seconds, 0):,.0f} s"
    error = failures.BusyError(paths.redact(url), cause, code=failures.SERVER_ERROR)
    error.seconds = seconds
    raise error


def _version(response: Any) -> Version:
    """A server that makes up its answers dates each with the present time, which tells nothing."""
    headers = response.headers
    if not _is_as_stored(response):
        return None, None
    stated = _CONTENT_RANGE.match(headers.get("Content-Range", ""))
    size = int(stated[2]) if stated and stated[2] else response.content_length if response.status == 200 else None
    modified, now = (parsedate_tz(headers.get(name, "")) for name in ("Last-Modified", "Date"))
    seconds = mktime_tz(modified) if modified and now and mktime_tz(now) - mktime_tz(modified) > 1 else None
    return size, headers.get("ETag", "").removeprefix("W/") or seconds


def _download(url: str, version: Version | None = None) -> Spool:
    with _request("GET", url) as response:
        _require_success(url, response)
        require_same(url, version, _version(response))
        return _keep(url, response)


def _keep(url: str, response: Any) -> Spool:
    spool = Spool(_body(response))
    if (response.content_length or 0) > MAX_DOWNLOAD_BYTES or spool.read(MAX_DOWNLOAD_BYTES, 1):
        cause = f"the server serves no ranges, and the file is past the limit of {MAX_DOWNLOAD_BYTES:,} bytes"
        raise LimitError(paths.redact(url), cause)
    for old in list(_downloads)[: 1 - _DOWNLOADS_KEPT]:
        _downloads.pop(old, None)
    _downloads[url] = _version(response), spool
    return spool


def _measure(url: str) -> FolderEntry | None:
    # A signed link allows GET alone, and some servers answer any HEAD with "not found" or with a length of 0.
    with _request("HEAD", url) as response:
        size, mark = _version(response)
    if response.status != 200 or not size:
        with _request("GET", url, "bytes=0-0") as response:
            if response.status in _GONE:
                return None
            if response.status == 416:
                return FolderEntry(0, False)
            _require_success(url, response)
            size, mark = _version(response)
    if size is None:
        size = _download(url).size
    is_page = size and response.content_type == "text/html" and b"<" in _fetch_once(url, 0, min(size, 512)).lstrip()[:4]
    return FolderEntry(size, is_folder=bool(is_page), version=(size, mark))


def stat(path: str) -> FolderEntry | None:
    """A page counts as a folder, since that is how a server answers a folder's address."""
    _recent.forget()
    _downloads.pop(path, None)
    return failures.retried(path, partial(_measure, path))


def listing(folder: str) -> dict[str, FolderEntry]:
    return {}


def _fetch_once(url: str, offset: int, length: int, version: Version | None = None) -> bytes:
    if kept := _downloads.get(url):
        require_same(url, version, kept[0])
        return kept[1].read(offset, length)
    with _request("GET", url, f"bytes={offset}-{offset + length - 1}") as response:
        if response.status != 416:
            _require_success(url, response)
        require_same(url, version, _version(response))
        if response.status == 416:
            return b""
        stated = _CONTENT_RANGE.match(response.headers.get("Content-Range", ""))
        if response.status == 206 and _is_as_stored(response) and stated and stated[1] == str(offset):
            data = _slice(response, 0, length)
            if len(data) == length or stated[2] == str(offset + len(data)):
                return data
        elif response.status == 200:
            is_near = offset + length <= BLOCK_BYTES
            return _slice(response, offset, length) if is_near else _keep(url, response).read(offset, length)
    return _download(url, version).read(offset, length)


_recent = RecentRanges(lambda url, *wanted: failures.retried(url, partial(_fetch_once, url, *wanted)))
read = _recent.read


def forget() -> None:
    _recent.forget()
    _downloads.clear()
