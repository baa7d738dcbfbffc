"""Removing top-level nodes while the signatures, the saver, the init op and the collections stay valid."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from google.protobuf.message import DecodeError

from ckptscope.formats.schema import Message, message_class
from ckptscope.model.graph import VARIABLE_OPS, Graph, data_inputs, node_name
from ckptscope.writers.rewrite.editing.scope import Scope, keep_only

ASSIGN_OPS = ("Assign", "AssignVariableOp")
_TRAINING_SIGNATURE = "__saved_model_train_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")
_CONTEXTS = {"cond_context": "CondContextDef", "while_context": "WhileContextDef"}


def _parsed(message: str, stored: bytes) -> Message | None:
    try:
        return message_class(message).FromString(stored)
    except DecodeError:
        return None


def _tensor_names(info: Message) -> Iterator[str]:
    sparse = info.coo_sparse
    yield from (info.name, sparse.values_tensor_name, sparse.indices_tensor_name, sparse.dense_shape_tensor_name)
    yield from (part.name for part in info.composite_tensor.components)


def served_nodes(graph: Graph) -> dict[str, str]:
    """The nodes that a SavedModel's users reach, each with the words for its part."""
    served = {}
    for key in _INIT_COLLECTIONS:
        served.update(dict.fromkeys(graph.collected_nodes(key), "the init op"))
    for key, signature in graph.meta.signature_def.items() if graph.meta else ():
        for info in [*signature.inputs.values(), *signature.outputs.values()] if key != _TRAINING_SIGNATURE else ():
            served.update({node_name(name): f"the signature {key}" for name in _tensor_names(info) if name})
    return served


def variable_defs(graph: Graph) -> Iterator[Message]:
    for key in ("variables", "local_variables"):
        yield from graph.collected_variables(key)


def saver_nodes(graph: Graph) -> set[str]:
    saver = graph.meta.saver_def if graph.meta else None
    names = (saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name) if saver else ()
    return {node_name(name) for name in names if name}


def initializers(scope: Scope) -> dict[str, str]:
    """Each node that gives a variable its first value, with that variable."""
    found = {node_name(known.initializer_name): node_name(known.variable_name) for known in variable_defs(scope.graph)}
    for node in scope.with_op(*ASSIGN_OPS):
        if node.input and node.name == f"{(variable := node_name(node.input[0]))}/Assign":
            found[node.name] = variable
    return found


class Pruner:
    """Answers from the graph as it was when this was made, so `remove` comes last."""

    def __init__(self, graph: Graph) -> None:
        self.scope = Scope(graph, None)
        self.consumers = self.scope.consumers()
        self.served = served_nodes(graph)
        self.initializers = initializers(self.scope)

    def dependents(self, names: Iterable[str]) -> set[str]:
        """`names` and all that needs them. A training op that did less than before would be worse than none."""
        seeds = set(names)
        found, pending = set(seeds), list(seeds)
        while pending:
            name = pending.pop()
            for node in self.consumers.get(name, ()):
                only_groups = node.op == "NoOp" and self.initializers.get(name) in seeds
                if node.name not in found and not only_groups:
                    found.add(node.name)
                    pending.append(node.name)
        return found

    def serving_loss(self, doomed: set[str]) -> str | None:
        """What users would lose with these nodes."""
        return min((part for name, part in self.served.items() if name in doomed), default=None)

    def breaks_restoring(self, doomed: set[str]) -> bool:
        lost = (variable for name, variable in self.initializers.items() if name in doomed)
        return not doomed.issuperset(lost) or not doomed.isdisjoint(saver_nodes(self.scope.graph))

    def _initial_values(self, doomed: set[str]) -> set[str]:
        """The nodes that only served to initialize doomed variables."""
        nodes, found = self.scope.nodes, set(doomed)
        pending = [(name, variable + "/") for name, variable in self.initializers.items() if name in doomed]
        while pending:
            name, home = pending.pop()
            for source in map(node_name, data_inputs(nodes[name])):
                is_own = source.startswith(home) and source in nodes and source not in found
                if not is_own or nodes[source].op in VARIABLE_OPS or source in self.served:
                    continue
                if all(user.name in found for user in self.consumers[source]):
                    found.add(source)
                    pending.append((source, home))
        return found

    def remove(self, doomed: set[str]) -> set[str]:
        """Returns all that went."""
        doomed = self._initial_values(doomed)
        remove_nodes(self.scope, doomed)
        return doomed


def remove_nodes(scope: Scope, doomed: set[str]) -> None:
    """Also takes them out of the collections, where the importer would look them up."""
    scope.remove(doomed)
    if scope.function is not None or not (meta := scope.graph.meta):
        return
    for key in list(meta.collection_def):
        collection = meta.collection_def[key]
        if kind := {"node_list": _prune_names, "bytes_list": _prune_records}.get(collection.WhichOneof("kind")):
            values = getattr(collection, collection.WhichOneof("kind")).value
            had_any = bool(values)
            kind(key, values, doomed)
            if had_any and not values:
                del meta.collection_def[key]
    training = meta.signature_def.get(_TRAINING_SIGNATURE)
    if training is not None and any(node_name(info.name) in doomed for info in training.outputs.values()):
        del meta.signature_def[_TRAINING_SIGNATURE]


def _prune_names(key: str, names: Message, doomed: set[str]) -> None:
    keep_only(names, lambda name: node_name(name) not in doomed)


def _prune_records(key: str, records: Message, doomed: set[str]) -> None:
    def pruned(stored: bytes) -> bytes | None:
        if key in _CONTEXTS and (context := _parsed(_CONTEXTS[key], stored)):
            return context.SerializeToString(deterministic=True) if _prune_context(context, doomed) else None
        # Any collection can hold variables, and the first field of a queue runner names its queue likewise.
        variable = _parsed("VariableDef", stored)
        return None if variable is not None and node_name(variable.variable_name) in doomed else stored

    records[:] = [kept for kept in map(pruned, records) if kept is not None]


def _prune_context(context: Message, doomed: set[str]) -> bool:
    """Returns whether the `cond` or the loop still exists."""
    values = context.values_def
    _prune_names("", values.values, doomed)
    for outer, inner in list(values.external_values.items()):
        if node_name(outer) in doomed or node_name(inner) in doomed:
            del values.external_values[outer]
    keep_only(context.nested_contexts, lambda nested: _prune_context(nested.ListFields()[0][1], doomed))
    anchors = []
    for field, value in context.ListFields():
        if field.name.endswith("_names"):
            _prune_names("", value, doomed)
        elif field.name.endswith("_name") and field.name != "context_name":
            anchors.append(node_name(value))
    return doomed.isdisjoint(anchors)
