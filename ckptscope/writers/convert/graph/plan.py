"""From a source and a request to a finished draft. Nothing is written here."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ckptscope.findings import codes
from ckptscope.graphs.batch_norm import batch_norms, left_in_training
from ckptscope.graphs.flaws import graph_flaws
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.interface import Interface, find_interface
from ckptscope.graphs.switches import RANDOM_OP
from ckptscope.graphs.wiring import ancestors
from ckptscope.model.finding import Finding
from ckptscope.releases import Release
from ckptscope.writers.convert.graph import assets, branches, portability, serving, tables
from ckptscope.writers.convert.graph.draft import GraphDraft, RefusedError
from ckptscope.writers.convert.graph.endpoints import Endpoints
from ckptscope.writers.convert.graph.inlining import inline_calls
from ckptscope.writers.convert.graph.request import GraphRequest
from ckptscope.writers.convert.graph.saved_values import SavedValues
from ckptscope.writers.convert.graph.source import GraphSource
from ckptscope.writers.convert.graph.updates import drop_updates
from ckptscope.writers.convert.graph.variables import freeze_variables
from ckptscope.writers.convert.result import CopyEndpoint


@dataclass(frozen=True)
class GraphPlan:
    index: GraphIndex  # of the source
    saved: SavedValues
    endpoints: Endpoints
    draft: GraphDraft
    inputs: list[CopyEndpoint]
    outputs: list[CopyEndpoint]
    releases: list[Release]  # of those that it is for, the ones in which nothing blocks it
    unchecked: list[str]


def plan_conversion(source: GraphSource, request: GraphRequest) -> GraphPlan:
    graph, path, is_frozen = source.graph(request.tags), source.holder.path, request.to == "frozen"
    interface = find_interface(graph, path, request.signature)
    index, endpoints = interface.index, Endpoints(interface, request, path)
    saved = SavedValues(index, source.checkpoint)
    draft = GraphDraft(index, endpoints.first_outputs(), tables.possible_setup(index, saved))
    _keep_what_predicts(draft, endpoints)
    tables.narrow_setup(draft, saved)
    assets.find_assets(draft, graph, source.holder.location.folder)
    if (stateful := freeze_variables(draft, saved)) and is_frozen:
        raise RefusedError(codes.CANNOT_FREEZE(stateful, reason="it is a variable that the graph writes to"))
    draft.record("stays a variable, since the graph writes to it", stateful)
    branches.remove_idle_dropouts(draft)
    branches.drop_idle_waits(draft)
    draft.prune()
    tables.share_tables(draft)
    if is_frozen:
        assets.embed_vocabularies(draft)
        tables.fill_on_first_use(draft)
    else:
        serving.make_variables(draft)
    targets = portability.target_releases(request.release)
    portability.make_portable(draft, targets[0])
    draft.prune()
    inputs, outputs, setup = endpoints.finish(draft)
    draft.findings += _cautions(interface, draft, endpoints, [output.tensor for output in outputs])
    if not is_frozen:
        serving.make_servable(draft, inputs, outputs, setup)
    releases, unchecked = portability.judge(draft, targets, is_saved_model=not is_frozen)
    return GraphPlan(index, saved, endpoints, draft, inputs, outputs, releases, unchecked)


def _keep_what_predicts(draft: GraphDraft, endpoints: Endpoints) -> None:
    endpoints.cut(draft)
    draft.prune(also=endpoints.feeds)
    _require_sound(draft)
    endpoints.record_fixed(draft)
    inline_calls(draft)
    endpoints.cut_inlined(draft)
    endpoints.record_fixed(draft)
    branches.fold_branches(draft)
    drop_updates(draft)
    endpoints.feed_the_rest(draft)
    draft.prune()


def _require_sound(draft: GraphDraft) -> None:
    """A flaw in a part that the outputs do not need is left behind with it."""
    path = draft.file.file.path
    for flaw in graph_flaws(GraphIndex(draft.graph), path):
        if flaw.code != codes.DUPLICATE_NODE:
            raise RefusedError(replace(flaw, severity="error"))


def _cautions(interface: Interface, draft: GraphDraft, endpoints: Endpoints, outputs: list[str]) -> Iterator[Finding]:
    index = GraphIndex(draft.graph)
    training = [scope for scope, norm in batch_norms(index.top).items() if norm.mode == "training"]
    stuck = (
        left_in_training(interface.index, [tensor for tensor in endpoints.fetches.values() if tensor])
        if training
        else []
    )
    if stuck := [scope for scope in stuck if any(own.endswith(scope) for own in training)]:
        yield codes.BATCH_NORM_IN_TRAINING(stuck)
    predicting = ancestors(index.top.wiring.named(outputs))
    if drawing := [node.name for node in index.top.wiring.nodes if RANDOM_OP.match(node.op) and node in predicting]:
        yield codes.OUTPUTS_ARE_RANDOM(drawing)
    if others := [name for name in interface.index.graph.signatures if name != interface.signature]:
        yield codes.SIGNATURES_LEFT_OUT(others)
