"""Verifies what a path leads to, and looks around it: at older checkpoints, at leftovers and at the path itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.verify.advice import salvage_command
from ckptscope.analyzers.verify.faults import FRESH_COPY
from ckptscope.analyzers.verify.neighbours import FolderFiles
from ckptscope.analyzers.verify.opening import interrupted_save, locate_damaged
from ckptscope.analyzers.verify.result import CheckedCheckpoint, CheckedFile, Verification
from ckptscope.analyzers.verify.verdict import cause_in_words, verify_location
from ckptscope.errors import CkptscopeError, DamagedError, PathError
from ckptscope.findings import codes
from ckptscope.formats import state_file
from ckptscope.model import wording
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.fix import GIT_LFS_PULL
from ckptscope.model.location import Location
from ckptscope.model.progress import Progress
from ckptscope.readers import members
from ckptscope.readers.discover import Folder, discover, leftovers_in
from ckptscope.readers.rotation import as_it_is_now
from ckptscope.storage import paths
from ckptscope.storage.files import File, find_file, listing, stat

_MOST_ROTATIONS = 8


def _unless_removed(
    location: Location, threads: int | None, progress: Progress, files: FolderFiles | None = None
) -> Analysis[Verification] | None:
    """None where a running job rotated the checkpoint away meanwhile."""
    try:
        analysis = verify_location(location, threads=threads, progress=progress, folder=files)
    except CkptscopeError:
        if as_it_is_now(location):
            raise
        return None
    now = location if analysis.result.intact else as_it_is_now(location)
    if now is None:
        return None
    return analysis if now == location else verify_location(now, threads=threads, progress=progress)


def verify_path(
    path: str, *, every: bool, threads: int | None, progress: Progress
) -> tuple[str, Analysis[Verification]]:
    """The path of what was verified, and the analysis."""
    removed: list[str] = []
    while True:
        try:
            location = locate_damaged(path)
        except (DamagedError, PathError) as error:
            if isinstance(error, PathError) and error.code != codes.INTERRUPTED_SAVE:
                raise
            return path, _unrecognisable(path, error)
        if analysis := _unless_removed(location, threads, progress):
            break
        removed.append(location.path)
        if len(removed) > _MOST_ROTATIONS or not stat(path):
            raise PathError(location.path, "was removed while it was being read; verify a copy, or stop the job")
    if removed:
        analysis = replace(analysis, findings=(*analysis.findings, codes.CHECKPOINT_REMOVED(removed)))
    if not location.format.is_checkpoint or not members.is_listable(path):
        return location.path, analysis
    findings = [*analysis.findings, *_about_path(path, location)]
    if ((entry := stat(path)) and (entry.is_folder or every or paths.basename(path) == state_file.NAME)) or (
        every and not entry
    ):
        folder = discover(location.folder)
        analysis = _with_series(analysis, location, folder, every, threads, progress)
        findings = [*dict.fromkeys([*findings, *analysis.findings]), *_about_folder(folder, location)]
        leftovers = folder.leftovers
    else:
        own = {name: entry for name, entry in listing(location.folder).items() if name.startswith(location.name)}
        leftovers = leftovers_in(location.folder, own)
    if leftovers and not any(finding.code == codes.INTERRUPTED_SAVE for finding in findings):
        findings.append(_wasted(leftovers))
    return location.path, replace(analysis, findings=tuple(findings))


def _unrecognisable(path: str, error: CkptscopeError) -> Analysis[Verification]:
    fix = GIT_LFS_PULL if error.code == codes.GIT_LFS_POINTER else FRESH_COPY
    if error.code == codes.INTERRUPTED_SAVE:
        save = interrupted_save(path)
        fix = salvage_command(save.path) if save else "Go back to an earlier checkpoint: these parts are incomplete."
    files = [
        CheckedFile(file.path, "stray", file.size, None, error.code) for file in filter(None, [find_file(error.file)])
    ]
    summary = f"{path} is damaged: {cause_in_words(error.code)}."
    result = Verification(summary, None, intact=False, tensors=0, verified=0, files=tuple(files))
    return Analysis(result, (Finding.from_error(error, fix=fix),))


def _about_path(given: str, location: Location) -> Iterator[Finding]:
    suffix = members.MEMBER_SUFFIX.search(paths.basename(given))
    if suffix and paths.basename(given) != location.name:
        effect = "lists no tensors, without an error" if suffix[0] == ".index" else "reports data loss"
        yield codes.NOT_THE_PREFIX(
            [given], f"Pass TensorFlow the prefix: {location.path}", name=paths.basename(given), effect=effect
        )
    if "[" in location.path and not paths.is_url(location.path):
        yield codes.PATTERN_IN_PATH([location.path])


def _about_folder(folder: Folder, location: Location) -> Iterator[Finding]:
    if not any(file.name == state_file.NAME for file in folder.state_files) and location.name != state_file.NAME:
        yield codes.NO_STATE_FILE([folder.path], f"Pass TensorFlow the prefix: {location.path}")


def _wasted(leftovers: list[File]) -> Finding:
    size, names = sum(file.size for file in leftovers), [file.path for file in leftovers]
    message = f"Interrupted saves left {wording.size(size)} that TensorFlow ignores: {wording.listed(names, 2)}."
    return codes.LEFTOVER_FILES.saying(message, names, "Delete them, unless a save is under way.", size)


def _row(location: Location, result: Verification | None) -> CheckedCheckpoint:
    path, step = location.path, location.series[1]
    if result is None:
        return CheckedCheckpoint(path, step, "unchecked")
    # A checkpoint restores without its .meta.
    causes = {file.purpose for file in result.files if file.cause}
    if not result.intact and (causes != {"graph"} or result.damaged):
        return CheckedCheckpoint(path, step, "damaged")
    return CheckedCheckpoint(
        path, step, "non_finite" if any(r.problem == codes.NON_FINITE for r in result.suspicious) else "good"
    )


def _with_series(
    analysis: Analysis[Verification],
    chosen: Location,
    folder: Folder,
    every: bool,
    threads: int | None,
    progress: Progress,
) -> Analysis[Verification]:
    """Goes back from the newest checkpoint of the series to the first good one, or with `every` through all."""
    series = [location for location in folder.checkpoints if location.series[0] == chosen.series[0]]
    if chosen.name not in (location.name for location in series):
        series = sorted([*series, chosen], key=lambda location: location.series[1] or 0)
    rows, findings, newest_good, files = [], [], None, FolderFiles(folder.path)
    for location in reversed(series):
        if location.name == chosen.name:
            row = _row(chosen, analysis.result)
        elif every or newest_good is None:
            if not (found := _unless_removed(location, threads, progress, files)):
                row = CheckedCheckpoint(location.path, location.series[1], "removed")
            elif (row := _row(location, result := found.result)).status != "good":
                fix = f"Use a good one. For the details, run: {wording.command('verify', location.path)}"
                findings.append(
                    codes.BAD_CHECKPOINT.saying(
                        result.summary, [row.path], fix, severity="error" if every else "warning"
                    )
                )
        else:
            row = _row(location, None)
        rows.append(row)
        newest_good = newest_good or (row.path if row.status == "good" else None)
    if removed := [row.path for row in rows if row.status == "removed"]:
        findings.append(codes.CHECKPOINT_REMOVED(removed))
    summary, unchecked = analysis.result.summary, list(analysis.unchecked)
    if newest_good == chosen.path:
        summary += " It is the newest good checkpoint." if len(series) > 1 else ""
    elif len(series) > 1:
        summary += f" The newest good checkpoint is {newest_good}." if newest_good else " No checkpoint here is good."
    if left := sum(row.status == "unchecked" for row in rows):
        unchecked.append(f"{wording.counted(left, 'older checkpoint')} (--every checks them)")
    result = replace(analysis.result, summary=summary, checkpoints=tuple(rows), newest_good=newest_good)
    return Analysis(result, (*analysis.findings, *findings), tuple(unchecked))
