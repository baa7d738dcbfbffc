"""Which graph of an artifact is meant, and what its inputs and outputs are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ckptscope.errors import UnsupportedError, UsageError
from ckptscope.graphs.endpoints import Candidate, infer_outputs
from ckptscope.graphs.entry_points import dense_tensors
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import SOURCE_OPS
from ckptscope.graphs.shapes import MaybeShape
from ckptscope.graphs.switches import TrainingSwitch, find_switches
from ckptscope.graphs.wiring import Edge, ancestors
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph
from ckptscope.storage import paths
from ckptscope.storage.files import find_file

_USUAL_SIGNATURES = ("serving_default", "serve", "predict", "default", "__call__")


@dataclass(frozen=True)
class Interface:
    """Each dict leads from a signature's key, or else a node's name, to a top-level tensor spelled `node:index`."""

    index: GraphIndex
    switches: list[TrainingSwitch]
    signature: str | None
    inputs: dict[str, str]
    outputs: dict[str, str]
    declared: dict[str, MaybeShape] = field(default_factory=dict)  # the shapes of a signature's inputs, by tensor
    labels: dict[str, str] = field(default_factory=dict)
    candidates: tuple[Candidate, ...] = ()

    def tensor(self, name: str) -> str | None:
        """The top-level tensor that `node` or `node:index` names."""
        edge = self.index.top.wiring.edge(name)
        return edge and _tensor(edge)


def no_such(path: str, what: str, name: str, known: Iterable[str]) -> UsageError:
    names = list(dict.fromkeys(known))
    if close := wording.nearest(name, names):
        hint = f"the nearest {'is' if len(close) == 1 else 'are'} {wording.listed(close)}"
    else:
        hint = f"it has {wording.listed(names, 5) or 'none'}"
    return UsageError(path, f"has no {what} named {name}; {hint}")


def _without_graph(artifact: Artifact) -> str:
    if any(part.purpose == "graph" for part in artifact.parts):
        return f"its graph is damaged; {wording.command('verify', artifact.path)} says how"
    if beside := find_file(paths.join(artifact.location.folder, "graph.pbtxt")):
        return f"holds no graph, but one lies beside it: {wording.command('graph', beside.path)}"
    return f"holds no graph and no model config; {wording.command('ls', artifact.path)} lists its tensors"


def choose_graph(artifact: Artifact, tags: Sequence[str] = ()) -> Graph:
    if artifact.graph is None:
        raise UnsupportedError(artifact.path, _without_graph(artifact))
    if not tags:
        return artifact.graph
    for graph in artifact.graphs:
        if {tag.lower() for tag in graph.tags} == {tag.lower() for tag in tags}:
            return graph
    raise no_such(artifact.path, "tag set", ",".join(tags), (",".join(g.tags) for g in artifact.graphs if g.tags))


def find_interface(graph: Graph | GraphIndex, path: str, signature: str | None = None) -> Interface:
    """From a signature where the graph has any, else inferred."""
    index = GraphIndex(graph) if isinstance(graph, Graph) else graph
    signatures = index.graph.signatures
    if signature is not None and signature not in signatures:
        raise no_such(path, "signature", signature, signatures)
    if signatures:
        return _from_signature(
            index, signature or next(n for n in (*_USUAL_SIGNATURES, *signatures) if n in signatures)
        )
    switches = find_switches(index)
    inferred = infer_outputs(index, {switch.node for switch in switches})
    sources = {
        edge
        for node in ancestors(inferred.outputs, controls=False, stop=SOURCE_OPS)
        for source in node.inputs
        if source.op in SOURCE_OPS and node.op not in SOURCE_OPS
        for edge in node.edges
        if edge[0] is source
    }
    return Interface(
        index,
        switches,
        None,
        _by_name(sorted(sources, key=lambda edge: (edge[0].number, edge[1]))),
        _by_name((node, 0) for node in inferred.outputs),
        labels=_by_name(inferred.labels),
        candidates=tuple(inferred.candidates),
    )


def _tensor(edge: Edge) -> str:
    return f"{edge[0].name}:{edge[1]}"


def _by_name(edges: Iterable[Edge]) -> dict[str, str]:
    return {tensor.removesuffix(":0"): tensor for tensor in map(_tensor, edges)}


def _from_signature(index: GraphIndex, name: str) -> Interface:
    """Without the tensors that the graph lacks."""
    signature, interface = index.graph.signatures[name], Interface(index, find_switches(index), name, {}, {})
    for found, infos in ((interface.inputs, signature.inputs), (interface.outputs, signature.outputs)):
        for key, reference, shape in dense_tensors(infos):
            if tensor := interface.tensor(reference):
                found[key] = tensor
                if found is interface.inputs:
                    interface.declared[tensor] = shape
    return interface
