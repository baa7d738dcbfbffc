"""The cause of an error, in the form and with the codes that `audit --error` reports."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.diagnosis.case import Case, Rehearsal
from ckptscope.diagnosis.error_text import ErrorText
from ckptscope.diagnosis.explaining import explain_error, unknown_error
from ckptscope.diagnosis.result import Explanation
from ckptscope.diagnosis.subject import path_as_passed
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact

_OF_THE_INSTALLATION = ("unknown-op", "graph-too-new", "key-error", "keras-config", "bytecode")


def _damaged(case: Case) -> Iterator[Explanation]:
    """`audit` reads no values, so it leaves the details to `verify`."""
    error, fault = case.error, next((part.error for part in case.artifact.parts if part.error), None)
    if error.has("nothing-there") and (incomplete := case.audit_found(codes.INCOMPLETE_CHECKPOINT)):
        yield Explanation.from_audit(incomplete, "error")
    elif fault if error.has("not-a-checkpoint", "not-hdf5") else error.has("damage"):
        evidence = (
            f"{fault}." if fault else "Every file has its full size, so a value is damaged, or another copy was read."
        )
        fix = wording.command("verify", case.path)
        yield Explanation(
            codes.DAMAGED_CHECKPOINT, "The file that was read is damaged.", (evidence,), fix, subjects=(case.path,)
        )


def causes_of_error(text: str, artifact: Artifact, given: str, rehearse: Rehearsal) -> list[Cause]:
    error = ErrorText.read(text)
    case = Case(artifact, error, path_as_passed(error, artifact.location) or given, rehearse)
    found, *_ = [*_damaged(case)] or explain_error(case) or [unknown_error(error.text)]
    if (
        error.has(*_OF_THE_INSTALLATION)
        and found.code != codes.UNKNOWN_ERROR
        and not error.has("no-kernel", "unknown-signature")
    ):
        found = replace(found, code=codes.OTHER_RELEASE)
    fix = wording.command("why", case.path, "--error", "-") if found.first else found.fix
    return [Cause(found.code, found.headline, " ".join(found.evidence), found.subjects, fix, severity=found.severity)]
