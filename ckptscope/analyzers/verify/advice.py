"""From a fault to a finding. Salvage is suggested only where the examination showed that it achieves something."""

from __future__ import annotations

import re

from ckptscope.analyzers.verify import lost_index
from ckptscope.analyzers.verify.examination import Examination
from ckptscope.analyzers.verify.faults import Fault
from ckptscope.analyzers.verify.neighbours import Neighbours
from ckptscope.formats import bundle
from ckptscope.formats.slices import slice_key
from ckptscope.model import wording
from ckptscope.model.finding import Finding

_HOLDS_VALUES = ("index", "data", "table", "container")
_NOT_FOR_SALVAGE = ("fingerprint-mismatch", "dangling-reference", "overlapping-tensors")
_PREDICATE = re.compile(r"(is|has|had|was|does|should|seems|gained|lost|refers|lists|holds|starts) ")
_INTERRUPTED = " A save, a copy or a download was interrupted, or the disk was full."


def salvage_command(path: str, *options: str) -> str:
    return wording.command("salvage", path, "-o", wording.output_beside(path, "salvaged"), *options)


def _twin(exam: Examination) -> str | None:
    """A sibling that has every lost tensor with the very same checksum, such as a frozen layer or the object graph."""
    if not exam.failures or exam.best.kind != "bundle" or not all(failure.piece for failure in exam.failures):
        return None
    wanted = [
        bundle.Entry(slice_key(t.key, p.box) if p.box else t.key, t.dtype, (), 0, 0, p.length, p.crc or 0)
        for t, p, _ in exam.failures
        if p
    ]
    return Neighbours(lost_index.prefix_for(exam.best)).twin_of(wanted)


def _fix(fault: Fault, exam: Examination, twin: str | None) -> str:
    part = next((part for part in exam.best.parts if part.path == fault.path), None)
    is_mended = fault.mended is not None and not (part and part.error and not exam.best.tensors)
    if fault.code == "git-lfs-pointer" and not is_mended:
        return "git lfs pull"
    if fault.like:
        return salvage_command(exam.given.path, "--like", fault.like)
    is_graph = part is not None and part.purpose == "graph"
    helps = part is None or part.purpose in _HOLDS_VALUES or (is_graph and is_mended and not part.error)
    is_hopeless = fault.code == "mismatched-files" and not is_mended
    surviving = (tensor for name, tensor in exam.best.tensors.items() if name not in exam.lost)
    has_something = (
        any(tensor.role != "bookkeeping" and tensor.nbytes for tensor in surviving) or (is_graph and is_mended) or twin
    )
    if not helps or is_hopeless or not has_something or fault.code in _NOT_FOR_SALVAGE:
        return fault.advice
    options = (
        ["--repair-bits"] if any(other.guesses and (exam.guessed or not other.hits) for other in exam.faults) else []
    )
    return salvage_command(exam.given.path, *options, *(["--fill-from", twin] if twin else []))


def findings_for(faults: list[Fault], exam: Examination) -> list[Finding]:
    twin, findings = _twin(exam), []
    for fault in faults:
        names = tuple(dict.fromkeys(hit.name for hit in fault.hits))
        joint = " " if _PREDICATE.match(fault.cause) else ": "
        message = f"{fault.path}{joint}{fault.cause}."
        if fault.code == "cut-short":
            message += _INTERRUPTED
        if twin and exam.lost.intersection(names):
            message += f" {twin} has the lost tensors with the same checksums."
        at_stake = sum(hit.piece.length for hit in fault.hits if hit.piece) or None
        findings.append(
            Finding(fault.code, fault.severity, message, (fault.path, *names), _fix(fault, exam, twin), at_stake)
        )
    return findings
