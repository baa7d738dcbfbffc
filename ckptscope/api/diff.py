"""`ckptscope.diff`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ckptscope.analyzers.diff.compare import compare
from ckptscope.analyzers.diff.result import Difference
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.analyzers.diff.verdict import judge
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.model.progress import Progress, silent
from ckptscope.weights.gap import Tolerance
from ckptscope.weights.matching import is_ported


def diff(
    a: PathLike,
    b: PathLike,
    *,
    scope: str | Sequence[str] = (),
    structure_only: bool = False,
    rtol: float = 0.0,
    atol: float = 0.0,
    live: bool = False,
    python: PathLike | None = None,
    inputs: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Report[Difference]:
    """Lists every difference between two models, which may be in different formats.

    `scope` narrows it to layers or name scopes. `structure_only` reads no trained value.
    Floats count as equal where `|a - b| <= atol + rtol * |b|`.
    Against a port (TFLite, ONNX, TF.js, safetensors, npz), the weights are paired by value, in `result.pairs`.

    `live` runs both models, and so their code, in the TensorFlow of `python`, and finds the first node that diverges.
    `inputs` is an .npz file; without one the input is made up. With `structure_only`, both run on the weights of `a`.
    """
    if not (0 <= rtol < float("inf") and 0 <= atol < float("inf")):
        raise UsageError("", "rtol and atol must be finite numbers from 0 up")
    if inputs and not live:
        raise UsageError("", "--inputs needs --live, which runs the models' code")
    first, second = open(a), open(b)
    scopes = Scope([scope] if isinstance(scope, str) else scope)
    if is_ported(first, second):
        from ckptscope.analyzers.diff.port import compare_port

        source, port = (first, second) if second.format.is_port else (second, first)
        if live or structure_only:
            raise UsageError(
                port.path, "is a port, which is paired by its values; leave out --live and --structure-only"
            )
        analysis = compare_port(source, port, scopes, Tolerance(rtol, atol), progress)
        return make_report("diff", first.path, analysis, first, second)
    found = compare(first, second, scopes, Tolerance(rtol, atol), structure_only, progress)
    run = None
    if live:
        from ckptscope.live.divergence import run_both

        run = run_both(found, inputs, python, timeout)
    judged = judge(found, run)
    if judged.result.changes or judged.result.tensors:
        from ckptscope.analyzers.graph.outline import outline_of

        judged = replace(judged, result=replace(judged.result, outline=outline_of(second)))
    return make_report("diff", first.path, judged, first, second)
