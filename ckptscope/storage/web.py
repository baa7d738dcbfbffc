"""Files on a web server, which lists nothing and need not serve ranges. `local` has the same three functions."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, TypeVar
from urllib.parse import quote

import fsspec
from fsspec.asyn import sync

from ckptscope.errors import AccessError, LimitError
from ckptscope.storage import failures, paths
from ckptscope.storage.entry import Entry
from ckptscope.storage.ranges import BLOCK_BYTES, RecentRanges
from ckptscope.storage.spool import Spool

MAX_DOWNLOAD_BYTES = 64 << 30  # of one file, from a server that serves no ranges
CONNECT_SECONDS, SILENCE_SECONDS = 15, 60
RETRY_PAUSES = (0.2, 1.0)
_DOWNLOADS_KEPT = 8
_CONTENT_RANGE = re.compile(r"bytes (?:(\d+)-\d+|\*)/(\d+)?")
_GONE = (404, 410)

Answer = TypeVar("Answer")
_downloads: dict[str, Spool] = {}


@lru_cache
def _system(process: int) -> Any:
    """It brings the session, the event loop and the headers that the user configured."""
    client = {"trust_env": True, **fsspec.config.conf.get("http", {}).get("client_kwargs", {})}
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
        raise failures.vanished(url)
    if response.status not in (200, 206):
        raise failures.of_status(url, response.status)


def _is_as_stored(response: Any) -> bool:
    return str(response.headers.get("Content-Encoding", "identity")) == "identity"


def _retried(url: str, attempt: Callable[[], Answer]) -> Answer:
    for pause in RETRY_PAUSES:
        try:
            with failures.explained(url):
                return attempt()
        except AccessError as error:
            if error.code not in (failures.DROPPED, failures.SERVER_ERROR):
                raise
        time.sleep(pause)
    with failures.explained(url):
        return attempt()


def _download(url: str) -> Spool:
    with _request("GET", url) as response:
        _require_success(url, response)
        return _keep(url, response)


def _keep(url: str, response: Any) -> Spool:
    spool = Spool(_body(response))
    if (response.content_length or 0) > MAX_DOWNLOAD_BYTES or spool.read(MAX_DOWNLOAD_BYTES, 1):
        cause = f"the server serves no ranges, and the file is past the limit of {MAX_DOWNLOAD_BYTES:,} bytes"
        raise LimitError(paths.redact(url), cause)
    for old in list(_downloads)[: 1 - _DOWNLOADS_KEPT]:
        _downloads.pop(old, None)
    _downloads[url] = spool
    return spool


def _measure(url: str) -> Entry | None:
    # A signed link allows GET alone, and some servers state a size only with the bytes.
    for method, byte_range in (("HEAD", None), ("GET", "bytes=0-0")):
        with _request(method, url, byte_range) as response:
            if response.status in _GONE:
                return None
            if response.status == 416:
                return Entry(0, False)
            if method == "GET":
                _require_success(url, response)
            stated = _CONTENT_RANGE.match(response.headers.get("Content-Range", ""))
            size = (
                int(stated[2]) if stated and stated[2] else response.content_length if response.status == 200 else None
            )
            if size is not None and _is_as_stored(response):
                break
    else:
        size = _download(url).size
    is_page = size and response.content_type == "text/html" and b"<" in _fetch_once(url, 0, min(size, 512)).lstrip()[:4]
    return Entry(size, is_folder=bool(is_page))


def stat(path: str) -> Entry | None:
    """A page counts as a folder, since that is how a server answers a folder's address."""
    _recent.forget()
    _downloads.pop(path, None)
    return _retried(path, partial(_measure, path))


def listing(folder: str) -> dict[str, Entry]:
    return {}


def _fetch_once(url: str, offset: int, length: int) -> bytes:
    if spool := _downloads.get(url):
        return spool.read(offset, length)
    with _request("GET", url, f"bytes={offset}-{offset + length - 1}") as response:
        if response.status == 416:
            return b""
        _require_success(url, response)
        stated = _CONTENT_RANGE.match(response.headers.get("Content-Range", ""))
        if response.status == 206 and _is_as_stored(response) and stated and stated[1] == str(offset):
            data = _slice(response, 0, length)
            if len(data) == length or stated[2] == str(offset + len(data)):
                return data
        elif response.status == 200:
            is_near = offset + length <= BLOCK_BYTES
            return _slice(response, offset, length) if is_near else _keep(url, response).read(offset, length)
    return _download(url).read(offset, length)


_recent = RecentRanges(lambda url, offset, length: _retried(url, partial(_fetch_once, url, offset, length)))
read = _recent.read


def forget() -> None:
    _recent.forget()
    _downloads.clear()
