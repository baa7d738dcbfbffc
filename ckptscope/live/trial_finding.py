"""The finding that reports a real load."""

from __future__ import annotations

from ckptscope.findings import codes
from ckptscope.model.finding import Finding
from ckptscope.model.load_trial import LoadTrial


def trial_finding(trial: LoadTrial) -> Finding:
    who = f"TensorFlow {trial.tensorflow}"
    job = f"restore {trial.path} into {trial.into}" if trial.into else f"load {trial.path}"
    if trial.outcome == "loaded":
        return codes.LIVE_LOADED([trial.path], who=who, job=job, call=trial.call)
    if trial.outcome == "partial":
        return codes.LIVE_PARTIAL(trial.not_restored, who=who, job=job)
    if trial.outcome == "not_tried":
        return codes.LIVE_NOT_TRIED([trial.path], who=who, job=job, error=trial.error)
    code = {"failed": codes.LIVE_FAILED, "crashed": codes.LIVE_CRASHED, "timeout": codes.LIVE_TIMEOUT}[trial.outcome]
    return code([trial.path], who=who, job=job, call=trial.call, error=trial.error)
