"""The save and restore ops of a graph, which name the checkpoint's keys. TensorFlow 2 keeps them in functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set

from ckptscope.formats.schema import Message
from ckptscope.model.graph import READING_OPS, VARIABLE_OPS, Graph, attribute, data_inputs, node_name
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.writers.rewrite.editing.pruning import ASSIGN_OPS, remove_nodes
from ckptscope.writers.rewrite.editing.scope import SHAPES, STRING, Scope, delete_at, fill_constant, keep_only, scopes

# With the number of inputs before the tensors: the prefix, the keys and, mostly, the slice specs.
_SAVE_OPS = {"SaveV2": 3, "SaveSlices": 3, "Save": 2}
_V1_RESTORE_OPS = ("Restore", "RestoreSlice")
_RESTORE_OPS = ("RestoreV2", *_V1_RESTORE_OPS)
_PLUMBING = READING_OPS | {"DisableCopyOnRead"}


class _Ops:
    """The save and restore ops of one scope."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.all = [node for node in scope.with_op(*_SAVE_OPS, *_RESTORE_OPS) if len(data_inputs(node)) > 1]
        self.consumers = scope.consumers() if self.all else {}

    def strings(self, op: Message, position: int) -> list[str]:
        """One for each tensor; none where the input is not a constant."""
        inputs = data_inputs(op)
        source = self.scope.nodes.get(self.scope.trace(inputs[position], ["Identity"])) if inputs[position:] else None
        tensor = self.scope.graph.constant(source) if source is not None else None
        if tensor is None or tensor.dtype != "string":
            return []
        return [text.decode("utf-8", "surrogateescape") for text in tensor.strings()]

    def set_strings(self, op: Message, position: int, texts: list[str]) -> None:
        values = [text.encode("utf-8", "surrogateescape") for text in texts]
        stored = values[0] if op.op in _V1_RESTORE_OPS else values
        source = self.scope.nodes[node_name(op.input[position])]
        if source.op == "Const" and len(self.consumers.get(source.name, ())) == 1:
            fill_constant(source, STRING, stored)
        else:
            op.input[position] = self.scope.constant(op, "keys", STRING, stored)

    def leave_out(self, op: Message, positions: set[int]) -> None:
        """Shortens the lists that have an item for each tensor."""
        for position in range(1, _SAVE_OPS.get(op.op, 3)):
            if texts := self.strings(op, position):
                self.set_strings(op, position, [text for n, text in enumerate(texts) if n not in positions])
        delete_at(op.attr["dtypes" if op.op.endswith("V2") else "T"].list.type, positions)
        if op.op in _SAVE_OPS:
            delete_at(op.input, (_SAVE_OPS[op.op] + position for position in positions))
        elif SHAPES in op.attr:
            delete_at(op.attr[SHAPES].list.shape, positions)


def _saver_scopes(graph: Graph) -> Iterator[_Ops]:
    return (ops for ops in map(_Ops, scopes(graph)) if ops.all)


def restored_keys(graph: Graph) -> set[str]:
    return {
        key for ops in _saver_scopes(graph) for op in ops.all if op.op in _RESTORE_OPS for key in ops.strings(op, 1)
    }


def rename_keys(graph: Graph, renames: Mapping[str, str]) -> list[str]:
    """Returns the ops that changed."""
    changed = []
    for ops in _saver_scopes(graph):
        for op, keys in [(op, ops.strings(op, 1)) for op in ops.all]:
            if not renames.keys().isdisjoint(keys):
                ops.set_strings(op, 1, [renames.get(key, key) for key in keys])
                changed.append(ops.scope.label(op.name))
    return changed


def restore_from_bundles(graph: Graph) -> list[str]:
    """Replaces the restore ops that read V1 files only. Returns them."""
    ops, changed = _Ops(Scope(graph, None)), []
    for op in ops.all:
        if op.op in _V1_RESTORE_OPS and "dt" in op.attr and (keys := ops.strings(op, 1)):
            specs = ops.strings(op, 2) or [""]
            op.input[:] = [op.input[0], op.input[1], ops.scope.constant(op, "slices", STRING, [specs[0].encode()])]
            op.op = "RestoreV2"
            ops.set_strings(op, 1, keys)
            op.attr["dtypes"].list.type.append(op.attr["dt"].type)
            for name in op.attr.keys() & {"dt", "preferred_shard"}:
                del op.attr[name]
            changed.append(op.name)
    return changed


def _callers(top: Scope, function: Message) -> list[Message]:
    name = function.signature.name
    return [node for node in top.nodes.values() if "f" in node.attr and node.attr["f"].func.name == name]


