"""`ckptscope.why`."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ckptscope.analyzers.compat.target import parse_release
from ckptscope.api.error_input import ErrorInput, error_text
from ckptscope.api.fixing import apply_fix, rehearse
from ckptscope.api.open import PathLike
from ckptscope.api.result import Report
from ckptscope.diagnosis.diagnose import diagnose
from ckptscope.diagnosis.error_text import ErrorText
from ckptscope.diagnosis.result import Diagnosis
from ckptscope.errors import UsageError
from ckptscope.live import DEFAULT_TIMEOUT, names_function
from ckptscope.model.artifact import Artifact
from ckptscope.model.progress import Progress, silent
from ckptscope.storage import paths

if TYPE_CHECKING:
    from ckptscope.analyzers.audit.plan import RestorePlan


def why(
    path: PathLike | None = None,
    *,
    error: ErrorInput = None,
    against: object = None,
    target_tf: str | None = None,
    fix: bool = False,
    output: PathLike | None = None,
    force: bool = False,
    live: bool = False,
    python: PathLike | None = None,
    live_tf: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Report[Diagnosis]:
    """Names the cause of an error and gives a fix; with no error, says what is most likely to hurt.

    `error` is the exception, its text, or a `pathlib.Path` to a file with the text. Without `path`, the model is the
    one that the error names, or else one under the current folder. `against` is the model that the code builds, as
    for `audit`; `"module:function"` needs `live`. `target_tf` is the program's TensorFlow, which a traceback often
    gives away. `fix` runs the fix, if that is one of our commands, and writes the copy `output`.
    """
    if fix != (output is not None):
        raise UsageError("", "--fix writes a copy; name it with -o" if fix else "-o names the copy that --fix writes")
    if live != names_function(against):
        cause = "--live only builds a model: give --against module:function"
        raise UsageError(
            "" if live else str(against), cause if live else "is no file; to call it as a function, add --live"
        )
    if live_tf:
        from ckptscope.live.environments import chosen_python

        python = chosen_python(python, live_tf, live)
    text = error_text(error)
    found, analysis = diagnose(
        None if path is None else paths.from_user(path),
        ErrorText() if text is None else ErrorText.read(text),
        target=parse_release(target_tf, "TensorFlow"),
        plan_for=partial(_plan, against=against, python=python, timeout=timeout),
        rehearse=rehearse,
        progress=progress,
    )
    if output is not None:
        analysis = apply_fix(analysis, paths.from_user(output), force, progress)
    return Report("why", found, analysis.result, analysis.findings, tuple(dict.fromkeys(analysis.unchecked)))


def _plan(artifact: Artifact, against: object, python: PathLike | None, timeout: float) -> RestorePlan | None:
    if against is None:
        return None
    from ckptscope.analyzers.audit.against import model_variables, plan_against
    from ckptscope.api.open import open

    if names_function(against):
        from ckptscope.live.building import built_model

        with built_model(str(against), artifact, python=python, timeout=timeout) as (stand_in, _):
            return plan_against(artifact, replace(model_variables(stand_in), path=str(against)), False, False)
    if isinstance(against, str | os.PathLike):
        return plan_against(artifact, model_variables(open(against)), False, False)
    from ckptscope.live.objects import live_side

    with live_side(against, artifact) as model:
        return plan_against(artifact, model, False, False)
