"""The restore into the model that the user gave with `--against`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.audit.combined import audit_artifact
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes import misfits, names
from ckptscope.diagnosis.loading import load_code
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording

_OUTCOMES = (codes.RESTORE_RAISES, codes.NOT_RESTORED, codes.WRONG_SHAPE_RESTORED)
_CURED_BY_TAKING_VALUES = (
    *_OUTCOMES, codes.DTYPE_DIFFERS, codes.DIMENSION_CHANGED, codes.KERAS_GENERATION, codes.LAYER_COUNT_DIFFERS,
    codes.LAYER_ADDED, codes.ATTRIBUTE_RENAMED, codes.SHIFTED_WEIGHTS, codes.TRAINABLE_DIFFERS,
)  # fmt: skip
# The model shows every mismatch, and a message only the first.
SETTLED_BY_MODEL = (
    codes.NOT_IN_CHECKPOINT, codes.NOT_RESTORED, codes.UNUSED_WEIGHTS, codes.SCOPE_CHANGED, codes.NUMERIC_SUFFIX,
    codes.VARIABLE_RENAMED, codes.HISTORICAL_RENAME, codes.SHAPES_DIFFER, codes.VARIABLE_COUNT_DIFFERS,
    codes.LAYER_COUNT_DIFFERS, codes.DIMENSION_CHANGED, codes.CHECKPOINT_VS_SAVE_WEIGHTS,
)  # fmt: skip


def _audited(case: Case, plan: RestorePlan) -> Explanation | None:
    """The first cause that `audit` names, with the outcome of the restore as evidence."""
    analysis = audit_artifact(case.artifact, plan, None, None)
    own = {cause.code for cause in case.audited} - {codes.CUDNN_LAYOUT}
    errors = [finding for finding in analysis.findings if finding.severity == "error" and finding.code not in own]
    if not errors:
        return None
    cause = next((cause for cause in analysis.result.causes if cause.code not in own), None)
    if cause is None:
        return Explanation.from_finding(errors[0])
    finding = next(finding for finding in analysis.findings if finding.code == cause.code)
    evidence = [one.message for one in errors if one.code in _OUTCOMES] + [finding.message.removeprefix(cause.headline)]
    told = tuple(filter(None, map(str.strip, evidence)))
    return Explanation(cause.code, cause.headline, told, finding.fix, subjects=finding.subjects)


def against_model(case: Case) -> Iterator[Explanation]:
    if (plan := case.plan) is None or (found := _audited(case, plan)) is None:
        return
    absent = plan.having("absent") if plan.model.layout == "names" else []
    if found.output:
        yield replace(found, then=load_code(case, found.output))
    elif absent and found.code in (codes.RESTORE_RAISES, codes.OPTIMIZER_STATE_MISSING):
        lacking = f"In all, the checkpoint lacks {wording.listed(tensor.name for tensor in absent)}."
        first, *_ = names.explain_key(case, absent[0].name)
        yield replace(first, evidence=(lacking, *first.evidence), tell_apart=None)
    elif found.code == codes.TRAINABLE_DIFFERS and (nested := misfits.nested_models(case)):
        yield replace(found, fix=misfits.frozen_order(case, nested[0]).fix)
    else:
        output = wording.output_beside(plan.model.path, "restored")
        command = wording.command("rewrite", plan.model.path, "--take-from", case.path, "-o", output)
        is_cured = found.code in _CURED_BY_TAKING_VALUES and case.rehearse(command)
        yield replace(found, fix=command, then=load_code(case, output)) if is_cured else found
