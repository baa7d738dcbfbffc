"""`ckptscope.compat`."""

from __future__ import annotations

import os
from dataclasses import replace

from ckptscope.analyzers.compat.result import Compatibility
from ckptscope.analyzers.compat.target import Target, parse_release
from ckptscope.analyzers.compat.verdicts import check_compatibility
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.live.trial_finding import trial_finding
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.load_trial import LoadTrial
from ckptscope.model.progress import Progress, silent
from ckptscope.releases import Release


def compat(
    path: PathLike | None = None,
    *,
    target_tf: str | None = None,
    target_keras: str | None = None,
    target: str | None = None,
    source_tf: str | None = None,
    gpu: bool = False,
    v1_loader: bool = False,
    live: bool = False,
    python: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Report[Compatibility]:
    """Says which TensorFlow and Keras releases can use an artifact, and what blocks the others.

    Without `path`, it judges every artifact under the current folder. A release is a string such as `"1.12"`,
    `"v1.13.0-rc1"` or `"installed"`; `source_tf` states the writer. The target is a fresh process without a GPU,
    unless `gpu` is set; `v1_loader` says that it loads a SavedModel into a Session even under TensorFlow 2.

    `target` is `"tflite"` or `"tfjs"`, and asks instead what that converter will refuse.

    `live` also tries the load in the TensorFlow of `python`, which is the target if none is named. That runs the
    model's code.
    """
    if target is not None:
        from ckptscope.analyzers.compat.converting import check_conversion

        if path is None or any((target_tf, target_keras, source_tf, gpu, v1_loader, live)):
            raise UsageError("", "--target needs the PATH of one model, and no option that is about a release")
        artifact = open(path)
        return make_report("compat", artifact.path, check_conversion(artifact, target), artifact)
    consumer = Target.parse(target_tf, target_keras, gpu=gpu, v1_loader=v1_loader)
    source = parse_release(source_tf, "TensorFlow")
    if path is None:
        from ckptscope.analyzers.compat.folder import check_folder

        if live:
            raise UsageError("", "--live runs a model's code, so it needs the PATH of one model")
        return make_report("compat", os.curdir, check_folder(os.curdir, consumer, source, progress))
    artifact = open(path)
    if live:
        from ckptscope.live.loading import try_load

        analysis = _with_trial(artifact, consumer, source, try_load(artifact, python=python, timeout=timeout))
    else:
        analysis = check_compatibility(artifact, consumer, source)
    return make_report("compat", artifact.path, analysis, artifact)


def _with_trial(
    artifact: Artifact, target: Target, source: Release | None, trial: LoadTrial
) -> Analysis[Compatibility]:
    tried = Release.of(trial.tensorflow)
    target = replace(target, tensorflow=target.tensorflow or tried)
    analysis = check_compatibility(artifact, target, source)
    finding, summary, unchecked = trial_finding(trial), analysis.result.summary, analysis.unchecked
    if tried != target.tensorflow:
        unchecked += (f"a real load in {target}: {trial.python} has TensorFlow {trial.tensorflow}",)
    elif finding.severity == "error" and not any(other.severity == "error" for other in analysis.findings):
        summary = f"No: the load failed in TensorFlow {trial.tensorflow}, though the file alone shows no blocker."
    return Analysis(replace(analysis.result, summary=summary, live=trial), (finding, *analysis.findings), unchecked)
