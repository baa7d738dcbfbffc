"""The curves of all runs, and what is wrong with their event files."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ckptscope.analyzers.history.epoch_logs import is_loss
from ckptscope.analyzers.history.result import Curve
from ckptscope.analyzers.history.scalars import RunLog
from ckptscope.findings import codes
from ckptscope.formats import impostors
from ckptscope.formats.event_file import MAX_GAPS, BadRange
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.model.names import natural
from ckptscope.storage.files import File


def _curve(name: str, run: str, tag: str, log: RunLog) -> Curve:
    points = log.points[tag]
    shown = points or log.superseded[tag]
    finite = [point for point in shown if math.isfinite(point.value)]
    lowest = min(finite, key=lambda point: point.value, default=None)
    return Curve(
        name,
        run,
        tag,
        len(points),
        shown[0].value,
        shown[-1].value,
        lowest.value if lowest else None,
        lowest.step if lowest else None,
        max((point.value for point in finite), default=None),
        next((point.step for point in points if not math.isfinite(point.value)), None),
        log.unit,
        log.source,
    )


def curves_of(logs: dict[str, RunLog]) -> list[Curve]:
    """Losses first. A subfolder's tags get its name in front."""
    curves: dict[str, Curve] = {}
    for run, log in logs.items():
        for tag in log.points:
            name = f"{run}/{tag}" if run else tag
            while name in curves:
                name = f"./{name}"
            curves[name] = _curve(name, run, tag, log)
    return sorted(
        curves.values(),
        key=lambda curve: (not is_loss(curve.tag), curve.unit != "step", -curve.points, natural(curve.name)),
    )


def _damage(file: File, records: int, gaps: list[BadRange]) -> Finding:
    lost, kept = sum(gap.length for gap in gaps), wording.counted(records, "good record")
    if not records and (cause := impostors.placeholder(file)):
        return Finding.from_error(cause, "warning")
    if [gap.cause for gap in gaps] == ["cut short"] and gaps[0].offset + lost == file.size:
        return codes.CUT_EVENT_FILE([file.path], bytes=lost, offset=gaps[0].offset, kept=kept)
    message = (
        f"{file.path} is damaged in {wording.counted(len(gaps), 'place')}, first at byte {gaps[0].offset:,} "
        f"({gaps[0].cause}), where TensorFlow stops reading. Skipped: {wording.size(lost)}. Kept: {kept}."
    )
    if gaps[-1].cause == "too much damage":
        message += f" Reading ended at byte {gaps[-1].offset:,}, at the limit of {MAX_GAPS:,} damaged places."
    return codes.DAMAGED_EVENT_FILE.saying(message, [file.path], bytes=lost)


def event_findings(runs: dict[str, list[File]], logs: dict[str, RunLog], curves: list[Curve]) -> Iterator[Finding]:
    for run, log in logs.items():
        yield from (_damage(f, log.records[f.path], log.gaps[f.path]) for f in runs.get(run, ()) if f.path in log.gaps)
    if broken := [curve for curve in curves if curve.first_non_finite_step is not None]:
        places = wording.listed(f"{curve.name} at {curve.unit} {curve.first_non_finite_step:,}" for curve in broken)
        yield codes.NON_FINITE_SCALAR([curve.name for curve in broken], places=places)
    if restarts := [restart for log in logs.values() for restart in log.restarts]:
        steps = wording.listed(f"{r.step:,} in {r.run}" if r.run else f"{r.step:,}" for r in restarts)
        points = wording.counted(sum(restart.superseded_points for restart in restarts), "earlier point")
        yield codes.TRAINING_RESTARTED(steps=steps, points=points)
    if mixed := [curve.name for curve in curves if curve.tag in logs[curve.run].mixed_tags]:
        yield codes.MIXED_EVENT_FILES(mixed)
