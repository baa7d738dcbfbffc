"""`ckptscope.ls`."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.listing import Listing, list_tensors
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report


def ls(
    path: PathLike,
    pattern: str | None = None,
    *,
    role: str | Sequence[str] = (),
    sort: str = "name",
    sha256: bool = False,
) -> Report[Listing]:
    """Lists the tensors. No value is read unless `sha256` is set.

    `pattern` is a part of a name, or a whole name with wildcards.
    `sort` is `name`, `size`, `role`, `dtype` or `offset`.
    """
    artifact = open(path)
    analysis = list_tensors(artifact, pattern, [role] if isinstance(role, str) else role, sort, sha256)
    return make_report("ls", artifact.path, analysis, artifact)
