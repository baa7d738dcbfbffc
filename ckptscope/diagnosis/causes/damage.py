"""The bytes are not those that were saved, or the numbers in them are not sane."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.verify import Verification
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.loading import load_code
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes, numbers
from ckptscope.findings.code import Code
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.fix import PythonCode

NUMBER_CODES = frozenset(code for code in vars(numbers).values() if isinstance(code, Code))
_NO_DAMAGE = NUMBER_CODES | {codes.BAD_CHECKPOINT}


def faults_in(verified: Analysis[Verification]) -> list[Finding]:
    return [finding for finding in verified.findings if finding.severity == "error" and finding.code not in _NO_DAMAGE]


def _loses_weights(result: Verification) -> bool:
    return not result.tensors or any(not row.recoverable and row.role in ("weight", None) for row in result.damaged)


def _backup_folder(fault: Finding) -> str | None:
    folder, name = os.path.split(fault.subjects[0]) if fault.subjects else ("", "")
    is_backup = name == "latest.weights.h5" and os.path.isfile(os.path.join(folder, "training_metadata.json"))
    return folder if is_backup and folder.strip("./") else None


def damaged(verified: Analysis[Verification], case: Case | None) -> Iterator[Explanation]:
    """`case` is None where nothing of the artifact opens."""
    if not (faults := faults_in(verified)):
        return
    result, first = verified.result, faults[0]
    found = Explanation(
        first.code, result.summary, tuple(fault.message for fault in faults[:3]), first.fix, subjects=first.subjects
    )
    if (backup := _backup_folder(first)) is not None:
        advice = (
            "BackupAndRestore reads it at the start of every fit. Without it, training starts from the first epoch."
        )
        fix = PythonCode("import os", f"os.rename({backup!r}, {backup + '.unfinished'!r})")
        yield replace(found, evidence=(*found.evidence, advice), fix=fix)
    elif case and result.newest_good and result.newest_good != case.path and _loses_weights(result):
        yield replace(found, fix=load_code(case, result.newest_good))
    elif found.output is None:
        yield found
    elif _loses_weights(result):
        # Its output would lack weights, so the load would still fail.
        yield replace(found, fix=f"Get a fresh copy. If there is none, this keeps what is left: {first.fix}")
    else:
        yield replace(found, then=load_code(case, found.output) if case else None)


def diverged(verified: Analysis[Verification], case: Case) -> Iterator[Explanation]:
    for finding in verified.findings:
        if finding.code == codes.NON_FINITE:
            good = verified.result.newest_good
            fix = load_code(case, good) if good and good != case.path else finding.fix
            headline = f"{case.path} holds NaN or Inf, so whatever is computed from those tensors is NaN too."
            yield Explanation(finding.code, headline, (finding.message,), fix, subjects=finding.subjects)
