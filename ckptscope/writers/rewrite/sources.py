"""The other artifacts that a rewrite takes values from."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ckptscope.errors import CkptscopeError, UsageError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.location import Location
from ckptscope.model.names import natural
from ckptscope.model.tensor import Tensor
from ckptscope.readers import members
from ckptscope.readers.discover import discover
from ckptscope.readers.locate import locate
from ckptscope.storage import paths

# An epoch or a step, and whatever a callback put after it, as in weights.03-0.45.h5.
_NUMBERING = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?")


def last_saves(path: str, count: int) -> list[Location]:
    """The `count` saves of one series that end with the one that `path` means, newest first."""
    try:
        newest = locate(path)
    except CkptscopeError as error:
        # A folder of Keras files has no state file to name the newest.
        saves = _saves_in(path) if error.code in ("ambiguous-path", "not-found") else []
        if len(set(map(_series, saves))) != 1:
            raise
        newest = saves[-1]
    series = [save for save in _saves_in(paths.parent(newest.path)) if _series(save) == _series(newest)]
    older = [save for save in series if natural(save.name) < natural(newest.name)]
    if len(older) + 1 < count:
        found = wording.counted(len(older) + 1, "save")
        raise UsageError(path, f"has {found} up to {newest.name}, and --average-last asks for {count:,}")
    return [newest, *older[::-1]][:count]


def _saves_in(path: str) -> list[Location]:
    folder = discover(path)
    found = [*folder.locations, *filter(None, map(members.saved_model_at, folder.subfolders))]
    return sorted((save for save in found if save.format.holds_variables), key=lambda save: natural(save.name))


def _series(save: Location) -> tuple[str, str]:
    """Two runs that share a folder, as run1-100 and run2-100, are two series."""
    return save.kind, save.series[0] if save.format.is_checkpoint else _NUMBERING.sub("", save.name)


def paired_by_order(pairs: Sequence[tuple[Tensor, Tensor]], source: Artifact) -> Finding:
    described = [f"{own.label} with {theirs.label}" for own, theirs in pairs]
    return codes.VALUES_PAIRED_BY_ORDER([own.name for own, _ in pairs], source=source.path, pairs=described)
