"""Local paths and fsspec URLs as plain strings. No path is ever a glob."""

from __future__ import annotations

import os
import posixpath
import re

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+]+(://|::)")
# In `zip://a/b::s3://c` and `https://host/a?token`, only the first path takes part in joins.
_URL = re.compile(r"(?P<scheme>.*?://)(?P<path>.*?)(?P<rest>::.*|$)", re.DOTALL)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^\s?]*)\?[^\s'\"]*")


def is_url(path: str) -> bool:
    return bool(_SCHEME.match(path)) and "://" in path


def split_url(url: str) -> tuple[str, str, str]:
    """The scheme, the path, and what follows it: a query or the next link of a chain."""
    match = _URL.match(url)
    assert match
    scheme, path, rest = match.groups()
    if scheme.endswith(("http://", "https://")):
        path, mark, query = path.partition("?")
        rest = mark + query + rest
    return scheme, path, rest


def basename(path: str) -> str:
    if is_url(path):
        return posixpath.basename(split_url(path)[1].rstrip("/"))
    return os.path.basename(path.rstrip("/" + os.sep))


def parent(path: str) -> str:
    if is_url(path):
        scheme, inner, rest = split_url(path)
        return scheme + posixpath.dirname(inner.rstrip("/")) + rest
    if basename(path) in ("", ".", ".."):
        return os.path.normpath(os.path.join(path, ".."))
    return os.path.dirname(path.rstrip("/" + os.sep)) or "."


def join(folder: str, *names: str) -> str:
    if is_url(folder):
        scheme, inner, rest = split_url(folder)
        return scheme + posixpath.join(inner, *names) + rest
    return os.path.join(*names) if folder == "." else os.path.join(folder, *names)


def with_suffix(path: str, suffix: str) -> str:
    """`path` with `suffix` added to its last name."""
    if is_url(path):
        scheme, inner, rest = split_url(path)
        return scheme + inner + suffix + rest
    return path + suffix


def stays_inside(name: str) -> bool:
    """Whether a path found inside a file stays under the folder that it is relative to, on any system."""
    parts = name.replace("\\", "/").split("/")
    return bool(parts[0]) and ".." not in parts and ":" not in parts[0] and "::" not in name and "\0" not in name


def redact(text: str) -> str:
    """`text` without the logins and signed queries of any URL in it."""
    if "://" not in text:
        return text
    return _QUERY.sub(r"\1?***", _LOGIN.sub("***@", text))
