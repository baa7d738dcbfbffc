"""From a fault to a finding. Salvage is suggested only where the examination showed that it achieves something."""

from __future__ import annotations

from ckptscope.analyzers.verify.examination import Examination
from ckptscope.analyzers.verify.faults import Fault
from ckptscope.findings import codes
from ckptscope.findings.code import named
from ckptscope.formats import bundle
from ckptscope.formats.slices import slice_key
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.model.fix import GIT_LFS_PULL
from ckptscope.model.part import Part

_HOLDS_VALUES = ("index", "data", "table", "container")
_NOT_FOR_SALVAGE = (codes.FINGERPRINT_MISMATCH, codes.DANGLING_REFERENCE, codes.OVERLAPPING_TENSORS)
_INTERRUPTED = " A save, a copy or a download was interrupted, or the disk was full."


def salvage_command(path: str, *options: str) -> str:
    return wording.command("salvage", path, "-o", wording.output_beside(path, "salvaged"), *options)


def _twin(exam: Examination) -> str | None:
    """A sibling that has every lost tensor with the very same checksum, such as a frozen layer or the object graph."""
    if (
        not exam.failures
        or not (exam.best.bundle_header and exam.best.format.is_checkpoint)
        or not all(failure.piece for failure in exam.failures)
    ):
        return None
    wanted = [
        bundle.Entry(slice_key(t.key, p.box) if p.box else t.key, t.dtype, (), 0, 0, p.length, p.crc or 0)
        for t, p, _ in exam.failures
        if p
    ]
    return exam.neighbours.twin_of(wanted)


def _fix(fault: Fault, part: Part | None, exam: Examination, salvage: str, has_survivors: bool) -> str:
    is_mended = fault.mended is not None and not (part and part.error and not exam.best.tensors)
    if fault.code == codes.GIT_LFS_POINTER and not is_mended:
        return GIT_LFS_PULL
    if fault.like:
        return salvage_command(exam.given.path, "--like", fault.like)
    is_graph = part is not None and part.purpose == "graph"
    helps = part is None or part.purpose in _HOLDS_VALUES or (is_graph and is_mended and not part.error)
    is_hopeless = fault.code == codes.MISMATCHED_FILES and not is_mended
    has_something = has_survivors or (is_graph and is_mended)
    return (
        salvage if helps and has_something and not is_hopeless and fault.code not in _NOT_FOR_SALVAGE else fault.advice
    )


def findings_for(faults: list[Fault], exam: Examination) -> list[Finding]:
    if not faults:
        return []
    twin, parts, findings = _twin(exam), {part.path: part for part in exam.best.parts}, []
    surviving = (tensor for name, tensor in exam.best.tensors.items() if name not in exam.lost)
    has_survivors = bool(twin) or any(tensor.role != "bookkeeping" and tensor.nbytes for tensor in surviving)
    options = ["--repair-bits"] if any(f.guesses and (exam.guessed or not f.hits) for f in exam.faults) else []
    salvage = salvage_command(exam.given.path, *options, *(["--fill-from", twin] if twin else []))
    for fault in faults:
        names = tuple(dict.fromkeys(hit.name for hit in fault.hits))
        message = f"{fault.path}{': ' if fault.is_parse_error else ' '}{fault.cause}."
        if fault.code == codes.CUT_SHORT:
            message += _INTERRUPTED
        if twin and exam.lost.intersection(names):
            message += f" {twin} has the lost tensors with the same checksums."
        at_stake = sum(hit.piece.length for hit in fault.hits if hit.piece) or None
        fix = _fix(fault, parts.get(fault.path), exam, salvage, has_survivors)
        findings.append(named(fault.code).saying(message, (fault.path, *names), fix, at_stake, fault.severity))
    return findings
