"""The disk. `remote` has the same three functions."""

from __future__ import annotations

import errno
import io
import os
import stat as modes

from ckptscope.errors import AccessError
from ckptscope.storage.entry import FolderEntry, Version, changed, removed

# Windows answers EINVAL for a name with a question mark, as a V1 shard pattern has.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL)


def _plain(path: str) -> str:
    return path.removeprefix("file://")


def _refused(path: str, error: OSError) -> AccessError:
    return AccessError(path, (error.strerror or str(error)).lower())


def _entry(path: str, is_link: bool) -> FolderEntry | None:
    try:
        status = os.stat(_plain(path))
    except ValueError:
        return None
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        if is_link:
            return FolderEntry(0, False, None, is_link)  # a link into a locked folder must not hide its neighbours
        raise _refused(path, error) from error
    # A pipe or a device counts as empty, so that nothing ever blocks on it.
    is_file = modes.S_ISREG(status.st_mode)
    inode = (status.st_dev, status.st_ino) if is_file and (is_link or status.st_nlink > 1) else None
    size, is_folder = status.st_size if is_file else 0, modes.S_ISDIR(status.st_mode)
    return FolderEntry(size, is_folder, status.st_mtime, is_link, inode, (size, status.st_mtime_ns))


def stat(path: str) -> FolderEntry | None:
    return _entry(path, is_link=False)


def listing(folder: str) -> dict[str, FolderEntry]:
    try:
        with os.scandir(_plain(folder)) as items:
            names = sorted((item.name, item.is_symlink()) for item in items)
    except ValueError:
        return {}
    except OSError as error:
        if error.errno in _ABSENT:
            return {}
        raise _refused(folder, error) from error
    return {name: entry for name, is_link in names if (entry := _entry(os.path.join(folder, name), is_link))}


def failure(path: str, error: OSError) -> AccessError:
    """Why a file that was found cannot be read."""
    return removed(path) if error.errno in (errno.ENOENT, errno.ESTALE) else _refused(path, error)


def require_version(path: str, descriptor: int, version: Version | None) -> None:
    """Call it after the read. Inode numbers are left out, since mounted buckets and drives renumber their files."""
    if version and ((status := os.fstat(descriptor)).st_size, status.st_mtime_ns) != version:
        raise changed(path)


def read(path: str, offset: int, length: int, version: Version | None = None) -> bytes:
    try:
        with open(_plain(path), "rb", io.DEFAULT_BUFFER_SIZE) as stream:
            stream.seek(offset)
            data = stream.read(length)
            require_version(path, stream.fileno(), version)
            return data
    except OSError as error:
        raise failure(path, error) from error
