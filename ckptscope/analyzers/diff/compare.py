"""Compares whatever two artifacts both hold, and says what they do not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from ckptscope.analyzers.diff.configs import compare_models, compare_training, described_model
from ckptscope.analyzers.diff.folding import changed_layers
from ckptscope.analyzers.diff.graphs import compare_graphs
from ckptscope.analyzers.diff.interface import asset_changes, signature_changes
from ckptscope.analyzers.diff.membership import collection_changes
from ckptscope.analyzers.diff.nodes import GraphComparison
from ckptscope.analyzers.diff.result import GraphChange, Noise, SettingChange
from ckptscope.analyzers.diff.scope import Scope, function_scope
from ckptscope.analyzers.diff.tensors import TensorComparison, compare_tensors
from ckptscope.errors import CkptscopeError, UnsupportedError
from ckptscope.graphs.body import function_stem
from ckptscope.keras.description import Layer
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph
from ckptscope.model.pairing import Pairing
from ckptscope.model.progress import Progress, silent
from ckptscope.model.wording import counted, listed
from ckptscope.weights.gap import Tolerance
from ckptscope.weights.matching import WeightSet


@dataclass
class Comparison:
    """Everything that was found, before it is folded and judged."""

    a: Artifact
    b: Artifact
    scope: Scope
    tolerance: Tolerance
    structure_only: bool
    graphs: list[tuple[Graph, Graph, GraphComparison]] = field(default_factory=list)  # the served pair first
    has_configs: bool = False
    tensors: TensorComparison | None = None
    settings: list[SettingChange] = field(default_factory=list)
    noise: list[Noise] = field(default_factory=list)
    unreadable: dict[str, CkptscopeError] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)

    @property
    def graph_changes(self) -> list[GraphChange]:
        layers = changed_layers(self.settings)
        return [
            c._replace(kind="consequence")
            if c.kind == "cause" and layers and layers.holds_node(c.function, c.node)
            else c
            for _, _, found in self.graphs
            for c in found.changes
            if not (self.structure_only and c.kind == "values")
        ]

    def both_have(self, what: str, in_a: object, in_b: object) -> bool:
        if bool(in_a) != bool(in_b):
            self.unchecked.append(f"the {what}, which only {(self.a if in_a else self.b).path} holds")
        return bool(in_a and in_b)


def _names(artifact: Artifact, model: Layer | None) -> Iterator[str]:
    for graph in artifact.graphs:
        for function, node in graph.iter_nodes():
            yield f"{function_scope(function and function_stem(function))}/{node.name}"
    for tensor in artifact.tensors.values():
        yield from (tensor.name, tensor.label)
    yield from (layer.name for layer in (model.walk() if model else ()))


def _add_graphs(found: Comparison, frozen: frozenset[str]) -> None:
    a, b = (sorted(side.graphs, key=lambda graph: "serve" not in graph.tags) for side in (found.a, found.b))
    pairing = Pairing(a, b)
    pairing.match(lambda graph: frozenset(graph.tags))
    pairing.match(lambda graph: True, evenly=False)
    for x, y in ((x, pairing.pairs[x]) for x in a if x in pairing.pairs):
        graphs = compare_graphs(x, y, found.scope, found.tolerance, frozen)
        found.graphs.append((x, y, graphs))
        found.noise += graphs.noise
        found.unreadable |= graphs.unreadable
        if graphs.crowded:
            found.unchecked.append(f"some calls of {listed(dict.fromkeys(graphs.crowded))}, past the limit of pairs")
        if x.meta and y.meta:
            partners = graphs.node_pairs[None, None]
            found.settings += [c for c in collection_changes(x, y, partners) if found.scope.holds_node(None, c.name)]
            if not found.scope.names:
                found.settings += signature_changes(x, y, partners)
    if found.a.format.is_saved_model and found.b.format.is_saved_model and not found.scope.names:
        tags = [tuple(sorted(",".join(sorted(graph.tags)) for graph in graphs)) for graphs in (a, b)]
        if tags[0] != tags[1]:
            found.settings.append(SettingChange("signature", "(graphs)", "tags", tags[0], tags[1]))
        found.settings += asset_changes(found.a, found.b)


def _add_configs(found: Comparison, old: Layer, new: Layer) -> None:
    assert found.a.keras and found.b.keras
    configs = compare_models(old, new, found.scope, found.a.keras.version == found.b.keras.version)
    if old.generation == new.generation:
        compare_training(configs, found.a, found.b)
    found.has_configs = True
    found.settings += configs.changes
    found.noise += configs.noise
    if configs.noise:
        found.unchecked.append(f"{counted(len(configs.noise), 'setting')} that only one of the Keras versions stores")


def _add_tensors(found: Comparison, a: WeightSet, b: WeightSet, progress: Progress) -> None:
    tolerance = None if found.structure_only else found.tolerance
    tensors = found.tensors = compare_tensors(a, b, found.scope, tolerance, found.a.format == found.b.format, progress)
    found.noise += tensors.noise
    found.unreadable |= tensors.unreadable
    for side in (found.a, found.b):
        if any(part.state != "present" and part.purpose in ("index", "table", "container") for part in side.parts):
            found.unchecked.append(f"whether the tensors that {side.path} lacks were lost to its damage")
    if tensors.left_out:
        count, names = counted(len(tensors.left_out), "tensor"), listed((t.label for t in tensors.left_out), 2)
        found.unchecked.append(f"{count} of training state without a counterpart in the other format: {names}")


def _add_conversion(found: Comparison, old: Layer, new: Layer, progress: Progress) -> bool:
    """Whether one is the other as `convert` writes it, and plain comparison would call that a change."""
    from ckptscope.analyzers.diff.conversion import as_converted

    a, b = found.a, found.b
    same_writer = a.producer == b.producer
    if old.generation == new.generation and not compare_models(old, new, Scope(()), same_writer).changes:
        return False
    forward = None if b.graphs else as_converted(a, b)
    backward = None if a.graphs else as_converted(b, a)
    ways = [(a, forward), (b, backward and backward[::-1])]
    # Either may be the source, and a weight that is scaled there and back is rounded twice.
    fitting = [(source, weights) for source, weights in ways if weights]
    if not fitting:
        return False
    if len(fitting) > 1 and not found.structure_only:
        first = compare_tensors(*fitting[0][1], found.scope, found.tolerance, a.format == b.format, silent)
        fitting = fitting[1:] if first.changes else fitting
    source, weights = fitting[0]
    _add_tensors(found, weights[0], weights[1], progress)
    found.has_configs = True
    found.unchecked.append(
        f"the compile settings and the optimizer's state: {source.path} was compared as convert translates it"
    )
    return True


def compare(
    a: Artifact, b: Artifact, scope: Scope, tolerance: Tolerance, structure_only: bool, progress: Progress = silent
) -> Comparison:
    old, new = described_model(a), described_model(b)
    scope.check(chain(_names(a, old), _names(b, new)), a.path)
    found, stocks = Comparison(a, b, scope, tolerance, structure_only), (WeightSet.of(a), WeightSet.of(b))
    if old and new and (a.producer, a.format) != (b.producer, b.format) and _add_conversion(found, old, new, progress):
        return found
    if found.both_have("tensors", stocks[0].tensors, stocks[1].tensors):
        _add_tensors(found, *stocks, progress)
    if found.both_have("graph", a.graphs, b.graphs):
        is_frozen = found.tensors is not None and stocks[0].naming == stocks[1].naming == "frozen"
        _add_graphs(found, frozenset(found.tensors.paired_names if found.tensors and is_frozen else ()))
    if found.both_have("Keras config", old, new) and old and new:
        _add_configs(found, old, new)
    if not (found.tensors or found.graphs or found.has_configs):
        raise UnsupportedError(
            a.path, f"has no graph, config or tensors that {b.path} has too, so nothing can be compared"
        )
    return found
