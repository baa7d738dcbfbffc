"""What to tell the user about a salvage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ckptscope.analyzers.verify import advice, numbers
from ckptscope.analyzers.verify.examination import Examination
from ckptscope.analyzers.verify.faults import odds
from ckptscope.analyzers.verify.verdict import other_findings, suspicious_tensors
from ckptscope.findings import codes
from ckptscope.formats.hdf5 import ORPHANAGE
from ckptscope.model import wording
from ckptscope.model.finding import Analysis, Finding, Severity
from ckptscope.model.location import Kind
from ckptscope.model.object_graph import ATTRIBUTES
from ckptscope.writers.destination import other_latest, unloadable_name
from ckptscope.writers.salvage.result import Salvage, SalvagedTensor
from ckptscope.writers.salvage.triage import lacks_names

_UNCURED = (codes.FINGERPRINT_MISMATCH, codes.DANGLING_REFERENCE, codes.MISSING_ASSET)
_FILL = "Take them from another checkpoint with --fill-from."


def _result(
    summary: str, output: str | None, kind: Kind | None, rows: Sequence[SalvagedTensor], source: str | None
) -> Salvage:
    counts = Counter(row.status for row in rows)
    filled = tuple(row.name for row in rows if row.filled_from)
    statuses = counts["verified"], counts["repaired"], counts["unverified"], counts["lost"]
    return Salvage(summary, output, kind, *statuses, tuple(rows), filled, source)


def refusal(exam: Examination, rows: Sequence[SalvagedTensor], *, is_misfit: bool) -> Analysis[Salvage]:
    findings = [*advice.findings_for(exam.faults, exam), *other_findings(exam), *_misfit(exam, "error")]
    why = "the layout does not fit the data" if is_misfit else "no tensor can be recovered"
    if not is_misfit:
        hint = " --repair-bits repairs some." if exam.guessed else ""
        findings.append(codes.NOTHING_TO_SALVAGE(path=exam.given.path, hint=hint))
    rows = [row for row in rows if row.status == "lost"]
    return Analysis(_result(f"Nothing was written: {why}.", None, None, rows, None), tuple(findings))


def _misfit(exam: Examination, severity: Severity) -> Iterator[Finding]:
    if exam.index and (error := exam.index.misfit):
        message = f"The layout of {error.file} does not fit the data: {error.cause}."
        yield codes.LAYOUT_MISFIT.saying(
            message, [error.file], "Give --like a checkpoint of the same model.", severity=severity
        )


def written(exam: Examination, rows: Sequence[SalvagedTensor], output: str, kind: Kind) -> Analysis[Salvage]:
    own = {row.name for row in rows if row.status != "lost" and not row.filled_from}
    findings = [
        *_losses(exam, rows, kind),
        *_repairs(rows),
        *_misfit(exam, "warning"),
        *_about_output(exam, output, kind),
        *_causes(exam),
        *(
            replace(finding, severity="warning") if finding.severity == "error" else finding
            for finding in numbers.findings_for(row for row in suspicious_tensors(exam) if row.name in own)
        ),
    ]
    counts = Counter(row.status for row in rows)
    kept = ", ".join(f"{counts[s]:,} {s}" for s in ("verified", "repaired", "unverified") if counts[s])
    summary = (
        f"Wrote {output} with {wording.counted(len(rows) - counts['lost'], 'tensor')}{': ' if kept else ''}{kept}."
    )
    if counts["lost"]:
        summary += f" {counts['lost']:,} {'is' if counts['lost'] == 1 else 'are'} lost."
    elif lacks_names(exam) and not any(row.filled_from for row in rows):
        summary += " Others may be lost."
    elif not exam.faults:
        summary += " Nothing was damaged."
    source = exam.index.source if exam.index else None
    return Analysis(
        _result(summary, output, kind, rows, source), tuple(findings), tuple(_unchecked(exam, rows, source))
    )


def _causes(exam: Examination) -> Iterator[Finding]:
    """The input's damage is the reason for the job, not a failure of it, unless the output still has it."""
    companions = {part.path for part in exam.best.parts if part.purpose in ("asset", "side", "graph")}
    for fault, finding in zip(exam.faults, advice.findings_for(exam.faults, exam), strict=True):
        is_uncured = fault.code in _UNCURED or (fault.path in companions and not fault.mended)
        yield replace(finding, severity="warning") if is_uncured else replace(finding, severity="note", fix=None)


