"""What is converted: a graph, and the checkpoint that has its values."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from ckptscope.errors import CkptscopeError, UnsupportedError
from ckptscope.graphs.interface import choose_graph
from ckptscope.graphs.saved_functions import with_signatures
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import VARIABLE_OPS, Graph
from ckptscope.readers.opening import open_path
from ckptscope.storage import paths
from ckptscope.storage.files import find_file


class GraphSource(NamedTuple):
    holder: Artifact  # of the graph
    checkpoint: Artifact | None

    @property
    def artifacts(self) -> list[Artifact]:
        return list(dict.fromkeys(filter(None, self)))

    def graph(self, tags: tuple[str, ...]) -> Graph:
        return with_signatures(self.holder, choose_graph(self.holder, tags))


def find_source(artifact: Artifact, weights: Artifact | None) -> GraphSource:
    """A training folder keeps its graph in graph.pbtxt, so either of the two leads to the other."""
    if weights and not (weights.format.is_checkpoint or weights.format.is_saved_model):
        raise UnsupportedError(weights.path, f"is {weights.format.description}; --weights takes a checkpoint here")
    if artifact.format.keras:
        cause = "is a Keras model, which holds no graph; load it, save it with model.export(PATH), and convert that"
        raise UnsupportedError(artifact.path, cause)
    folder, has_values = artifact.location.folder, artifact.format.holds_variables
    if artifact.format.is_checkpoint and not any(part.purpose == "graph" for part in artifact.parts):
        if beside := find_file(paths.join(folder, "graph.pbtxt")):
            return GraphSource(open_path(beside.path), weights or artifact)
        cause = "holds no graph, and has neither a .meta nor a graph.pbtxt beside it"
        hint = "build the model from code and export it" if artifact.object_graph else "convert GRAPH --weights PATH"
        raise UnsupportedError(artifact.path, f"{cause}; {'' if artifact.object_graph else 'name one, as in '}{hint}")
    if not (weights or has_values) and _is_training_folders_graph(artifact):
        with suppress(CkptscopeError):
            weights = latest if (latest := open_path(folder or ".")).format.is_checkpoint else None
    return GraphSource(artifact, weights or (artifact if has_values else None))


def _is_training_folders_graph(artifact: Artifact) -> bool:
    """Any other graph could belong to another model than the checkpoint beside it."""
    if artifact.location.name != "graph.pbtxt" or not artifact.graph:
        return False
    return any(node.op in VARIABLE_OPS for node in artifact.graph.graph_def.node)
