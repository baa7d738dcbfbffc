"""`ckptscope.verify`."""

from __future__ import annotations

from ckptscope.analyzers.verify import Verification
from ckptscope.analyzers.verify.given_path import verify_path
from ckptscope.api.open import PathLike
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.model.progress import Progress, silent
from ckptscope.storage import paths


def verify(
    path: PathLike, *, every: bool = False, threads: int | None = None, progress: Progress = silent
) -> Report[Verification]:
    """Reads every byte, and says whether it is intact and its numbers sane; if not, which tensors suffered and why.

    Of a training folder, older checkpoints are checked until a good one is found, or all of them with `every`.
    `threads` is one for each core unless given.
    """
    if threads is not None and threads < 1:
        raise UsageError("", f"threads must be 1 or more, not {threads}")
    return make_report("verify", *verify_path(paths.from_user(path), every=every, threads=threads, progress=progress))
