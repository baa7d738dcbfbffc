"""One pass over a graph, which groups the nodes that every release will treat alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any

from ckptscope.analyzers.compat import importer, state
from ckptscope.analyzers.compat.blocker import EXAMPLES, Blocker
from ckptscope.analyzers.compat.quirks import DETECTORS, Quirk
from ckptscope.formats.protos import AttrValue, FunctionDef, NodeDef, VersionDef
from ckptscope.graphs import entry_points
from ckptscope.graphs.body import Body
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.inference import inference_nodes
from ckptscope.graphs.wiring import ancestors
from ckptscope.model.graph import Graph, attribute, data_inputs
from ckptscope.model.tensor import Tensor
from ckptscope.releases import OpDef, Release, all_tensorflows, plain_value

NEWER_NODE_FIELDS = {"experimental_debug_info": Release(1, 13), "experimental_type": Release(2, 7)}


class Reach(IntEnum):
    """How surely a loader gets to a node."""

    STORED = 0
    """In a function that nothing at the top level calls."""
    CALLED = 1
    """At the top level, or inlined there, but off the way to the outputs."""
    NEEDED = 2
    """Restoring, initializing or an output depends on it."""


@dataclass
class Usage:
    """Nodes with the same op, device, reach and attributes of consequence."""

    op: str
    attrs: dict[str, AttrValue]
    """Of one such node."""
    device: str
    in_function: bool
    reach: Reach
    compiled: bool
    """XLA compiles it, so it needs no kernel."""
    in_branch: bool
    """In a branch or a loop body that a Session unfolds into the top-level graph."""
    quirk: Quirk | None
    inputs: int | None
    """How many data inputs it has, for an op that releases define with different numbers of them."""
    nodes: list[str] = field(default_factory=list)
    count: int = 0


@dataclass(frozen=True)
class GraphUsage:
    usages: list[Usage]
    stamp: VersionDef
    writer_ops: dict[str, OpDef]
    """The definitions that a meta graph carries."""
    is_saved_model: bool
    text_fields: dict[str, str]
    """In a text file, the newer fields that its nodes have, each with one such node."""
    has_objects: bool
    """A SavedModel of TensorFlow 2, whose loader rebuilds objects and functions and skips the top-level nodes."""
    writer_version: str
    """As a meta graph stores it."""
    is_for_training: bool
    """It has no signature, and only what inference needs has the reach NEEDED."""
    import_blockers: list[Blocker]
    """Of the top-level graph, in any release."""
    run_blockers: dict[bool, list[Blocker]]
    """Likewise, by whether the loader is eager."""


def survey(graph: Graph, *, is_saved_model: bool, tensors: Mapping[str, Tensor] | None = None) -> GraphUsage:
    """`tensors` are those of the checkpoint that comes with the graph."""
    graph_def, functions, meta_graph, index = graph.graph_def, graph.functions, graph.meta, GraphIndex(graph)
    groups: dict[tuple[Any, ...], Usage] = {}

    def add(
        nodes: Iterable[NodeDef], body: Body, reach: Reach, compiled: bool = False, in_branch: bool = False
    ) -> None:
        for node in nodes:
            op = node.op
            if op in functions:
                continue
            attrs, settled = node.attr, _settled_attributes(op)
            values = sorted(
                (name, b"" if name in settled else attrs[name].SerializeToString())
                for name in attrs
                if name[:1] != "_" or name == "_kernel"
            )
            quirk = DETECTORS[op](node, body) if op in DETECTORS else None
            inputs = len(data_inputs(node)) if _has_changed_inputs(op) else None
            traits = (node.device, body.function is not None, reach, compiled, in_branch, quirk, inputs)
            usage = groups.get(key := (op, *traits, *values))
            if usage is None:
                usage = groups[key] = Usage(op, {name: attrs[name] for name, _ in values}, *traits)
            usage.count += 1
            if usage.count <= EXAMPLES:
                usage.nodes.append(body.label(node.name))

    wiring, inference = index.top.wiring, inference_nodes(index)
    has_objects = is_saved_model and meta_graph is not None and meta_graph.HasField("object_graph_def")
    wanted, idle = [node.proto for node in wiring.nodes], list[NodeDef]()
    if inference or has_objects:
        needed = ancestors(wiring.named([*entry_points.restore_nodes(graph), *entry_points.init_nodes(graph)]))
        needed.update(inference.predicting if inference else ())
        wanted, idle = (
            [n.proto for n in wiring.nodes if n in needed],
            [n.proto for n in wiring.nodes if n not in needed],
        )
    add(wanted, index.top, Reach.NEEDED)
    add(idle, index.top, Reach.CALLED)
    run = index.callees(wanted) if inference or not has_objects else set(functions)
    inlined = index.callees(idle)
    compiled = index.callees((), (name for name, function in functions.items() if _flag(function, "_XlaMustCompile")))
    branches = index.callees(graph_def.node, only=lambda node: _flag(node, "_lower_using_switch_merge"))
    for name, function in functions.items():
        reach = Reach.NEEDED if name in run else Reach.CALLED if name in inlined else Reach.STORED
        reach = Reach.STORED if _is_gpu_alternative(function) else reach
        add(function.node_def, index.body(name), reach, name in compiled, name in branches)
    listed = meta_graph.meta_info_def.stripped_op_list.op if meta_graph else ()
    return GraphUsage(
        list(groups.values()),
        graph_def.versions,
        {op.name: OpDef.from_message(op) for op in listed},
        is_saved_model,
        _text_fields(graph),
        has_objects,
        meta_graph.meta_info_def.tensorflow_version if meta_graph else "",
        bool(inference and not graph.signatures),
        list(importer.import_blockers(index)),
        {
            eager: list(state.run_blockers(index, inference, tensors, is_saved_model, eager))
            for eager in {False, is_saved_model}
        },
    )


def _text_fields(graph: Graph) -> dict[str, str]:
    nodes = graph.iter_nodes() if graph.file.is_text else ()
    return {name: node.name for _, node in nodes for name in NEWER_NODE_FIELDS if name in node}


@cache
def _has_changed_inputs(op: str) -> bool:
    return len({len(definition.inputs) for known in all_tensorflows() if (definition := known.op(op))}) > 1


@cache
def _settled_attributes(op: str) -> frozenset[str]:
    """Attributes whose value no release can object to. Without values, groups stay few and constants unread."""
    definitions = [definition for known in all_tensorflows() if (definition := known.op(op))]
    return frozenset(
        name
        for name in (definitions[0].attrs if definitions else ())
        if name != "data_format"
        and all(
            (attr := definition.attrs.get(name)) and attr.allowed is None and "type" not in attr.type
            for definition in definitions
        )
    )


def _flag(holder: NodeDef | FunctionDef, name: str) -> Any:
    return (value := attribute(holder, name)) and plain_value(value)


def _is_gpu_alternative(function: FunctionDef) -> bool:
    """Keras stores a cuDNN twin of each recurrent layer, which the optimizer swaps in only on a GPU."""
    return bool(_flag(function, "api_implements")) and _flag(function, "api_preferred_device") == "GPU"
