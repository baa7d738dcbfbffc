"""`ckptscope.info`."""

from __future__ import annotations

from dataclasses import replace

from ckptscope.analyzers.info.describe import Info, describe
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.model.finding import Analysis


def info(path: PathLike) -> Report[Info]:
    """What the artifact is, what wrote it, what each file holds, and the call that loads it."""
    artifact = open(path)
    analysis = describe(artifact)
    if artifact.keras or artifact.graphs or artifact.format.is_checkpoint:
        from ckptscope.analyzers.compat.load_calls import checked_calls

        calls = checked_calls(artifact, analysis.result.load_calls, analysis.result.nodes or 0)
        result = replace(analysis.result, load_calls=calls.result)
        analysis = Analysis(result, analysis.findings + calls.findings, analysis.unchecked + calls.unchecked)
    return make_report("info", artifact.path, analysis, artifact)
