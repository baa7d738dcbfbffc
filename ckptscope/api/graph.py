"""`ckptscope.graph`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ckptscope.analyzers.graph.keras_table import measure_keras
from ckptscope.analyzers.graph.measure import Survey
from ckptscope.analyzers.graph.request import Request, ShapeLike, parse_shape
from ckptscope.analyzers.graph.result import GraphMeasure
from ckptscope.analyzers.graph.summary import parameters_note
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.model.artifact import Artifact
from ckptscope.model.capture import Capture
from ckptscope.render.dot import drawing
from ckptscope.storage import paths
from ckptscope.storage.output import Output

MAX_BATCH = 1 << 31


def graph(
    path: PathLike,
    *,
    batch: int | None = None,
    input: Mapping[str, ShapeLike] | None = None,
    output: str | Sequence[str] = (),
    signature: str | None = None,
    tags: str | Sequence[str] = (),
    inputs_of: str | None = None,
    depth: int = 1,
    dot: PathLike | None = None,
    live: bool = False,
    inputs: PathLike | None = None,
    save: PathLike | None = None,
    python: PathLike | None = None,
    live_tf: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    force: bool = False,
) -> Report[GraphMeasure]:
    """Finds a graph's inputs and outputs, and measures its parameters, FLOPs and memory.

    `batch` is the first size of each input that leaves it open, by default 1. `input` gives whole shapes by name.
    `output` names what to measure instead of the model's outputs.
    `inputs_of` shows what feeds a node or a scope, `depth` steps back. With `live`, TensorFlow runs the model on the
    arrays in the .npz file `inputs`, and the tensors that flow in are saved to the .npz file `save`.
    `dot` is a file for a Graphviz drawing. `force` lets `dot` and `save` replace a file.
    """
    _check(batch, depth, inputs_of, live, uses_live=bool(inputs or save or python))
    request = Request(
        batch,
        {name.strip(): parse_shape(name, shape, batch or 1) for name, shape in (input or {}).items()},
        _names(output),
        signature,
        _names(tags),
        inputs_of,
        depth,
    )
    artifact = open(path)
    sources = [artifact.path, *(part.path for part in artifact.parts), *([paths.from_user(inputs)] if inputs else [])]
    dot_file = None if dot is None else Output(dot, sources, force)
    if not artifact.graphs and artifact.keras:
        if live:
            raise UsageError(artifact.path, "--live needs a graph; export this Keras model as a SavedModel first")
        analysis = measure_keras(artifact, request)
        result = analysis.result
    else:
        survey = Survey(artifact, request)
        analysis = survey.analysis()
        result = analysis.result
        if live and result.inputs_of:
            target = paths.from_user(save) if save else re.sub(r"[^\w.]+", "_", result.inputs_of.name) + "-inputs.npz"
            captured = _capture(artifact, survey, inputs, target, force, python, timeout)
            result = replace(result, inputs_of=replace(result.inputs_of, captured=captured))
    if not request.outputs and request.inputs_of is None:
        result = replace(result, parameters_note=parameters_note(result.parameters, artifact))
    if dot_file:
        dot_file.write(drawing(result).encode())
        result = replace(result, drawing=dot_file.path)
    return make_report("graph", artifact.path, replace(analysis, result=result), artifact)


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    words = [given] if isinstance(given, str) else given
    return tuple(name.strip() for word in words for name in word.split(",") if name.strip())


def _check(batch: int | None, depth: int, inputs_of: str | None, live: bool, *, uses_live: bool) -> None:
    for is_wrong, cause in (
        (batch is not None and not 0 < batch <= MAX_BATCH, f"--batch must be from 1 to {MAX_BATCH:,}"),
        (depth < 1, "--depth must be at least 1"),
        (depth > 1 and inputs_of is None, "--depth needs --inputs-of NAME"),
        (live and inputs_of is None, "--live needs --inputs-of NAME, whose inputs it saves"),
        (uses_live and not live, "--inputs, --save and --python need --live; an input's shape goes in --input"),
    ):
        if is_wrong:
            raise UsageError("", cause)


def _capture(
    artifact: Artifact,
    survey: Survey,
    inputs: PathLike | None,
    target: str,
    force: bool,
    python: PathLike | None,
    timeout: float,
) -> Capture:
    from ckptscope.live.capture import capture
    from ckptscope.live.taps import Probe

    if not survey.can_run:
        raise UsageError(artifact.path, "has functions but no signature, and --live needs one")
    probes = {key: Probe(function, tensor) for key, function, tensor in survey.taps}
    arrays, interpreter = (None if given is None else paths.from_user(given) for given in (inputs, python))
    return capture(
        artifact, survey.graph, probes, survey.tensors, arrays, target, force=force, python=interpreter, timeout=timeout
    )
