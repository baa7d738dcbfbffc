"""Which graph of an artifact is meant, and what its inputs and outputs are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ckptscope.analyzers.graph import shapes
from ckptscope.analyzers.graph.endpoints import infer_outputs
from ckptscope.analyzers.graph.feeding import SOURCE_OPS
from ckptscope.analyzers.graph.result import Candidate
from ckptscope.analyzers.graph.shapes import MaybeShape
from ckptscope.analyzers.graph.wiring import Edge, Wiring, op_definitions
from ckptscope.errors import UnsupportedError, UsageError
from ckptscope.formats.schema import Message
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph
from ckptscope.storage import paths
from ckptscope.storage.files import find_file

_USUAL_SIGNATURES = ("serving_default", "serve", "predict", "default", "__call__")


@dataclass(frozen=True)
class Interface:
    """Each dict leads from a signature's key, or else a node's name, to a top-level tensor spelled `node:index`."""

    wiring: Wiring
    signature: str | None
    inputs: dict[str, str]
    outputs: dict[str, str]
    declared: dict[str, MaybeShape] = field(default_factory=dict)  # the shapes of a signature's inputs, by tensor
    labels: dict[str, str] = field(default_factory=dict)
    candidates: tuple[Candidate, ...] = ()
    lost: tuple[str, ...] = ()  # tensors that the signature names and the graph lacks

    def tensor(self, name: str) -> str | None:
        """The top-level tensor that `node` or `node:index` names."""
        edge = self.wiring.edge(name)
        return _tensor(self.wiring, edge) if edge[0] >= 0 else None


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


def find_interface(graph: Graph, path: str, signature: str | None = None) -> Interface:
    """From a signature where the graph has any, else inferred."""
    definitions, signatures = op_definitions(graph), graph.signatures
    wiring = Wiring(graph.graph_def.node, definitions)
    if signature is not None and signature not in signatures:
        raise no_such(path, "signature", signature, signatures)
    if signatures:
        name = signature or next(name for name in (*_USUAL_SIGNATURES, *signatures) if name in signatures)
        return _from_signature(wiring, name, signatures[name])
    inferred = infer_outputs(graph, wiring, definitions)
    needed = wiring.ancestors(inferred.outputs, controls=False, stop=SOURCE_OPS)
    sources = {
        edge
        for number in needed
        if wiring.ops[number] not in SOURCE_OPS
        for edge in wiring.inputs[number]
        if edge[0] >= 0 and wiring.ops[edge[0]] in SOURCE_OPS
    }
    return Interface(
        wiring,
        None,
        _by_name(wiring, sorted(sources)),
        _by_name(wiring, ((number, 0) for number in inferred.outputs)),
        labels=_by_name(wiring, inferred.labels),
        candidates=tuple(inferred.candidates),
    )


def _tensor(wiring: Wiring, edge: Edge) -> str:
    return f"{wiring.names[edge[0]]}:{edge[1]}"


def _by_name(wiring: Wiring, edges: Iterable[Edge]) -> dict[str, str]:
    return {(tensor := _tensor(wiring, edge)).removesuffix(":0"): tensor for edge in edges}


def _dense_parts(infos: Mapping[str, Message]) -> Iterator[tuple[str, str, MaybeShape]]:
    """The key, tensor and shape of each entry. A sparse or a ragged one has several."""
    for key, info in sorted(infos.items()):
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name"), None
        elif info.HasField("composite_tensor"):
            for number, component in enumerate(info.composite_tensor.components):
                yield f"{key}/{number}", component.name, None
        else:
            yield key, info.name, shapes.from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None


def _from_signature(wiring: Wiring, name: str, signature: Message) -> Interface:
    lost, declared = [], {}
    inputs: dict[str, str] = {}
    outputs: dict[str, str] = {}
    for found, infos in ((inputs, signature.inputs), (outputs, signature.outputs)):
        for key, tensor, shape in _dense_parts(infos):
            if (edge := wiring.edge(tensor))[0] < 0:
                lost.append(f"the signature {name} ← {tensor}")
                continue
            found[key] = _tensor(wiring, edge)
            if found is inputs:
                declared[found[key]] = shape
    return Interface(wiring, name, inputs, outputs, declared, lost=tuple(lost))
