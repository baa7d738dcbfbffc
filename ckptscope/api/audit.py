"""`ckptscope.audit`."""

from __future__ import annotations

import os
from dataclasses import replace

from ckptscope.analyzers.audit.against import model_variables, plan_against
from ckptscope.analyzers.audit.checks.folder import STATE_CODES
from ckptscope.analyzers.audit.combined import audit_artifact
from ckptscope.analyzers.audit.result import Audit
from ckptscope.api.error_input import ErrorInput, error_text
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.formats.rename_map import encode_rename_map
from ckptscope.live import DEFAULT_TIMEOUT, names_function
from ckptscope.live.trial_finding import trial_finding
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.load_trial import LoadTrial
from ckptscope.storage.output import Output


def audit(
    path: PathLike,
    against: object = None,
    *,
    by_name: bool = False,
    skip_mismatch: bool = False,
    error: ErrorInput = None,
    write_map: PathLike | None = None,
    force: bool = False,
    live: bool = False,
    python: PathLike | None = None,
    live_tf: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Report[Audit]:
    """Says whether a restore from `path` restores everything, and if not, why and what to do. No values are read.

    `against` is the model: the path of anything that the present code saved, or a live Keras model, `tf.Module`,
    `tf.train.Checkpoint`, graph, session, or list or dict of variables. A live object is left unchanged.
    `by_name` and `skip_mismatch` are those of Keras' `load_weights`.
    `error` is what TensorFlow raised: the exception, its text, or a `pathlib.Path` to a file with the text.
    `write_map` saves the proposed renames for `rewrite`; `force` lets it replace a file.
    `live` also tries the real load in the interpreter `python` or the release `live_tf`, for at most `timeout` seconds.
    That runs the model's code. With it, `against` can also be `"module:function"`, which builds the model there.
    """
    if against is None and (by_name or skip_mismatch or write_map):
        raise UsageError("", "--by-name, --skip-mismatch and --write-map need a model: add --against MODEL")
    is_live_object = against is not None and not isinstance(against, str | os.PathLike)
    if live and is_live_object:
        raise UsageError("", "a live object cannot be sent to another process; restore it and call assert_restored")
    function = str(against) if names_function(against) else None
    if function and not live:
        raise UsageError(function, "is no file; to call it as a function that builds the model, add --live")
    artifact = open(path)
    into = open(against) if isinstance(against, str | os.PathLike) and not function else None
    inputs = [file.path for opened in (artifact, into) if opened for file in opened.location.files]
    map_output = Output(os.fspath(write_map), inputs, force) if write_map else None
    if live_tf:
        from ckptscope.live.environments import chosen_python

        python = chosen_python(python, live_tf, live)
    plan = trial = None
    if function:
        from ckptscope.live.building import built_model

        options = {"by_name": by_name, "skip_mismatch": skip_mismatch}
        with built_model(function, artifact, python=python, timeout=timeout, **options) as (stand_in, trial):
            plan = plan_against(artifact, replace(model_variables(stand_in), path=function), by_name, skip_mismatch)
    elif into:
        plan = plan_against(artifact, model_variables(into), by_name, skip_mismatch)
    elif is_live_object:
        from ckptscope.live.objects import live_side

        with live_side(against, artifact) as model:
            plan = plan_against(artifact, model, by_name, skip_mismatch)
    told = None
    if (text := error_text(error)) is not None:
        from ckptscope.api.fixing import rehearse
        from ckptscope.diagnosis.for_audit import causes_of_error

        told = causes_of_error(text, artifact, os.fspath(path), rehearse)
    analysis = audit_artifact(artifact, plan, told, map_output.path if map_output else None)
    if map_output:
        analysis = _write_map(analysis, artifact, map_output)
    if live:
        from ckptscope.live.loading import try_load

        analysis = _with_trial(
            analysis,
            trial
            or try_load(artifact, into, by_name=by_name, skip_mismatch=skip_mismatch, python=python, timeout=timeout),
        )
    return audit_report(artifact, analysis)


def audit_report(artifact: Artifact, analysis: Analysis[Audit]) -> Report[Audit]:
    # The audit weighs the state file's problems anew.
    weighed = {finding.code for finding in analysis.findings}.intersection(STATE_CODES)
    rest = replace(artifact, findings=[finding for finding in artifact.findings if finding.code not in weighed])
    return make_report("audit", artifact.path, analysis, rest)


def _write_map(analysis: Analysis[Audit], artifact: Artifact, output: Output) -> Analysis[Audit]:
    result = analysis.result
    if not result.renames:
        note = codes.NO_RENAMES(map_file=output.path)
        return replace(analysis, findings=(*analysis.findings, note))
    comments = [
        f"From {artifact.location.name}. Each pair agrees in shape and dtype; check that it means the same too."
    ]
    output.write(encode_rename_map({one.from_: one.to for one in result.renames}, comments))
    return analysis


def _with_trial(analysis: Analysis[Audit], trial: LoadTrial) -> Analysis[Audit]:
    finding, summary = trial_finding(trial), analysis.result.summary
    if finding.severity == "error" and not any(other.severity == "error" for other in analysis.findings):
        summary = f"The real load in TensorFlow {trial.tensorflow} went wrong, for a cause that the files do not show."
    return Analysis(
        replace(analysis.result, summary=summary, live=trial), (*analysis.findings, finding), analysis.unchecked
    )
