"""A graph in the ops and attributes that another release knows."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ckptscope.analyzers.compat.registry import INERT_ATTRIBUTES
from ckptscope.analyzers.compat.usage import NEWER_NODE_FIELDS
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.body import OUTPUT_SHAPES
from ckptscope.graphs.ops import attribute_value
from ckptscope.model import wording
from ckptscope.model.graph import Graph, data_inputs
from ckptscope.releases import OpDef, Release, TensorFlow, newest_op
from ckptscope.writers.rewrite.editing.body_editor import BodyEditor, body_editors
from ckptscope.writers.rewrite.editing.lowering import (
    AVERAGE_FACTOR,
    LOWERINGS,
    drop_gradient_shapes,
    leaks_by_maximum,
    unfuse_average,
)

_FIRST_TO_TRAIN_ADD_V2 = Release(1, 15)  # the op is far older than its gradient
_SCALAR_FIELDS = {"bool": "b", "int": "i", "float": "f", "type": "type"}

Done = dict[str, list[str]]  # the nodes, by what was done to them


def retarget_graph(graph: Graph, known: TensorFlow) -> list[tuple[str, list[str]]]:
    """Returns what was done, as sentences, each with its nodes."""
    lowered: Done = defaultdict(list)
    stripped: Done = defaultdict(list)
    added: Done = defaultdict(list)
    listed = {
        op.name: OpDef.from_message(op) for op in (graph.meta.meta_info_def.stripped_op_list.op if graph.meta else ())
    }
    for body in body_editors(graph):
        _lower(body, known, lowered)
        if stale := drop_gradient_shapes(body):
            stripped[OUTPUT_SHAPES] += stale
        for node in body.nodes.values():
            if definition := known.op(node.op):
                for name in _strip(node, definition, listed.get(node.op)):
                    stripped[f"{node.op}.{name}"].append(body.label(node.name))
                for name in _spell_out(node, definition):
                    added[f"{node.op}.{name}"].append(body.label(node.name))
            for name, first in NEWER_NODE_FIELDS.items() if graph.file.is_text else ():
                if known.release < first and name in node:
                    node.ClearField(name)
                    stripped[name].append(body.label(node.name))
    return [
        (description.format(wording.listed(sorted(done), 5)), [node for nodes in done.values() for node in nodes])
        for done, description in (
            (lowered, "Replace with older ops: {}."),
            (stripped, "Strip attributes that have no effect: {}."),
            (added, "Spell out defaults: {}."),
        )
        if done
    ]


def _is_complete(node: NodeDef) -> bool:
    """A malformed node is left for `compat` to find."""
    definition = newest_op(node.op)
    if definition is None:
        return False
    single = sum(not (argument.type_list_attr or argument.number_attr) for argument in definition.inputs)
    required = (name for name, attr in definition.attrs.items() if attr.default is None)
    return len(data_inputs(node)) >= single and all(name in node.attr for name in required)


def _lower(body: BodyEditor, known: TensorFlow, lowered: Done) -> None:
    with body.editing():
        for node in body.with_op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
            oldest = known.op("FusedBatchNorm")
            if AVERAGE_FACTOR in node.attr and oldest and AVERAGE_FACTOR not in oldest.attrs and _is_complete(node):
                lowered[f"{node.op}.{AVERAGE_FACTOR}"].append(body.label(node.name))
                unfuse_average(body, node)
    with body.editing():
        for node in body.with_op(*LOWERINGS):
            first = node.op
            while node.op in LOWERINGS and not _runs(body, node, known) and _is_complete(node):
                if not LOWERINGS[node.op](body, node):
                    break
            if node.op != first:
                lowered[first].append(body.label(node.name))


def _runs(body: BodyEditor, node: NodeDef, known: TensorFlow) -> bool:
    """Whether the release has the op, and means by it what the writer did."""
    versions = body.graph.graph_def.versions.producer, known.graph_def_version
    if (
        node.op == "LeakyRelu"
        and float(attribute_value(node, "alpha")) > 1
        and len(set(map(leaks_by_maximum, versions))) > 1
    ):
        return False
    if node.op == "AddV2":
        return known.release >= _FIRST_TO_TRAIN_ADD_V2
    return known.op(node.op) is not None and node.op not in known.ops_missing_in_python


def _strip(node: NodeDef, definition: OpDef, writers: OpDef | None) -> list[str]:
    """An attribute that is set and matters stays, and `compat` then finds it."""
    stripped = []
    for name in sorted(node.attr):
        if name not in definition.attrs and not name.startswith("_"):
            attr = next((op.attrs[name] for op in (writers, newest_op(node.op)) if op and name in op.attrs), None)
            if name in INERT_ATTRIBUTES or (attr and attr.is_default(node.attr[name])):
                del node.attr[name]
                stripped.append(name)
    return stripped


def _spell_out(node: NodeDef, definition: OpDef) -> list[str]:
    """A writer can leave out a default that an older release does not have yet."""
    added, newest = [], newest_op(node.op)
    for name, attr in definition.attrs.items():
        if attr.default is None and name not in node.attr and newest and name in newest.attrs:
            default: Any = newest.attrs[name].default
            if default is not None and attr.type in _SCALAR_FIELDS:
                setattr(node.attr[name], _SCALAR_FIELDS[attr.type], float(default) if attr.type == "float" else default)
            elif default == []:
                node.attr[name].list.SetInParent()
            else:
                continue
            added.append(name)
    return added
