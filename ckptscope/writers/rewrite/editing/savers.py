"""The save and restore ops of a graph, which name the checkpoint's keys. TensorFlow 2 keeps them in functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set

from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.body import OUTPUT_SHAPES
from ckptscope.graphs.ops import ARGUMENT, ASSIGN_OPS
from ckptscope.model.graph import READING_OPS, VARIABLE_OPS, Graph, attribute, data_inputs, node_name
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.model.saver import SAVE_OPS
from ckptscope.model.traversal import reachable
from ckptscope.writers.rewrite.editing.body_editor import (
    STRING,
    BodyEditor,
    body_editors,
    delete_at,
    fill_constant,
    keep_only,
)
from ckptscope.writers.rewrite.editing.pruning import remove_nodes

_V1_RESTORE_OPS = ("Restore", "RestoreSlice")
_RESTORE_OPS = ("RestoreV2", *_V1_RESTORE_OPS)
_PLUMBING = READING_OPS | {"DisableCopyOnRead"}


class _Ops:
    """The save and restore ops of one body."""

    def __init__(self, body: BodyEditor) -> None:
        self.body = body
        self.all = [node for node in body.with_op(*SAVE_OPS, *_RESTORE_OPS) if len(data_inputs(node)) > 1]
        self.consumers = body.wiring.consumers(controls=True) if self.all else {}

    def users(self, reference: str) -> list[NodeDef]:
        """The nodes that take the data of this one, or wait for it."""
        found = (user for node in self.body.wiring.named([node_name(reference)]) for user in self.consumers[node])
        return [user.proto for user in dict.fromkeys(found)]

    def strings(self, op: NodeDef, position: int) -> list[str]:
        """One for each tensor; none where the input is not a constant."""
        inputs = data_inputs(op)
        source = self.body.nodes.get(self.body.trace(inputs[position], ["Identity"])) if inputs[position:] else None
        tensor = self.body.graph.constant(source) if source is not None else None
        if tensor is None or tensor.dtype != "string":
            return []
        return [text.decode("utf-8", "surrogateescape") for text in tensor.strings()]

    def set_strings(self, op: NodeDef, position: int, texts: list[str]) -> None:
        values = [text.encode("utf-8", "surrogateescape") for text in texts]
        stored = values[0] if op.op in _V1_RESTORE_OPS else values
        source = self.body.nodes[node_name(op.input[position])]
        if source.op == "Const" and len(self.users(source.name)) == 1:
            fill_constant(source, STRING, stored)
        else:
            op.input[position] = self.body.constant(op, "keys", STRING, stored)

    def leave_out(self, op: NodeDef, positions: set[int]) -> None:
        """Shortens the lists that have an item for each tensor."""
        for position in range(1, SAVE_OPS.get(op.op, 3)):
            if texts := self.strings(op, position):
                self.set_strings(op, position, [text for n, text in enumerate(texts) if n not in positions])
        delete_at(op.attr["dtypes" if op.op.endswith("V2") else "T"].list.type, positions)
        if op.op in SAVE_OPS:
            delete_at(op.input, (SAVE_OPS[op.op] + position for position in positions))
        elif OUTPUT_SHAPES in op.attr:
            delete_at(op.attr[OUTPUT_SHAPES].list.shape, positions)


def _saver_bodies(graph: Graph) -> Iterator[_Ops]:
    return (ops for ops in map(_Ops, body_editors(graph)) if ops.all)


def restored_keys(graph: Graph) -> set[str]:
    return {
        key for ops in _saver_bodies(graph) for op in ops.all if op.op in _RESTORE_OPS for key in ops.strings(op, 1)
    }


def rename_keys(graph: Graph, renames: Mapping[str, str]) -> list[str]:
    """Returns the ops that changed."""
    changed = []
    for ops in _saver_bodies(graph):
        for op, keys in [(op, ops.strings(op, 1)) for op in ops.all]:
            if not renames.keys().isdisjoint(keys):
                ops.set_strings(op, 1, [renames.get(key, key) for key in keys])
                changed.append(ops.body.label(op.name))
    return changed


def restore_from_bundles(graph: Graph) -> list[str]:
    """Replaces the restore ops that read V1 files only. Returns them."""
    ops, changed = _Ops(BodyEditor(graph, None)), []
    for op in ops.all:
        if op.op in _V1_RESTORE_OPS and "dt" in op.attr and (keys := ops.strings(op, 1)):
            specs = ops.strings(op, 2) or [""]
            op.input[:] = [op.input[0], op.input[1], ops.body.constant(op, "slices", STRING, [specs[0].encode()])]
            op.op = "RestoreV2"
            ops.set_strings(op, 1, keys)
            op.attr["dtypes"].list.type.append(op.attr["dt"].type)
            for name in op.attr.keys() & {"dt", "preferred_shard"}:
                del op.attr[name]
            changed.append(op.name)
    return changed


def _callers(top: BodyEditor, name: str | None) -> list[NodeDef]:
    return [node for node in top.nodes.values() if "f" in node.attr and node.attr["f"].func.name == name]


def replace_object_graph(graph: Graph, serialized: bytes) -> None:
    """The saver writes the object graph from a constant."""
    top = BodyEditor(graph, None)
    for ops in _saver_bodies(graph):
        body = ops.body
        for op in body.with_op("SaveV2"):
            for key, value in zip(ops.strings(op, 1), data_inputs(op)[3:], strict=False):
                if key != OBJECT_GRAPH_KEY:
                    continue
                sources = [body.nodes.get(name := body.trace(value, READING_OPS))]
                if name in body.arguments:
                    passed = (call.input[body.arguments.index(name) :][:1] for call in _callers(top, body.function))
                    sources = [top.nodes.get(top.trace(one[0], READING_OPS)) for one in passed if one]
                for source in sources:
                    if source is not None and source.op == "Const":
                        fill_constant(source, STRING, serialized)


def drop_keys(graph: Graph, keys: Set[str]) -> dict[str, str]:
    """Makes the savers forget `keys`. Returns the top-level variables that they stood for, each with its key."""
    held: dict[str, str] = {}
    for ops in list(_saver_bodies(graph)):
        body, sources = ops.body, {}
        doomed: set[str] = set()
        with body.editing():
            for op, stored in [(op, ops.strings(op, 1)) for op in ops.all]:
                if gone := {position: key for position, key in enumerate(stored) if key in keys}:
                    unsave = _unsave if op.op in SAVE_OPS else _unrestore
                    sources.update(unsave(ops, op, gone, len(stored), doomed))
                    if len(gone) == len(stored):
                        doomed.add(op.name)
                        doomed.update(n for n in map(node_name, op.input[1:3]) if len(ops.users(n)) == 1)
                        doomed.difference_update(sources)
                    else:
                        ops.leave_out(op, set(gone))
        if doomed:
            remove_nodes(body, doomed)
        held.update(sources if body.function is None else _drop_arguments(body, sources))
    variables = {node.name for node in graph.graph_def.node if node.op in VARIABLE_OPS}
    return {name: key for name, key in held.items() if name in variables}


def _unsave(ops: _Ops, op: NodeDef, gone: dict[int, str], count: int, doomed: set[str]) -> dict[str, str]:
    if len(gone) == count:
        # The shard will not be written, so the op that merges the shards must not look for it.
        for pack in ops.users(op.input[0]):
            if pack.op == "Pack" and len(data_inputs(pack)) > 1:
                keep_only(pack.input, op.input[0].__ne__)
                pack.attr["N"].i = len(data_inputs(pack))
                pack.attr.pop(OUTPUT_SHAPES, None)
    values = data_inputs(op)[SAVE_OPS[op.op] :]
    return {ops.body.trace(values[n], READING_OPS): key for n, key in gone.items() if n < len(values)}


def _unrestore(ops: _Ops, op: NodeDef, gone: dict[int, str], count: int, doomed: set[str]) -> dict[str, str]:
    body, sources = ops.body, {}
    outputs = {body.output(op, position): position for position in range(count)}
    outputs[op.name + ":0"] = 0
    for user in ops.users(op.name):
        for key in [gone[outputs[reference]] for reference in user.input if outputs.get(reference) in gone]:
            chain = reachable(
                [body.wiring.by_name[user.name]], lambda node: [n for n in ops.consumers[node] if node in n.inputs]
            )
            doomed.update(node.name for node in chain)
            assigns = (node.proto for node in chain if node.op in ASSIGN_OPS and node.inputs)
            sources.update({body.trace(assign.input[0], READING_OPS): key for assign in assigns})
    for new, old in enumerate(position for position in range(count) if position not in gone):
        body.redirect(body.output(op, old), body.output(op, new))
    return sources


def _drop_arguments(body: BodyEditor, sources: dict[str, str]) -> dict[str, str]:
    """Takes the arguments that are now idle out of a function and its calls. Returns what the calls passed."""
    function, wiring = body.function_def, BodyEditor(body.graph, body.function_def, body.definitions).wiring
    assert function is not None
    idle, doomed, consumers = {}, set[str](), wiring.consumers()
    for argument in wiring.with_op([ARGUMENT]):
        if argument.name in sources:
            chain = reachable([argument], consumers.__getitem__)
            if all(node.op in _PLUMBING for node in chain - {argument}):
                idle[argument.number] = sources[argument.name]
                doomed.update(node.name for node in chain)
    top = BodyEditor(body.graph, None)
    if not idle or not (calls := _callers(top, body.function)):
        return {}
    body.remove(doomed)
    places = {old: new for new, old in enumerate(n for n in range(len(body.arguments)) if n not in idle)}
    delete_at(function.signature.input_arg, idle)
    if "_input_shapes" in function.attr:
        delete_at(function.attr["_input_shapes"].list.shape, idle)
    stored = {old: value.SerializeToString() for old, value in function.arg_attr.items() if old in places}
    identities = {places[old]: value for old, value in function.resource_arg_unique_id.items() if old in places}
    function.ClearField("arg_attr")
    function.ClearField("resource_arg_unique_id")
    function.resource_arg_unique_id.update(identities)
    for old, value in stored.items():
        function.arg_attr[places[old]].MergeFromString(value)
    passed = {}
    for call in calls:
        passed.update({top.trace(call.input[n], READING_OPS): key for n, key in idle.items() if n < len(call.input)})
        delete_at(call.input, idle)
        delete_at(call.attr["Tin"].list.type, idle)
        if (read_only := attribute(call, "_read_only_resource_inputs")) is not None:
            read_only.list.i[:] = [places[old] for old in read_only.list.i if old in places]
    return passed


def _spelled_out(body: BodyEditor, reference: str) -> str:
    return reference if body.function or ":" in reference else reference + ":0"


def assigned_keys(graph: Graph) -> Iterator[tuple[str | None, str, str]]:
    """For each restored tensor that is assigned as it is: the function, the variable's handle there, and the key."""
    for ops in _saver_bodies(graph):
        body = ops.body
        restored = {
            _spelled_out(body, body.output(op, position)): key
            for op in body.with_op("RestoreV2")
            for position, key in enumerate(ops.strings(op, 1))
        }
        for assign in body.with_op("AssignVariableOp"):
            value = assign.input[1]
            if (between := body.nodes.get(node_name(value))) is not None and between.op == "Identity":
                value = between.input[0]
            if key := restored.get(_spelled_out(body, value)):
                yield body.function, assign.input[0], key


