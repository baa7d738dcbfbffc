"""The disk. `remote` has the same three functions."""

from __future__ import annotations

import errno
import os
import stat as modes

from ckptscope.errors import AccessError
from ckptscope.storage.entry import Entry


def _refused(path: str, error: OSError) -> AccessError:
    return AccessError(path, (error.strerror or str(error)).lower())


def stat(path: str) -> Entry | None:
    try:
        status = os.stat(path)
    except ValueError:
        return None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP):
            return None
        raise _refused(path, error) from error
    is_folder = modes.S_ISDIR(status.st_mode)
    # A pipe or a device counts as empty, so that nothing ever blocks on it.
    return Entry(status.st_size if modes.S_ISREG(status.st_mode) else 0, is_folder, status.st_mtime)


def listing(folder: str) -> dict[str, Entry]:
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise _refused(folder, error) from error
    return {name: entry for name in sorted(names) if (entry := stat(os.path.join(folder, name)))}


def read(path: str, offset: int, length: int) -> bytes:
    try:
        with open(path, "rb") as stream:
            stream.seek(offset)
            return stream.read(length)
    except OSError as error:
        raise _refused(path, error) from error
