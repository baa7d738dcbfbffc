"""`ckptscope.open`."""

from __future__ import annotations

import os

from ckptscope.model.artifact import Artifact
from ckptscope.readers.opening import open_path
from ckptscope.storage import paths

PathLike = str | os.PathLike[str]


def open(path: PathLike, *, weights: PathLike | None = None) -> Artifact:
    """The artifact at any path that a user may have: a prefix, a member file, a folder or a URL.

    `weights` names the HDF5 file for a Keras `model.json`, where that is not the obvious one beside it.
    No tensor's values are read until they are asked for. Raises a `CkptscopeError` if nothing can be read.
    """
    return open_path(paths.from_user(path), None if weights is None else paths.from_user(weights))
