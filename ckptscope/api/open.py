"""`ckptscope.open`."""

from __future__ import annotations

import os

from ckptscope.model.artifact import Artifact
from ckptscope.readers.opening import open_path

PathLike = str | os.PathLike[str]


def open(path: PathLike) -> Artifact:
    """The artifact at any path that a user may have: a prefix, a member file, a folder or a URL.

    No tensor's values are read until they are asked for. Raises a `CkptscopeError` if nothing can be read.
    """
    return open_path(os.fspath(path))
