"""A training folder's checkpoints and event files, as one history."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ckptscope.analyzers.history.checkpoints import Series, read_series
from ckptscope.analyzers.history.curves import curves_of, event_findings
from ckptscope.analyzers.history.epoch_logs import UNNAMED, is_loss, read_csv_log, read_names
from ckptscope.analyzers.history.folder import TrainingFolder
from ckptscope.analyzers.history.result import Checkpoint, Curve, EventFile, History, OtherSummary
from ckptscope.analyzers.history.scalars import read_run
from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.location import Location
from ckptscope.model.progress import Progress
from ckptscope.storage import paths

_LOGGING = {
    "tf1": (
        'loss_summary = tf.summary.scalar("loss", loss)',
        'writer = tf.summary.FileWriter("logs")',
        "_, summary = session.run([train_op, loss_summary], feed)  # in the training loop",
        "writer.add_summary(summary, step)",
    ),
    "tf2": (
        'writer = tf.summary.create_file_writer("logs")',
        "with writer.as_default():  # in the training loop",
        '    tf.summary.scalar("loss", loss, step=step)',
    ),
    "keras": ('model.fit(..., callbacks=[keras.callbacks.TensorBoard("logs")])',),
}


def _chosen(curves: list[Curve], patterns: Sequence[str], path: str) -> list[Curve]:
    def fits(curve: Curve, pattern: str) -> bool:
        return pattern in curve.name.lower() or any(fnmatchcase(n.lower(), pattern) for n in (curve.name, curve.tag))

    wanted = [pattern.strip().lower() for pattern in patterns]
    for pattern in wanted:
        if not any(fits(curve, pattern) for curve in curves):
            known = f"the scalars are {wording.listed((c.name for c in curves), 8)}" if curves else "none was logged"
            raise UsageError(path, f"no scalar matches {pattern}; {known}")
    return [curve for curve in curves if not wanted or any(fits(curve, pattern) for pattern in wanted)]


def _about_loss(folder: TrainingFolder, curves: list[Curve], scalars: dict[str, tuple[tuple[int, float], ...]]) -> str:
    opening = "Checkpoints hold no loss history"
    curve = next((curve for curve in curves if curve.points), None)
    if curve is None:
        why = "the logs here hold no scalar"
        if not folder.runs and not folder.csv_logs:
            why = f"there is no event file or CSV log under {folder.path}"
        return f"{opening}, and {why}: unless it was logged elsewhere, the loss is gone."
    (first_step, first), (last_step, last) = scalars[curve.name][0], scalars[curve.name][-1]
    course = f"was {last:.4g} at {curve.unit} {last_step:,}"
    if curve.points > 1:
        course = f"went from {first:.4g} at {curve.unit} {first_step:,} to {last:.4g} at {curve.unit} {last_step:,}"
    if curve.tag == UNNAMED:
        return f"{opening}, but their names hold the monitored value, usually val_loss: it {course}."
    if is_loss(curve.tag):
        verb = "does" if curve.run in folder.csv_logs else "do"
        return f"{opening}, but {curve.source} {verb}: {curve.tag if verb == 'does' else curve.name} {course}."
    return f"{opening}. The logs hold {wording.counted(len(curves), 'scalar')}; {curve.name} {course}."


def _about_checkpoints(rows: list[Checkpoint], diverged: Checkpoint | None) -> str:
    if not rows:
        return ""
    steps, reach = [row.step for row in rows if row.step is not None], ""
    if bound := max((row.step_at_least or 0) for row in rows):
        reach = f", at step {bound:,} or later" if len(rows) == 1 else f", up to step {max([bound, *steps]):,} or later"
    elif steps:
        reach = f", at step {steps[0]:,}" if len(set(steps)) == 1 else f", from step {min(steps):,} to {max(steps):,}"
    survive = f" {wording.counted(len(rows), 'checkpoint survives', 'checkpoints survive')}{reach}."
    return survive + (f" {diverged.name} is the first with NaN or Inf." if diverged else "")


def _checkpoint_findings(series: list[Series]) -> list[Finding]:
    findings = [finding for one in series for finding in one.findings]
    if removed := [path for one in series for path in one.removed]:
        findings.append(codes.CHECKPOINT_REMOVED(removed))
    if causes := {path: cause for one in series for path, cause in one.unreadable.items()}:
        path, cause = next(iter(causes.items()))
        fix = wording.command("verify", path)
        findings.append(codes.UNREADABLE_CHECKPOINT(causes, fix, cause=cause))
    return findings


def tell_history(folder: TrainingFolder, tags: Sequence[str], quick: bool, progress: Progress) -> Analysis[History]:
    total, done = sum(file.size for file in folder.files), 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, total)

    logs = {run: read_run(run, files, advance) for run, files in folder.runs.items()}
    unchecked = list(folder.unchecked)
    logs |= {run: read_csv_log(run, file, unchecked) for run, file in folder.csv_logs.items()}
    logs |= {name: read_names(save.name for save in saves) for name, saves in folder.series.items() if name not in logs}
    curves = _chosen(curves_of(logs), tags, folder.path)
    logged_at = {
        paths.join(paths.parent(folder.runs[run][0].path), name): time
        for run, log in logs.items()
        for name, time in log.saved_at.items()
    }

    def times(location: Location) -> tuple[float | None, float | None]:
        return folder.saved_at.get(location.path), logged_at.get(location.path)

    series = [read_series(name, locations, times, quick, advance) for name, locations in folder.series.items()]
    checkpoints = [row for one in series for row in one.checkpoints]
    diverged = next((row for row in checkpoints if row.finite is False), None)
    points = {curve.name: logs[curve.run].points[curve.tag] for curve in curves}
    scalars = {name: tuple(point[:2] for point in logged) for name, logged in points.items()}
    style = next((one.logging_style for one in series if one.logging_style), "tf2")
    history = History(
        summary=_about_loss(folder, curves, scalars) + _about_checkpoints(checkpoints, diverged),
        checkpoints=tuple(checkpoints),
        layers=tuple(layer for one in series for layer in one.layers),
        first_non_finite=diverged.path if diverged else None,
        curves=tuple(curves),
        scalars=scalars,
        wall_times={name: tuple(point.wall_time for point in logged) for name, logged in points.items()},
        superseded={c.name: tuple(old) for c in curves if (old := logs[c.run].superseded.get(c.tag))},
        restarts=tuple(restart for log in logs.values() for restart in log.restarts),
        event_files=tuple(
            EventFile(f.path, run, f.size, log.records[f.path], sum(gap.length for gap in log.gaps.get(f.path, ())))
            for run, log in logs.items()
            for f in folder.runs.get(run, ())
        ),
        other_summaries=tuple(OtherSummary(run, *item) for run, log in logs.items() for item in log.other_tags.items()),
        logging_example=() if curves else _LOGGING[style],
    )
    findings = (*_checkpoint_findings(series), *event_findings(folder.runs, logs, curves))
    skipped = ["the checkpoints' values, for NaN and for movement (--quick)"] if quick and checkpoints else []
    return Analysis(history, findings, (*unchecked, *skipped))
