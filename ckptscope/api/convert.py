"""`ckptscope.convert`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from ckptscope.analyzers.graph.outline import outline_of
from ckptscope.analyzers.graph.request import ShapeLike
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report
from ckptscope.errors import UsageError
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.live.environments import chosen_python
from ckptscope.live.graph_agreement import compare_graphs
from ckptscope.live.keras_agreement import compare_keras_models
from ckptscope.model.artifact import Artifact
from ckptscope.model.progress import Progress, silent
from ckptscope.releases import FIRST_TENSORFLOW_WITH_KERAS_3, Release
from ckptscope.storage import paths
from ckptscope.writers.convert.graph.request import parse_request
from ckptscope.writers.convert.graph.run import convert_graph, graph_output
from ckptscope.writers.convert.graph.source import find_source
from ckptscope.writers.convert.keras_model import convert_keras
from ckptscope.writers.convert.keras_target import HDF5_ENDINGS, keras_target
from ckptscope.writers.convert.result import Conversion
from ckptscope.writers.destination import input_paths, model_output
from ckptscope.writers.rewrite.request import parse_pairs, parse_target

FORMS = ("keras3", "keras2", "saved-model", "frozen")


def convert(
    path: PathLike,
    output: PathLike | None = None,
    *,
    to: str | None = None,
    target_tf: str | None = None,
    weights: PathLike | None = None,
    custom: str | Sequence[str] | Mapping[str, str] = (),
    input_shape: str | None = None,
    fetch: str | Sequence[str] = (),
    feed: str | Sequence[str] | Mapping[str, ShapeLike | None] = (),
    set: str | Sequence[str] | Mapping[str, object] = (),
    signature: str | None = None,
    tags: str | Sequence[str] = (),
    live: bool = False,
    live_tf: str | None = None,
    python: PathLike | None = None,
    inputs: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    dry_run: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Report[Conversion]:
    """Writes the same model for another Keras, or for inference, and reads it again before it appears.

    `to` is one of `FORMS`; by default the source, the output's name and `target_tf` decide. `custom` takes
    `LAYER=CLASS`, `feed` takes `NODE` or `NODE=SHAPE`, and `set` takes `NODE=VALUE`; each also takes a mapping. `live`
    runs source and copy, and publishes only if they agree. `dry_run` needs no `output`. A model that has no exact form
    writes nothing, and its report has an error finding.
    """
    given = None if output is None else paths.from_user(output)
    if given is None and not dry_run:
        raise UsageError(paths.from_user(path), "name the output with -o, or see the plan with --dry-run")
    release = None if target_tf is None else parse_target(target_tf)
    opened = cache(partial(open, path))
    graph_flags = {"fetch": fetch, "feed": feed, "set": set, "signature": signature, "tags": tags}
    form = _chosen_form(to, given, release, lambda: any(graph_flags.values()) or _is_graph(opened()))
    is_graph = form in ("saved-model", "frozen")
    for flag, value in ({"custom": custom, "input-shape": input_shape} if is_graph else graph_flags).items():
        if value:
            raise UsageError("", f"--{flag} does not apply to --to {form}")
    live_options: dict[str, Any] | None = None
    if live or live_tf:
        arrays = None if inputs is None else paths.from_user(inputs)
        live_options = {"inputs": arrays, "python": chosen_python(python, live_tf, live), "timeout": timeout}
    if is_graph:
        request = parse_request(form, fetch, feed, set, signature, tags, release)
        source = find_source(opened(), None if weights is None else open(weights))
        copy = None if given is None else graph_output(given, source, request, force)
        compare_run = partial(compare_graphs, **live_options) if live_options else None
        return make_report(
            "convert", opened().path, convert_graph(source, request, copy, progress, compare_run, dry_run)
        )
    target = keras_target(form, release, given, dict(parse_pairs(custom, "--custom", "LAYER=CLASS")), input_shape)
    artifact, destination, compare = open(path, weights=weights), None, None
    if given is not None:
        kind, name = ("keras_h5", "model.h5") if target.is_hdf5 else ("keras_zip", "model.keras")
        destination = model_output(given, kind, input_paths(artifact), force, name=name)
        if not destination.path.endswith(HDF5_ENDINGS if target.is_hdf5 else ".keras"):
            raise UsageError(given, f"Keras tells the format by the name; end it in {name.removeprefix('model')}")
    if live_options:
        generation = 3 if form == "keras3" else 2
        compare = partial(compare_keras_models, artifact, generation=generation, target_tf=target_tf, **live_options)
    analysis = convert_keras(artifact, target, destination, progress, compare, dry_run)
    if analysis.result.changes:
        analysis = replace(analysis, result=replace(analysis.result, outline=outline_of(artifact)))
    return make_report("convert", artifact.path, analysis)


def _is_graph(artifact: Artifact) -> bool:
    return bool(artifact.format.is_checkpoint or (artifact.graphs and not artifact.keras))


def _chosen_form(to: str | None, output: str | None, release: Release | None, is_graph: Callable[[], bool]) -> str:
    name = (output or "").lower()
    if to is not None:
        form = to.strip().lower().replace("_", "-").replace("savedmodel", "saved-model")
        if form not in FORMS:
            raise UsageError("", f"--to takes {', '.join(FORMS)}, not {to}")
        return form
    if name.endswith(".pb"):
        return "frozen"
    if not name.endswith((*HDF5_ENDINGS, ".keras")) and is_graph():
        return "saved-model"
    is_for_keras_2 = release < FIRST_TENSORFLOW_WITH_KERAS_3 if release else name.endswith(HDF5_ENDINGS)
    return "keras2" if is_for_keras_2 else "keras3"
