"""The audit of an artifact together with what else the user has: a model, an error message or both."""

from __future__ import annotations

from dataclasses import replace

from ckptscope.analyzers.audit.against import assertion, outcome_findings, unbuilt, verdict_sentence, with_verdicts
from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.causes.explain import explain
from ckptscope.analyzers.audit.checks.folder import STATE_CODES, folder_of
from ckptscope.analyzers.audit.conclusion import conclude
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.rename_fix import rename_fix
from ckptscope.analyzers.audit.result import Audit
from ckptscope.analyzers.audit.single_artifact import VALUES_UNREAD, audit_single, inspect
from ckptscope.findings import codes
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis

# With a model at hand, the comparison says better whether these matter.
_SETTLED_BY_MODEL = (codes.NO_WEIGHTS, codes.CUDNN_LAYOUT, codes.OPTIMIZER_GENERATION)


_SHIFTS = (codes.SHIFTED_WEIGHTS, codes.TRAINABLE_DIFFERS)


def audit_artifact(
    artifact: Artifact, plan: RestorePlan | None, told: list[Cause] | None, map_file: str | None
) -> Analysis[Audit]:
    """`told` explains the error message. `map_file` is where the caller is going to write the renames."""
    folder = folder_of(artifact)
    if plan is None and told is None:
        return audit_single(artifact, folder)
    own, checked = inspect(artifact, folder, for_weights=plan is not None)
    unchecked = [VALUES_UNREAD]
    told = told or []
    own = [cause for cause in own if cause.code not in {other.code for other in told}]
    if plan is None:
        unchecked.insert(0, "Other mismatches: TensorFlow stops at the first. --against MODEL shows them all.")
        return conclude("", told + own, checked, unchecked, ranked=True)
    return _against(plan, told, own, checked, plan.unchecked + unchecked, map_file)


def _still_matters(cause: Cause, plan: RestorePlan) -> bool:
    if cause.code == codes.BUILT_TWICE:
        return any(tensor.role == "weight" for tensor in plan.unused)
    return cause.code not in _SETTLED_BY_MODEL or (
        cause.code == codes.NO_WEIGHTS and not plan.saved.weights and bool(plan.model.weights)
    )


def _against(
    plan: RestorePlan,
    told: list[Cause],
    own: list[Cause],
    checked: tuple[str, ...],
    unchecked: list[str],
    map_file: str | None,
) -> Analysis[Audit]:
    waiting = list(unbuilt(plan))
    is_bare = bool(waiting) and not plan.model.weights
    causes = waiting + ([] if is_bare else explain(plan))
    renames = tuple(rename for cause in causes for rename in cause.renames)
    causes = [
        replace(cause, fix=rename_fix(plan, renames, map_file))
        if cause.renames and (map_file or not cause.fix)
        else cause
        for cause in causes
    ]
    # The model's restore does not need the checkpoint's own graph.
    own = [
        replace(cause, severity="warning") if cause.code == codes.GRAPH_MISMATCH else cause
        for cause in own
        if _still_matters(cause, plan)
    ]
    verdict = "" if is_bare else verdict_sentence(plan, any(cause.code in _SHIFTS for cause in causes))
    if plan.assumed:
        verdict += f" That assumes that {plan.assumed[0]}."
    unchecked = [*(f"Whether {assumption}." for assumption in plan.assumed), *unchecked]
    if blocker := next((cause for cause in own if cause.code in STATE_CODES and cause.severity == "error"), None):
        verdict = f"{blocker.headline} From {plan.saved.path} itself: {verdict[:1].lower()}{verdict[1:]}"
    grave = [cause for cause in own if cause.severity == "error"]
    analysis = conclude(
        verdict, told + grave + causes + [c for c in own if c.severity != "error"], checked, unchecked, ranked=True
    )
    advice = (*analysis.result.advice, *filter(None, [assertion(plan)]))
    audit = with_verdicts(
        replace(analysis.result, advice=advice, renames=renames, rename_map=map_file if renames else None), plan
    )
    outcomes = (
        ()
        if is_bare
        else tuple(
            outcome_findings(plan, {key for cause in causes for key in cause.subjects} | {r.from_ for r in renames})
        )
    )
    return Analysis(audit, outcomes + analysis.findings, analysis.unchecked)
