"""`ckptscope.salvage`."""

from __future__ import annotations

import os

from ckptscope.analyzers.verify.opening import interrupted_save, locate_damaged, open_damaged
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import PathError
from ckptscope.model.location import Location
from ckptscope.model.progress import Progress, silent
from ckptscope.writers.salvage.result import Salvage
from ckptscope.writers.salvage.run import salvage_artifact


def _locate(path: str) -> Location:
    try:
        return locate_damaged(path)
    except PathError as error:
        if error.code == "interrupted-save" and (parts := interrupted_save(path)):
            return parts
        raise


def salvage(
    path: PathLike,
    output: PathLike,
    *,
    like: PathLike | None = None,
    fill_from: PathLike | None = None,
    repair_bits: bool = False,
    keep_slices: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Report[Salvage]:
    """Writes what can be recovered to `output`, with a status for each tensor. The input is never changed.

    `like` is a checkpoint or a graph of the same model, whose layout stands in for a lost index. `fill_from` is a
    checkpoint to take lost tensors from. `repair_bits` allows repairs that are derived from a checksum: one flipped
    bit, or up to four bytes lost at the end. `keep_slices` writes the intact slices of a tensor that lost others.
    """
    artifact = open_damaged(_locate(os.fspath(path)))
    analysis = salvage_artifact(
        artifact,
        os.fspath(output),
        like=None if like is None else open(like),
        fill_from=None if fill_from is None else open(fill_from),
        repair_bits=repair_bits,
        keep_slices=keep_slices,
        force=force,
        progress=progress,
    )
    return make_report("salvage", artifact.path, analysis)
