"""`ckptscope.info`."""

from __future__ import annotations

from ckptscope.analyzers.info.describe import Info, describe
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report


def info(path: PathLike) -> Report[Info]:
    """What the artifact is, what wrote it, what each file holds, and the call that loads it."""
    artifact = open(path)
    return make_report("info", artifact.path, describe(artifact), artifact)