def replace_object_graph(graph: Graph, serialized: bytes) -> None:
    """The saver writes the object graph from a constant."""
    top = Scope(graph, None)
    for ops in _saver_scopes(graph):
        scope = ops.scope
        for op in scope.with_op("SaveV2"):
            for key, value in zip(ops.strings(op, 1), data_inputs(op)[3:], strict=False):
                if key != OBJECT_GRAPH_KEY:
                    continue
                sources = [scope.nodes.get(name := scope.trace(value, READING_OPS))]
                if name in scope.arguments:
                    passed = (call.input[scope.arguments.index(name) :][:1] for call in _callers(top, scope.function))
                    sources = [top.nodes.get(top.trace(one[0], READING_OPS)) for one in passed if one]
                for source in sources:
                    if source is not None and source.op == "Const":
                        fill_constant(source, STRING, serialized)


def drop_keys(graph: Graph, keys: Set[str]) -> dict[str, str]:
    """Makes the savers forget `keys`. Returns the top-level variables that they stood for, each with its key."""
    held: dict[str, str] = {}
    for ops in list(_saver_scopes(graph)):
        scope, sources = ops.scope, {}
        doomed: set[str] = set()
        with scope.editing():
            for op, stored in [(op, ops.strings(op, 1)) for op in ops.all]:
                if gone := {position: key for position, key in enumerate(stored) if key in keys}:
                    unsave = _unsave if op.op in _SAVE_OPS else _unrestore
                    sources.update(unsave(ops, op, gone, len(stored), doomed))
                    if len(gone) == len(stored):
                        doomed.add(op.name)
                        doomed.update(n for n in map(node_name, op.input[1:3]) if len(ops.consumers[n]) == 1)
                        doomed.difference_update(sources)
                    else:
                        ops.leave_out(op, set(gone))
        if doomed:
            remove_nodes(scope, doomed)
        held.update(sources if scope.function is None else _drop_arguments(scope, sources))
    variables = {node.name for node in graph.graph_def.node if node.op in VARIABLE_OPS}
    return {name: key for name, key in held.items() if name in variables}


def _unsave(ops: _Ops, op: Message, gone: dict[int, str], count: int, doomed: set[str]) -> dict[str, str]:
    if len(gone) == count:
        # The shard will not be written, so the op that merges the shards must not look for it.
        for pack in ops.consumers[node_name(op.input[0])]:
            if pack.op == "Pack" and len(data_inputs(pack)) > 1:
                keep_only(pack.input, str(op.input[0]).__ne__)
                pack.attr["N"].i = len(data_inputs(pack))
                pack.attr.pop(SHAPES, None)
    values = data_inputs(op)[_SAVE_OPS[op.op] :]
    return {ops.scope.trace(values[n], READING_OPS): key for n, key in gone.items() if n < len(values)}


def _unrestore(ops: _Ops, op: Message, gone: dict[int, str], count: int, doomed: set[str]) -> dict[str, str]:
    scope, sources = ops.scope, {}
    outputs = {scope.output(op, position): position for position in range(count)}
    outputs[op.name + ":0"] = 0
    for user in ops.consumers.get(op.name, ()):
        for key in [gone[outputs[reference]] for reference in user.input if outputs.get(reference) in gone]:
            chain = scope.data_closure([user.name], ops.consumers)
            doomed |= chain
            assigns = (node for node in map(scope.nodes.__getitem__, chain) if node.op in ASSIGN_OPS)
            sources.update({scope.trace(assign.input[0], READING_OPS): key for assign in assigns})
    for new, old in enumerate(position for position in range(count) if position not in gone):
        scope.redirect(scope.output(op, old), scope.output(op, new))
    return sources


def _drop_arguments(scope: Scope, sources: dict[str, str]) -> dict[str, str]:
    """Takes the arguments that are now idle out of a function and its calls. Returns what the calls passed."""
    function, consumers = scope.function, scope.consumers()
    assert function is not None
    returned = set(map(node_name, function.ret.values()))
    idle, doomed = {}, set()
    for position, name in enumerate(scope.arguments):
        chain = scope.data_closure([name], consumers) if name in sources else None
        if chain and returned.isdisjoint(chain) and all(scope.nodes[n].op in _PLUMBING for n in chain - {name}):
            idle[position] = sources[name]
            doomed |= chain
    top = Scope(scope.graph, None)
    if not idle or not (calls := _callers(top, function)):
        return {}
    scope.remove(doomed)
    places = {old: new for new, old in enumerate(n for n in range(len(scope.arguments)) if n not in idle)}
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
