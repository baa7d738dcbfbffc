"""Local paths and fsspec URLs as plain strings. No path is ever a glob."""

from __future__ import annotations

import os
import posixpath
import re

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+]+(://|::)")
# In `zip://a/b::s3://c` and `https://host/a?token`, only the first path takes part in joins.
_URL = re.compile(r"(?P<scheme>.*?://)(?P<path>.*?)(?P<rest>::.*|$)", re.DOTALL)
# The question marks of a V1 shard pattern start no query.
_WEB_PATH = re.compile(r"(?:-\?{5}-of-|[^?#])*")
# A password may hold a slash, as AWS keys do, but a port and a path are none. A member's name is no login.
_LOGIN = re.compile(r"(?<=://)(?<!zip://)(?<!tar://)(?:[^/\s:@]*:(?!:|\d+/)(?:(?!://)\S)*|[^/\s]*)@")
_QUERY = re.compile(
    r"(?i)(https?://(?:-\?{5}-of-|[^\s?])*|://[^\s?]*(?=\?[\w-]+=))\?(?!\?{4}-of-)\S+?(?=['\"]?[:,.;)]?(?:\s|$))"
)
_ENCODED = re.compile(r"%(2e|2f|5c)", re.IGNORECASE)  # a web server takes these for dots and slashes
ARCHIVE_SCHEMES = ("zip://", "tar://")
WEB_SCHEMES = ("http://", "https://")
STANDARD_STREAM = "-"  # as an output it is standard output, and as a text to read standard input


def from_user(path: str | os.PathLike[str]) -> str:
    """A path as it was typed. A shell leaves the `~` of `--output=~/x` alone, and so do Python and Windows."""
    return os.path.expanduser(os.fspath(path))


def is_url(path: str) -> bool:
    return "://" in path and bool(_SCHEME.match(path))


def split_url(url: str) -> tuple[str, str, str]:
    """The scheme, the path, and what follows it: a query or the next link of a chain."""
    match = _URL.match(url)
    assert match
    scheme, path, rest = match.groups()
    if scheme.lower().endswith(WEB_SCHEMES) and (before := _WEB_PATH.match(path + rest)):
        path, rest = before[0], (path + rest)[before.end() :]
    return scheme, path, rest


def is_web(path: str) -> bool:
    return path[:8].lower().startswith(WEB_SCHEMES)


def is_top(path: str) -> bool:
    """Whether it is a bare host, bucket or archive. A suffix or a step upwards would lead to another one."""
    if not is_url(path):
        return False
    scheme, inner, _ = split_url(path)
    return not inner.strip("/") if scheme in (*ARCHIVE_SCHEMES, "file://") else "/" not in inner.strip("/")


def on_disk(path: str) -> str | None:
    """The local file or folder that holds what `path` names: itself, a `file://` URL's path, or a member's archive."""
    while path.startswith(ARCHIVE_SCHEMES) and "::" in path:
        path = path.partition("::")[2]
    if not path.startswith("file://"):
        return None if is_url(path) else path
    path = path.removeprefix("file://")
    return path[1:] if os.path.splitdrive(path[1:])[0].endswith(":") else path  # as in file:///C:/runs


def basename(path: str) -> str:
    if is_url(path):
        return posixpath.basename(split_url(redact(path) if is_top(path) else path)[1].rstrip("/"))
    # On POSIX it is that simple, and a scan asks a million times.
    return path.rstrip("/").rpartition("/")[2] if os.sep == "/" else os.path.basename(path.rstrip("/" + os.sep))


def parent(path: str) -> str:
    if is_url(path):
        scheme, inner, rest = split_url(path)
        return path if is_top(path) else scheme + posixpath.dirname(inner.rstrip("/")) + rest
    if basename(path) in ("", ".", ".."):
        return os.path.normpath(os.path.join(path, ".."))
    return os.path.dirname(path.rstrip("/" + os.sep)) or "."


def join(folder: str, *names: str) -> str:
    if is_url(folder):
        scheme, inner, rest = split_url(folder)
        return scheme + posixpath.join(inner, *names) + rest
    return os.path.join(*names) if folder == "." else os.path.join(folder, *names)


def relative(path: str, root: str) -> str:
    """The way from `root` down to a path that was joined to it, with forward slashes; empty for the root itself."""
    if is_url(root):
        path, root = split_url(path)[1], split_url(root)[1]
    elif root == ".":
        return "" if path == "." else path.replace(os.sep, "/")
    return path[len(root.rstrip("/" + os.sep)) :].replace(os.sep, "/").strip("/")


def way_to(path: str, start: str) -> str:
    """A relative path with forward slashes; or `path` in full, since none leads from one Windows drive to another."""
    try:
        path = os.path.relpath(path, start)
    except ValueError:
        path = os.path.abspath(path)
    return path.replace(os.sep, "/")


def with_suffix(path: str, suffix: str) -> str:
    """`path` with `suffix` added to its last name."""
    if is_url(path):
        scheme, inner, rest = split_url(path)
        return scheme + inner + suffix + rest
    return path + suffix


def stays_inside(name: str) -> bool:
    """Whether a path found inside a file stays under the folder that it is relative to, on any system."""
    parts = _ENCODED.sub(lambda match: chr(int(match[1], 16)), name).replace("\\", "/").split("/")
    return bool(parts[0]) and ".." not in parts and ":" not in parts[0] and "::" not in name and "\0" not in name


def redact(text: str) -> str:
    """`text` without the logins and signed queries of any URL in it."""
    if "://" not in text:
        return text
    return _QUERY.sub(r"\1?***", _LOGIN.sub("***@", text))
