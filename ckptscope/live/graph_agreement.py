"""Runs a graph and its converted copy on the same inputs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ckptscope.errors import UnsupportedError
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.live.agreement import Agreement, compare_outputs
from ckptscope.live.feeds import inputs_for, make_up_arrays, match_arrays, read_arrays
from ckptscope.live.loading import load_in
from ckptscope.live.process import JobError, PythonPath, Worker, local_path, start_worker
from ckptscope.live.running import GraphRun, recorded_tensor, tapped_run
from ckptscope.live.taps import Probe, find_tap
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph, node_name

if TYPE_CHECKING:
    from ckptscope.live.agreement import Arrays


def _graph_of(artifact: Artifact) -> Graph:
    local_path(artifact.path)
    if not artifact.graph:
        raise UnsupportedError(artifact.path, "holds no graph, so --live has nothing to run")
    return artifact.graph


def _fetch(worker: Worker, run: GraphRun, tensors: Mapping[str, str]) -> Arrays:
    taps = []
    for tensor in tensors.values():
        tap = find_tap(run.graph, Probe(None, tensor))
        if not tap or not tap.output.can_be_tapped:
            raise UnsupportedError(
                run.artifact.path, f"--live cannot read {tensor}: its op or its type is not one it knows"
            )
        taps.append(tap)
    with tapped_run(worker, run, taps) as written:
        if not all(written):
            raise JobError(run.artifact.path, "an output was not computed for these inputs")
        found = [recorded_tensor(run.graph, name, records[0]) for name, records in zip(tensors, written, strict=True)]
        plain = {"string": "S", "bfloat16": "float32"}
        return {one.name: one.read().astype(plain.get(one.dtype, one.dtype)) for one in found}


def compare_graphs_in(
    worker: Worker,
    source: Artifact,
    copy: Artifact,
    feeds: Mapping[str, str],
    fetches: Mapping[str, str],
    fixed: Mapping[str, Any] | None = None,
    inputs: str | None = None,
    source_graph: Graph | None = None,
) -> Agreement:
    """`compare_graphs` in a worker that is already there."""
    import numpy as np

    graph, copy_graph = source_graph or _graph_of(source), _graph_of(copy)
    takers = inputs_for(copy_graph, fetches.values())
    arrays = read_arrays(inputs) if inputs else make_up_arrays(takers, source.path)
    # A frozen copy has no signature, and the user knows the inputs by the source's keys.
    keyed = {
        key: feeds[info.name]
        for signature in graph.signatures.values()
        for key, info in signature.inputs.items()
        if info.name in feeds
    }
    arrays = {keyed.get(name, name): array for name, array in arrays.items()} if inputs else arrays
    copy_feeds = match_arrays(takers, arrays, inputs or source.path)
    source_feeds = {name: np.asarray(value) for name, value in (fixed or {}).items()}
    source_feeds |= {name: copy_feeds[node_name(fed)] for name, fed in feeds.items() if node_name(fed) in copy_feeds}
    run = GraphRun(source, graph, (), source_feeds, source)
    first, again = (_fetch(worker, run, {name: name for name in fetches}) for _ in range(2))
    ran_in = f"TensorFlow {worker.tensorflow}"
    # A tapped run clears devices and skips the loader, either of which could hide a fault of the copy.
    if error := load_in(worker, copy).error:
        return Agreement(ran_in, ran_in, f"the copy does not load: {error}")
    try:
        outputs = _fetch(worker, GraphRun(copy, copy_graph, (), copy_feeds, copy), fetches)
    except (JobError, UnsupportedError) as failure:
        return Agreement(ran_in, ran_in, f"the copy does not run: {failure.cause}")
    return compare_outputs(Agreement(ran_in, ran_in), source.path, first, again, outputs)


def compare_graphs(
    source: Artifact,
    copy: Artifact,
    feeds: Mapping[str, str],
    fetches: Mapping[str, str],
    fixed: Mapping[str, Any] | None = None,
    *,
    source_graph: Graph | None = None,
    inputs: str | os.PathLike[str] | None = None,
    python: PythonPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Agreement:
    """`feeds` and `fetches` map tensors of the source to those of the copy, whose feeds are placeholders.

    `fixed` gives the source the values, by tensor, that the copy has built in. `source_graph` chooses among several.
    This runs the graphs' code, and raises if the source does not run.
    """
    with start_worker(python, timeout) as worker:
        path = os.fspath(inputs) if inputs else None
        return compare_graphs_in(worker, source, copy, feeds, fetches, fixed, path, source_graph)
