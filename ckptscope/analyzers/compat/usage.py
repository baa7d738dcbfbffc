"""One pass over a graph, which groups the nodes that every release will treat alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any

from ckptscope.analyzers.compat.blocker import EXAMPLES
from ckptscope.analyzers.compat.quirks import DETECTORS, Body, Quirk
from ckptscope.model.graph import Graph, data_inputs
from ckptscope.releases import OpDef, Release, all_tensorflows, plain_value

NEWER_NODE_FIELDS = {"experimental_debug_info": Release(1, 13), "experimental_type": Release(2, 7)}
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")
_TRAINING_SIGNATURE = "__saved_model_train_op"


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
    attrs: dict[str, Any]
    """AttrValue messages of one such node."""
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
    stamp: Any
    """The VersionDef message."""
    writer_ops: dict[str, OpDef]
    """The definitions that a meta graph carries."""
    is_saved_model: bool
    text_fields: dict[str, str]
    """In a text file, the newer fields that its nodes have, each with one such node."""
    has_objects: bool
    """A SavedModel of TensorFlow 2, whose loader rebuilds objects and functions and skips the top-level nodes."""
    writer_version: str
    """As a meta graph stores it."""


def survey(graph: Graph, *, is_saved_model: bool) -> GraphUsage:
    graph_def, functions = graph.graph_def, graph.functions
    meta_graph: Any = graph.meta
    roots = _roots(meta_graph) if is_saved_model else None
    needed = _ancestors(graph_def.node, roots) if roots else None
    groups: dict[tuple[Any, ...], Usage] = {}

    def add(nodes: Iterable[Any], function: str, reach: Reach, compiled: bool = False, in_branch: bool = False) -> None:
        suffix = f"@{function}" if function else ""
        body = Body(functions[function].node_def if function else graph_def.node)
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
            traits = (node.device, bool(function), reach, compiled, in_branch, quirk, inputs)
            usage = groups.get(key := (op, *traits, *values))
            if usage is None:
                usage = groups[key] = Usage(op, {name: attrs[name] for name, _ in values}, *traits)
            usage.count += 1
            if usage.count <= EXAMPLES:
                usage.nodes.append(node.name + suffix)

    wanted = graph_def.node if needed is None else [node for node in graph_def.node if node.name in needed]
    idle = [] if needed is None else [node for node in graph_def.node if node.name not in needed]
    add(wanted, "", Reach.NEEDED)
    add(idle, "", Reach.CALLED)
    if functions:
        has_signature = needed is None or any(not key.startswith("__") for key in meta_graph.signature_def)
        run = _callees(wanted, functions) if has_signature else set(functions)
        inlined = _callees(idle, functions)
        with_xla = [name for name, function in functions.items() if _flag(function, "_XlaMustCompile")]
        compiled = {*with_xla, *_callees((n for name in with_xla for n in functions[name].node_def), functions)}
        branches = _callees(graph_def.node, functions, only_unfolded=True)
        for name, function in functions.items():
            reach = Reach.NEEDED if name in run else Reach.CALLED if name in inlined else Reach.STORED
            reach = Reach.STORED if _is_gpu_alternative(function) else reach
            add(function.node_def, name, reach, name in compiled, name in branches)
    listed = meta_graph.meta_info_def.stripped_op_list.op if meta_graph else ()
    return GraphUsage(
        list(groups.values()),
        graph_def.versions,
        {op.name: OpDef.from_message(op) for op in listed},
        is_saved_model,
        _text_fields(graph),
        is_saved_model and meta_graph.HasField("object_graph_def"),
        meta_graph.meta_info_def.tensorflow_version if meta_graph else "",
    )


def _text_fields(graph: Graph) -> dict[str, str]:
    nodes = graph.iter_nodes() if graph.file.is_text else ()
    return {name: node.name for _, node in nodes for name in NEWER_NODE_FIELDS if node.HasField(name)}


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


def _roots(meta_graph: Any) -> set[str]:
    """The nodes that loading a SavedModel and calling its signatures run."""
    names = [meta_graph.saver_def.restore_op_name]
    for key, signature in meta_graph.signature_def.items():
        for output in signature.outputs.values() if key != _TRAINING_SIGNATURE else ():
            sparse = output.coo_sparse
            names += [output.name, sparse.values_tensor_name, sparse.indices_tensor_name]
            names += [part.name for part in output.composite_tensor.components]
    for key in _INIT_COLLECTIONS:
        if key in meta_graph.collection_def:
            names += meta_graph.collection_def[key].node_list.value
    if not meta_graph.signature_def:
        return set()
    return {name.partition(":")[0] for name in names if name}


def _ancestors(nodes: Iterable[Any], roots: set[str]) -> set[str]:
    inputs = {node.name: node.input for node in nodes}
    seen, pending = set(roots), list(roots)
    while pending:
        for reference in inputs.get(pending.pop(), ()):
            name = reference.lstrip("^").partition(":")[0]
            if name not in seen:
                seen.add(name)
                pending.append(name)
    return seen


def _callees(nodes: Iterable[Any], functions: dict[str, Any], only_unfolded: bool = False) -> set[str]:
    """Every function that the nodes call, at any depth."""
    seen: set[str] = set()
    pending = [nodes]
    while pending:
        for node in pending.pop():
            if only_unfolded and not _flag(node, "_lower_using_switch_merge"):
                continue
            for name in _named_functions(node):
                if name in functions and name not in seen:
                    seen.add(name)
                    pending.append(functions[name].node_def)
    return seen


def _named_functions(node: Any) -> Iterator[str]:
    yield node.op
    for name in _function_attributes(node.op):
        if name in node.attr:
            value = plain_value(node.attr[name])
            yield from [value] if isinstance(value, str) else map(str, value if isinstance(value, list) else ())


@cache
def _function_attributes(op: str) -> frozenset[str]:
    definitions = [definition for known in all_tensorflows() if (definition := known.op(op))]
    return frozenset(name for known in definitions for name, attr in known.attrs.items() if "func" in attr.type)


def _flag(holder: Any, name: str) -> Any:
    return plain_value(holder.attr[name]) if name in holder.attr else None


def _is_gpu_alternative(function: Any) -> bool:
    """Keras stores a cuDNN twin of each recurrent layer, which the optimizer swaps in only on a GPU."""
    return bool(_flag(function, "api_implements")) and _flag(function, "api_preferred_device") == "GPU"
