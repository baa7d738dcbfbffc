"""`--drop initializers`: large initial values that the graph stores, although a restore overwrites them."""

from __future__ import annotations

from ckptscope.findings import codes
from ckptscope.formats.protos import NodeDef, TensorProto
from ckptscope.graphs.ops import ASSIGN_OPS, SHAPE_OPS
from ckptscope.graphs.wiring import Node
from ckptscope.model import wording
from ckptscope.model.graph import FORWARDING_OPS, Graph
from ckptscope.model.saver import saved_entries
from ckptscope.model.traversal import reachable
from ckptscope.writers.rewrite.draft import Draft
from ckptscope.writers.rewrite.editing.pruning import Pruner

LARGE_BYTES = 1024
_PASSING_OPS = frozenset({"Identity", "Cast", "Reshape", "Transpose", "Switch", "Merge", "Slice", "StridedSlice"})


def drop_initializers(draft: Draft) -> None:
    emptied, kept, size = [], [], 0
    for graph in draft.graphs:
        pruner = Pruner(graph)
        restored = {
            entry.variable.name
            for entry in saved_entries(graph)
            if entry.variable is not None and (entry.key in draft.tensors or not draft.artifact.tensors)
        }
        for node in pruner.body.with_op("Const"):
            if (stored := _stored_bytes(graph, node)) < LARGE_BYTES:
                continue
            assigns, has_other_use = _uses(pruner, node)
            if assigns and not has_other_use and all(_is_overwritten(pruner, a, restored) for a in assigns):
                _empty(node.attr["value"].tensor)
                emptied.append(node.name)
                size += stored
            elif assigns:
                kept.append(node.name)
    what = f"{wording.counted(len(emptied), 'initial value')} in the graph ({wording.size(size)})"
    draft.record_graph_edit("drop", f"Replace {what} with zeros, which take no room.", emptied)
    if emptied:
        message = "The copy is for restoring: its initializers now give zeros in place of the stored initial values."
        draft.tell(codes.INITIALIZERS_ZEROED, "note", message, emptied)
    if kept:
        message = f"No restore replaces {wording.listed(kept)}, or other ops use the values too, so they stay."
        draft.tell(codes.INITIALIZER_KEPT, "warning", message, kept)


def _stored_bytes(graph: Graph, node: NodeDef) -> int:
    if graph.constant(node) is None:
        return 0
    tensor = node.attr["value"].tensor
    held = graph.file.held_content(tensor)
    return held.size if held else tensor.ByteSize()


def _uses(pruner: Pruner, constant: NodeDef) -> tuple[list[Node], bool]:
    """The assignments that a constant's values end in, and whether they end anywhere else too."""

    def users(node: Node) -> list[Node]:
        return [user for user in pruner.consumers[node] if node in user.inputs and user.op not in SHAPE_OPS]

    def passing(node: Node) -> list[Node]:
        return [n for n in users(node) if n.op in _PASSING_OPS and (n.op == "Merge" or node not in n.inputs[1:])]

    copies = reachable([pruner.body.wiring.by_name[constant.name]], passing)
    ends = {user for node in copies for user in set(users(node)).difference(passing(node))}
    assigns = [end for end in ends if end.op in ASSIGN_OPS]
    return assigns, len(assigns) < len(ends) or any(node.name in pruner.served for node in copies)


def _is_overwritten(pruner: Pruner, assign: Node, restored: set[str]) -> bool:
    runs_once = assign.name in pruner.initializers or not pruner.consumers[assign]
    is_restored = assign.inputs[0].origin(FORWARDING_OPS).name in restored
    return runs_once and is_restored and not pruner.serving_loss(pruner.dependents([assign.name]))


def _empty(tensor: TensorProto) -> None:
    """A TensorProto with a shape and no values stands for zeros."""
    for field, _ in tensor.ListFields():
        if field.name not in ("dtype", "tensor_shape"):
            tensor.ClearField(field.name)
