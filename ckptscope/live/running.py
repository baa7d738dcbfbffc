"""Runs a stored graph in a worker, with its weights and with taps."""

from __future__ import annotations

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ckptscope.errors import UnsupportedError
from ckptscope.formats.protos import GraphDef, TensorProto
from ckptscope.graphs.entry_points import init_nodes, main_op
from ckptscope.graphs.index import GraphIndex
from ckptscope.live.loading import weights_path
from ckptscope.live.process import JobError, Worker, local_path
from ckptscope.live.taps import Record, Tap, insert_taps, records, tap_target
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph, node_name
from ckptscope.model.tensor import Tensor
from ckptscope.readers.saved_model import asset_records
from ckptscope.releases import newest_op
from ckptscope.storage import paths

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A tap can be neither compiled nor put beside a node on another device.
_DROPPED_ATTRIBUTES = ("_class", "_XlaMustCompile", "_XlaCompile", "_output_shapes")


class GraphRun(NamedTuple):
    artifact: Artifact
    graph: Graph
    targets: Sequence[str]
    feeds: Mapping[str, NDArray[Any]]  # by node or by tensor
    weights: Artifact  # whose checkpoint is restored


def _drop_uncalled_functions(graph_def: GraphDef, graph: Graph) -> None:
    """Most of a Keras export is functions for training, and importing them takes longer than the run."""
    called = GraphIndex(graph).callees(graph.graph_def.node)
    graph_def.library.Clear()
    graph_def.library.function.extend(function for name, function in graph.functions.items() if name in called)


def _make_portable(graph_def: GraphDef) -> None:
    """Clears devices, and makes every run draw the same numbers in the same order."""
    for function in graph_def.library.function:
        function.attr.pop("_XlaMustCompile", None)
    for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        for node in nodes:
            node.device = ""
            for name in _DROPPED_ATTRIBUTES:
                if name in node.attr:
                    del node.attr[name]
            definition = newest_op(node.op)
            # Otherwise the passes of a loop overlap, and a tap sees them in any order.
            if definition and "parallel_iterations" in definition.attrs:
                node.attr["parallel_iterations"].i = 1
            if definition and "seed2" in definition.attrs and not (node.attr["seed"].i or node.attr["seed2"].i):
                node.attr["seed"].i, node.attr["seed2"].i = 1, zlib.crc32(node.name.encode())


def _tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def _asset_feeds(artifact: Artifact, graph: Graph) -> dict[str, str]:
    assets = asset_records(graph)
    if not all(paths.stays_inside(asset.filename) for asset in assets):
        raise UnsupportedError(artifact.path, "names an asset outside its folder, so it is not run")
    folder = os.path.join(local_path(artifact.location.folder), "assets")
    return {asset.tensor_info.name: os.path.join(folder, asset.filename) for asset in assets}


def _setup_steps(artifact: Artifact, graph: Graph, weights: Artifact) -> Iterator[dict[str, Any]]:
    """What a loader does: it restores the variables, then fills the tables."""
    if not graph.meta:
        # A graph.pbtxt has its Saver's nodes, but no record of which they are.
        if weights.format.is_checkpoint and "save/restore_all" in graph.nodes:
            yield {"targets": ["save/restore_all"], "strings": {"save/Const:0": weights_path(weights)}, "arrays": {}}
        return
    assets, saver = _asset_feeds(artifact, graph), graph.meta.saver_def
    if saver.restore_op_name and weights.tensors:
        strings = {**assets, saver.filename_tensor_name: weights_path(weights)}
        yield {"targets": [node_name(saver.restore_op_name)], "strings": strings, "arrays": {}}
    if starters := main_op(graph) or init_nodes(graph):
        yield {"targets": list(map(node_name, starters)), "strings": assets, "arrays": {}}


@contextmanager
def tapped_run(worker: Worker, run: GraphRun, taps: Sequence[Tap]) -> Iterator[list[list[Record]]]:
    """Yields each tap's records, which last as long as the block. Taps at the top level run whatever the targets."""
    import numpy as np

    artifact, graph, targets, feeds, weights = run
    targets = [*targets, *(tap_target(number) for number, tap in enumerate(taps) if not tap.function)]
    folder = Path(tempfile.mkdtemp(dir=worker.scratch))
    try:
        (folder / "records").mkdir()
        file = replace(graph.file, root=graph.graph_def, is_text=False).copy()
        if graph.functions:
            _drop_uncalled_functions(file.root, graph)
        _make_portable(file.root)
        insert_taps(file.root, taps, folder / "records")
        with open(folder / "graph.pb", "wb") as stream:
            stream.writelines(file.encode())
        arrays = {_tensor_name(name): str(folder / f"{number}.npy") for number, name in enumerate(feeds)}
        for path, array in zip(arrays.values(), feeds.values(), strict=True):
            np.save(path, array)
        last = {"targets": list(map(node_name, targets)), "strings": _asset_feeds(artifact, graph), "arrays": arrays}
        steps = [*_setup_steps(artifact, graph, weights), last]
        try:
            worker.do(artifact.path, "run_graph", path=str(folder / "graph.pb"), steps=steps)
        except JobError as error:
            if error.cause.startswith("FailedPrecondition") and not (graph.meta and weights.tensors):
                cause = "has variables but not their values; give a checkpoint with its .meta, or a SavedModel"
                raise UnsupportedError(artifact.path, cause) from error
            raise
        yield records(folder / "records", len(taps))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def recorded_tensor(graph: Graph, name: str, record: Record) -> Tensor:
    return graph.tensor(name, TensorProto.FromString(record.path.read_bytes()))
