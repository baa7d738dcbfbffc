"""`ckptscope.scan`."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.scan_result import Scan
from ckptscope.api.open import PathLike
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.fleet import tables
from ckptscope.fleet.examine import ScanPlan
from ckptscope.fleet.run import run_scan
from ckptscope.model.progress import Progress, silent
from ckptscope.storage import paths


def scan(
    root: PathLike,
    *,
    verify: bool = False,
    audit: bool = False,
    target_tf: str | None = None,
    exclude: str | Sequence[str] = (),
    depth: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: PathLike | None = None,
    jsonl: PathLike | None = None,
    csv: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Report[Scan]:
    """Finds every artifact under a folder, a bucket or an archive, and says what takes the space. Deletes nothing.

    `verify`, `audit` and `target_tf` run those checks on each artifact. One artifact's failure is a finding.
    `exclude` holds patterns for names, or for paths from the root. `depth` groups runs by that many folders.
    The work goes to `workers` local processes, by default one for each core, or to the Dask cluster at `scheduler`.
    `resume` is a file that keeps the progress; a scan that finds it there examines only what is new or changed.
    `jsonl` and `csv` are files that get a row for each artifact.
    """
    if workers is not None and scheduler is not None:
        raise UsageError("", "a cluster brings its own workers; give either --workers or --scheduler")
    if (workers is not None and workers < 1) or (depth is not None and depth < 0):
        raise UsageError("", "--workers must be at least 1, and --depth at least 0")
    plan = ScanPlan(verify, audit, None if target_tf is None else Target.parse(target_tf))
    root, journal = paths.from_user(root), None if resume is None else paths.from_user(resume)
    forms = [(path, form) for path, form in ((jsonl, tables.as_json_lines), (csv, tables.as_csv)) if path is not None]
    names = [paths.from_user(path) for path, _ in forms]
    outputs = tables.outputs_for(names, journal, root, force)
    analysis = run_scan(
        root,
        plan,
        exclude=[exclude] if isinstance(exclude, str) else exclude,
        depth=depth,
        workers=workers,
        scheduler=scheduler,
        resume=journal,
        outputs=names,
        progress=progress,
    )
    for output, (_, form) in zip(outputs, forms, strict=True):
        output.write(form(analysis.result))
    return make_report("scan", root, analysis)