def store_as(graph: Graph, keys: Set[str], dtype: str) -> list[str]:
    """Makes the savers read and write `keys` in `dtype`, and cast. Returns the ops that changed."""
    changed, stored = [], NUMBERS[dtype]
    for ops in list(_saver_bodies(graph)):
        body, casts = ops.body, []
        with body.editing():
            for op, listed in [(op, ops.strings(op, 1)) for op in ops.all if op.op not in _V1_RESTORE_OPS]:
                types = op.attr["dtypes" if op.op.endswith("V2") else "T"].list.type
                for position in (n for n, key in enumerate(listed[: len(types)]) if key in keys and types[n] != stored):
                    own, types[position] = types[position], stored
                    if op.op in SAVE_OPS:
                        at = SAVE_OPS[op.op] + position
                        op.input[at] = body.compute(op, f"cast_{at}", "Cast", [op.input[at]], SrcT=own, DstT=stored)
                    else:
                        node = body.add(op, f"cast_{position}", "Cast", [], SrcT=stored, DstT=own)
                        body.redirect(body.output(op, position), body.output(node))
                        casts.append((node, body.output(op, position)))
                    changed.append(body.label(op.name))
        for node, restored in casts:  # only now, or they would be redirected to themselves
            node.input.append(restored)
    return changed
