"""`--drop initializers`: large initial values that the graph stores, although a restore overwrites them."""

from __future__ import annotations

from ckptscope.formats.schema import Message
from ckptscope.model import wording
from ckptscope.model.graph import FORWARDING_OPS, Graph, data_inputs, node_name
from ckptscope.model.saver import saved_entries
from ckptscope.writers.rewrite.draft import Draft
from ckptscope.writers.rewrite.editing.pruning import ASSIGN_OPS, Pruner

LARGE_BYTES = 1024
_PASSING_OPS = frozenset({"Identity", "Cast", "Reshape", "Transpose", "Switch", "Merge", "Slice", "StridedSlice"})
_SHAPE_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})


def drop_initializers(draft: Draft) -> None:
    emptied, kept, size = [], [], 0
    for graph in draft.graphs:
        pruner = Pruner(graph)
        restored = {
            entry.variable.name
            for entry in saved_entries(graph)
            if entry.variable is not None and (entry.key in draft.tensors or not draft.artifact.tensors)
        }
        for node in pruner.scope.with_op("Const"):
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
        draft.tell("initializers-zeroed", "note", message, emptied)
    if kept:
        message = f"No restore replaces {wording.listed(kept)}, or other ops use the values too, so they stay."
        draft.tell("initializer-kept", "warning", message, kept)


def _stored_bytes(graph: Graph, node: Message) -> int:
    if graph.constant(node) is None:
        return 0
    tensor = node.attr["value"].tensor
    held = graph.file.held_content(tensor)
    return held.size if held else int(tensor.ByteSize())


def _uses(pruner: Pruner, constant: Message) -> tuple[list[Message], bool]:
    """The assignments that a constant's values end in, and whether they end anywhere else too."""
    assigns, has_other_use = [], False
    seen, pending = {constant.name}, [constant.name]
    while pending:
        name = pending.pop()
        has_other_use |= name in pruner.served
        for user in pruner.consumers.get(name, ()):
            sources = [node_name(reference) for reference in data_inputs(user)]
            if user.name in seen or name not in sources or user.op in _SHAPE_OPS:
                continue
            seen.add(user.name)
            if user.op in ASSIGN_OPS:
                assigns.append(user)
            elif user.op in _PASSING_OPS and (user.op == "Merge" or name not in sources[1:]):
                pending.append(user.name)
            else:
                has_other_use = True
    return assigns, has_other_use


def _is_overwritten(pruner: Pruner, assign: Message, restored: set[str]) -> bool:
    runs_once = assign.name in pruner.initializers or not pruner.consumers.get(assign.name)
    is_restored = pruner.scope.trace(assign.input[0], FORWARDING_OPS) in restored
    return runs_once and is_restored and not pruner.serving_loss(pruner.dependents([assign.name]))


def _empty(tensor: Message) -> None:
    """A TensorProto with a shape and no values stands for zeros."""
    for field, _ in tensor.ListFields():
        if field.name not in ("dtype", "tensor_shape"):
            tensor.ClearField(field.name)
