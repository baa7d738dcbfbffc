"""A GraphDef or a MetaGraphDef, alone or as a part of a checkpoint or a SavedModel."""

from __future__ import annotations

from ckptscope.errors import CkptscopeError, DamagedError, LimitError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.formats import graph_file, impostors
from ckptscope.formats.sniff import CHUNKED_SIGNATURE, text_content
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Severity
from ckptscope.model.graph import Graph, graphs_of
from ckptscope.model.part import Part
from ckptscope.model.tensor import Tensor
from ckptscope.readers.graph_spans import graph_spans
from ckptscope.readers.parts import add_damaged, require_something
from ckptscope.storage.files import File

_HOLDS = {
    "GraphDef": "the graph, with its constants",
    "MetaGraphDef": "the graph, its constants and its saver, but no trained values",
    "SavedModel": "the graph, its functions and its signatures",
}


def read(artifact: Artifact) -> None:
    add_graph_file(artifact, artifact.location.files[0], str(artifact.format.graph))
    require_something(artifact)
    if artifact.format.holds_constants:
        artifact.load_tensors = lambda: _constants(artifact.graphs[0])


def _constants(graph: Graph) -> dict[str, Tensor]:
    return {node.name: tensor for node in graph.graph_def.node if (tensor := graph.constant(node))}


def add_meta(artifact: Artifact, file: File) -> None:
    """A checkpoint restores without its `.meta`, so damage to that is no error."""
    add_graph_file(artifact, file, "MetaGraphDef", severity="warning")


def _parse(file: File, message: str) -> graph_file.GraphFile:
    head = file.head(impostors.HEAD_BYTES)
    if head.startswith(CHUNKED_SIGNATURE) and message == "SavedModel":
        from ckptscope.formats.chunked_graph import read_chunked

        parsed = read_chunked(file)
    else:
        parsed = (graph_file.read_text if text_content(head) else graph_file.read_binary)(file, message)
    # An empty file, and many a foreign one, parses as a message that holds nothing.
    if not any(graph.graph_def.ListFields() or graph.tags for graph in graphs_of(parsed)):
        raise DamagedError(file.path, "holds no graph")
    return parsed


def add_graph_file(artifact: Artifact, file: File, message: str, severity: Severity = "error") -> CkptscopeError | None:
    """Returns why the file could not be read, if so."""
    try:
        parsed = _parse(file, message)
    except (DamagedError, LimitError, UnsupportedError) as error:
        return add_damaged(artifact, file, "graph", _HOLDS[message], error, severity=severity)
    artifact.parts.append(Part(file, "graph", _HOLDS[message]))
    artifact.graphs += graphs_of(parsed)
    if not parsed.records:  # compressed chunks have no bytes that are one node's
        artifact.span_sources.append(lambda: graph_spans(parsed, artifact.tensors if message == "GraphDef" else {}))
    if parsed.skipped_fields:
        artifact.findings.append(codes.UNKNOWN_FIELD([file.path]))
    return None