def _how_to_load(exam: Examination, rows: Sequence[SalvagedTensor], kind: Kind) -> str:
    if keras := exam.best.keras if exam.best.format.keras else None:
        options = "by_name=True, skip_mismatch=True" if keras.layout == "named" else "skip_mismatch=True"
        return f"build the model and call load_weights(path, {options})"
    if any(ATTRIBUTES in row.name for row in rows):
        if kind == "saved_model":
            return "pass tf.saved_model.load the option allow_partial_checkpoint=True, and assign them"
        return "restore as usual, which leaves them at their initial values"
    return "restore with a Saver whose var_list leaves them out"


def _losses(exam: Examination, rows: Sequence[SalvagedTensor], kind: Kind) -> Iterator[Finding]:
    fix = f"{_FILL} Or {_how_to_load(exam, rows, kind)}."
    if lost := [row for row in rows if row.status == "lost"]:
        vital = [row for row in lost if row.role not in ("optimizer", "bookkeeping")]
        names = wording.listed(row.label for row in vital or lost)
        what = "" if vital else " The model's weights are all there."
        joint = ", among them" if vital and vital != lost else ":"
        message = f"{wording.counted(len(lost), 'tensor is', 'tensors are')} lost{joint} {names}.{what}"
        size = sum(row.bytes or 0 for row in lost)
        repair = "Run again with --repair-bits." if all(row.name in exam.guessed for row in lost) else fix
        yield codes.TENSORS_LOST.saying(
            message, [r.name for r in lost], repair, size, severity="error" if vital else "warning"
        )
    elif lacks_names(exam) and not any(row.filled_from for row in rows):
        like = next((fault.like for fault in exam.faults if fault.like), "a checkpoint of the same model")
        yield codes.NAMES_LOST(fix=f"Run again with --like {like}." if exam.index else fix)


def _repairs(rows: Sequence[SalvagedTensor]) -> Iterator[Finding]:
    if guessed := [row for row in rows if row.false_repair_chance]:
        worst = max(row.false_repair_chance or 0 for row in guessed)
        yield codes.BITS_REPAIRED(
            [r.name for r in guessed],
            severity="warning" if worst > 1e-3 else "note",
            labels=[row.label for row in guessed],
            odds=odds(worst),
        )
    if unplaced := [row.name for row in rows if row.status != "lost" and row.name.startswith(ORPHANAGE + "/")]:
        yield codes.UNPLACED_TENSORS(unplaced, group=ORPHANAGE)
    if filled := [row for row in rows if row.filled_from]:
        foreign = [row for row in filled if row.status == "unverified"]
        caveat = (
            f"{len(foreign):,} of them with other values than were saved here" if foreign else "with matching checksums"
        )
        yield codes.TENSORS_FILLED(
            [row.name for row in filled],
            severity="warning" if foreign else "note",
            source=filled[0].filled_from,
            caveat=caveat,
            labels=[row.label for row in filled],
        )


def _about_output(exam: Examination, output: str, kind: Kind) -> Iterator[Finding]:
    if exam.given.format.is_saved_model and kind == "bundle":
        yield codes.GRAPH_LOST([output])
    if exam.index and exam.index.source and any(fault.code == codes.MISMATCHED_FILES for fault in exam.faults):
        yield codes.OTHER_SAVE([exam.index.source])
    yield from unloadable_name(output, kind, like=exam.given.path)
    yield from other_latest(output, kind)


def _unchecked(exam: Examination, rows: Sequence[SalvagedTensor], source: str | None) -> Iterator[str]:
    unverified = [
        row for row in rows if row.status == "unverified" and not row.filled_from and row.name in exam.unverified
    ]
    tensors = wording.counted(len(unverified), "tensor")
    if unverified and source:
        yield (
            f"the values of {tensors}: the layout of {source} fits, but a rebuilt index has fresh checksums and "
            "proves nothing about the data"
        )
    elif unverified:
        yield f"the values of {tensors}, which no checksum of the input covers"
