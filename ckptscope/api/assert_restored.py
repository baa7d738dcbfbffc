"""`ckptscope.assert_restored`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from ckptscope.analyzers.audit.against import plan_against
from ckptscope.analyzers.audit.combined import audit_artifact
from ckptscope.analyzers.audit.result import Audit
from ckptscope.analyzers.audit.single_artifact import VALUES_UNREAD
from ckptscope.analyzers.audit.values import accept_renamed, differing_values
from ckptscope.api.audit import audit_report
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report
from ckptscope.errors import RestoreError, UsageError
from ckptscope.findings import codes
from ckptscope.live.objects import live_side
from ckptscope.model.finding import Analysis

# These say what a restore may do. The values say what this one did.
_FORECASTS = (codes.STALE_STATE_FILE, codes.UNREADABLE_STATE_FILE)


def assert_restored(
    path: PathLike | None,
    model: object,
    *,
    ignore: str | Sequence[str] = (),
    by_name: bool = False,
    skip_mismatch: bool = False,
) -> Report[Audit]:
    """Compares a live model's values with the saved ones, bit for bit, and raises `RestoreError` with the explanation.

    Call it right after the restore. `model` is the object that was restored: a Keras model, `tf.Module`,
    `tf.train.Checkpoint`, session, or list or dict of variables. It is left unchanged.
    Training state that only one side has is no failure. `ignore` takes finding codes and patterns of variables that
    may be missed. `by_name` and `skip_mismatch` are those that `load_weights` was given.
    """
    if path is None:
        raise RestoreError(
            "",
            "nothing was restored: the path is None, as tf.train.latest_checkpoint returns it for a missing or "
            "stale state file",
        )
    if isinstance(model, str | os.PathLike):
        raise UsageError(
            os.fspath(model), "is a path, and assert_restored needs a live object; diff compares two files"
        )
    artifact = open(path)
    with live_side(model, artifact) as side:
        plan = plan_against(artifact, side, by_name, skip_mismatch)
        analysis = audit_artifact(artifact, plan, None, None)
        if renames := analysis.result.renames:
            accept_renamed(plan, {rename.from_: rename.to for rename in renames})
            analysis = audit_artifact(artifact, plan, None, None)
        differences = tuple(differing_values(plan))
    unchecked = [gap for gap in analysis.unchecked if gap != VALUES_UNREAD]
    unchecked += ["The values of the recurrent layers that Keras converts as it loads them."] * bool(plan.converted)
    unchecked += ["The contents of tables and iterators."] * bool(plan.consumed)
    summary = (
        "The model does not hold the saved values." if differences and not plan.missed else analysis.result.summary
    )
    findings = tuple(replace(f, severity="warning") if f.code in _FORECASTS else f for f in analysis.findings)
    report = audit_report(
        artifact, Analysis(replace(analysis.result, summary=summary), differences + findings, tuple(unchecked))
    )
    report = report.ignoring(*([ignore] if isinstance(ignore, str) else ignore))
    if report.exit_status():
        raise RestoreError(artifact.path, report.to_text())
    return report
