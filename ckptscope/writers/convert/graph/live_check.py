"""`--live`: the source, with its own values and with its switches fed, beside the copy."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ckptscope.errors import UsageError
from ckptscope.formats.protos import MetaGraphDef
from ckptscope.graphs import entry_points
from ckptscope.graphs.body import Body
from ckptscope.live.agreement import Agreement
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import VARIABLE_OPS, Graph
from ckptscope.writers.convert.graph.plan import GraphPlan
from ckptscope.writers.convert.graph.serving import add_saver
from ckptscope.writers.convert.graph.source import GraphSource
from ckptscope.writers.convert.graph.tables import possible_setup
from ckptscope.writers.rewrite.editing.body_editor import STRING, BodyEditor, fill_constant

CompareGraphs = Callable[..., Agreement]  # `live.graph_agreement.compare_graphs`, with its options


def compare_with_source(compare: CompareGraphs, source: GraphSource, plan: GraphPlan, copy: Artifact) -> Agreement:
    endpoints, top = plan.endpoints, plan.index.top
    feeds = {tensor: f"{name}:0" for name, (_, tensor) in endpoints.feeds.items()}
    fetches = {
        asked or key: own.tensor for (key, asked), own in zip(endpoints.fetches.items(), plan.outputs, strict=True)
    }
    if inner := [tensor for tensor in (*feeds, *fetches, *endpoints.fixed) if not top.wiring.edge(tensor)]:
        raise UsageError(source.holder.path, f"--live cannot reach {inner[0]}, which lies inside a function")
    fixed = {read: _storable(value) for tensor, value in endpoints.fixed.items() for read in _reads(top, tensor)}
    return compare(source.checkpoint or source.holder, copy, feeds, fetches, fixed, source_graph=_loadable(plan))


def _storable(value: Any) -> Any:
    return value.astype("S") if value.dtype == object else value


def _reads(top: Body, tensor: str) -> list[str]:
    """A variable cannot be fed, but what reads it can."""
    node, _ = top.wiring.locate(tensor)
    if node.op not in VARIABLE_OPS:
        return [tensor]
    return [f"{user.name}:0" for user in top.wiring.consumers()[node] if user.op in ("Identity", "ReadVariableOp")]


def _loadable(plan: GraphPlan) -> Graph:
    """The source, with what a graph.pbtxt, a frozen graph or a module leaves to its user: a saver and a setup."""
    source, meta = plan.index.graph, MetaGraphDef()
    if source.meta:
        meta.CopyFrom(source.meta)
    else:
        meta.graph_def.CopyFrom(source.graph_def)
    top = BodyEditor(Graph(source.file, meta.graph_def, meta), None)
    if not entry_points.restore_nodes(source):
        variables = ((node.name, plan.saved.of_variable(node)) for node in plan.index.top.wiring.with_op(VARIABLE_OPS))
        add_saver(meta, top, {name: saved for name, saved in variables if saved})
    setup = plan.index.top.wiring.named(possible_setup(plan.index, plan.saved))
    needed = [
        node.name for node in setup if node.name in plan.draft.graph.nodes or node.op.startswith("InitializeTable")
    ]
    meta.collection_def[entry_points.TABLE_INITIALIZERS].node_list.value.extend(needed)
    for name, (_, file) in plan.draft.assets.items():
        if name in top.nodes and top.nodes[name].op == "Const":
            fill_constant(top.nodes[name], STRING, os.fsencode(os.path.abspath(file.path)))
    return Graph(source.file, meta.graph_def, meta)
