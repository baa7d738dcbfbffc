"""`ckptscope.sizes`."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.sizes.survey import Sizes, measure
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report


def sizes(path: PathLike, *, baseline: PathLike | None = None, by: str | Sequence[str] = ()) -> Report[Sizes]:
    """Gives every byte one owner. With `baseline`, also names the cause of the growth since that artifact.

    `by` nests the bytes by any of `role`, `scope`, `dtype`, `shard` and `file`, in the order given.
    """
    artifact, old = open(path), None if baseline is None else open(baseline)
    analysis = measure(artifact, old, by.split(",") if isinstance(by, str) else by)
    return make_report("sizes", artifact.path, analysis, artifact, *filter(None, [old]))
