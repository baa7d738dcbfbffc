"""Another dtype for the variables of a TensorFlow 2 SavedModel. Its functions cast what they read and assign."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Set

from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.protos import NodeDef, TrackableObjectGraph
from ckptscope.graphs.ops import BRANCH_OPS, LOOP_OPS, PLAIN_CALL_OPS
from ckptscope.model.graph import Graph, attribute, data_inputs
from ckptscope.model.traversal import reachable
from ckptscope.writers.rewrite.editing import object_pruning, savers
from ckptscope.writers.rewrite.editing.body_editor import BodyEditor, body_editors

_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd")
_ASSIGNS = ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")
_UNTYPED = ("DisableCopyOnRead", "VarIsInitializedOp", "VariableShape", "DestroyResourceOp")
# A function or None, and a tensor in it; or "object" or "key", and its number or name.
Handle = tuple[str | None, str | int]


class _Handles:
    """Which tensors, arguments, objects and checkpoint keys stand for the same variables."""

    def __init__(self, graph: Graph) -> None:
        self.bodies = {body.function: body for body in body_editors(graph)}
        self.links: dict[Handle, set[Handle]] = defaultdict(set)
        self.users: dict[Handle, list[NodeDef]] = defaultdict(list)
        for body in self.bodies.values():
            for node in body.stored:
                self._add(body, node)
        for function, reference, key in savers.assigned_keys(graph):
            self.link(_handle(self.bodies[function], reference), ("key", key))

    def link(self, one: Handle, other: Handle) -> None:
        self.links[one].add(other)
        self.links[other].add(one)

    def _add(self, body: BodyEditor, node: NodeDef) -> None:
        inputs = [_handle(body, reference) for reference in data_inputs(node)]
        outputs: list[Handle] = [(body.function, output.tensor) for output in body.outputs(node)]
        callees = [self.bodies.get(name) for name in _callees(node, body.graph)]
        if node.op in ("Identity", "IdentityN") or node.op in LOOP_OPS:
            for pair in zip(inputs, outputs, strict=False):
                self.link(*pair)
        elif not callees or None in callees:
            for handle in inputs:
                self.users[handle].append(node)
        for callee in filter(None, callees):
            assert callee.function_def is not None
            for handle, argument in zip(inputs[node.op in BRANCH_OPS :], callee.arguments, strict=False):
                self.link(handle, (callee.function, argument))
            for handle, result in zip(outputs, callee.function_def.signature.output_arg, strict=False):
                if result.type == NUMBERS["resource"]:
                    self.link(handle, _handle(callee, callee.function_def.ret[result.name]))


def _handle(body: BodyEditor, reference: str) -> Handle:
    return body.function, reference if body.function or ":" in reference else reference + ":0"


def _callees(node: NodeDef, graph: Graph) -> Iterator[str]:
    if node.op in graph.functions:
        yield node.op
    elif node.op in PLAIN_CALL_OPS | BRANCH_OPS | LOOP_OPS and node.op != "BatchFunction":
        for value in node.attr.values():
            yield from filter(None, (function.name for function in (value.func, *value.list.func)))


def retype(graph: Graph, objects: TrackableObjectGraph, keys: Set[str], dtype: str) -> tuple[set[str], list[int]]:
    """Returns those of `keys` whose variables now have `dtype`, and the numbers of those objects.

    A variable stays as it is if an op that has no cast, such as an optimizer's update, takes it or one that shares
    a function's argument with it.
    """
    assert graph.meta
    saved, handles = graph.meta.object_graph_def, _Handles(graph)
    for number, twin in object_pruning.twins(objects, saved).items():
        for stored in objects.nodes[number].attributes:
            handles.link(("object", twin), ("key", stored.checkpoint_key))
    for name, function in saved.concrete_functions.items():
        arguments = handles.bodies[name].arguments if name in handles.bodies else []
        for number, argument in zip(reversed(function.bound_inputs), reversed(arguments), strict=False):
            handles.link(("object", number), (name, argument))
    retyped: set[str] = set()
    numbers, seen = [], set[Handle]()
    for key in sorted(keys):
        start: Handle = "key", key
        if start in seen:
            continue
        seen |= (alike := reachable([start], handles.links.__getitem__))
        own_keys = {str(name) for kind, name in alike if kind == "key"}
        own = [int(n) for kind, n in alike if kind == "object" and 0 <= int(n) < len(saved.nodes)]
        nodes = [saved.nodes[number] for number in own]
        ops = {user.op for handle in alike for user in handles.users.get(handle, ())}
        is_plain = all(
            n.HasField("variable") and not n.variable.experimental_distributed_variable_components for n in nodes
        )
        if nodes and is_plain and own_keys <= keys and ops <= {*_READS, *_ASSIGNS, *_UNTYPED}:
            for node in nodes:
                node.variable.dtype = NUMBERS[dtype]
            for handle in sorted(alike, key=str):
                if handle[0] in handles.bodies:
                    _retype_handle(handles.bodies[handle[0]], str(handle[1]), handles.users[handle], NUMBERS[dtype])
            retyped |= own_keys
            numbers += own
    for body in handles.bodies.values():
        with body.editing():  # for the redirections that were asked for above
            pass
    return retyped, numbers


def _retype_handle(body: BodyEditor, tensor: str, users: list[NodeDef], dtype: int) -> None:
    if (source := body.nodes.get(tensor.partition(":")[0])) is not None and source.op == "VarHandleOp":
        source.attr["dtype"].type = dtype
    if body.function_def is not None and tensor in body.arguments:
        position = body.arguments.index(tensor)
        for declared in body.function_def.signature.input_arg[position].handle_data:
            declared.dtype = dtype
        if (noted := attribute(body.function_def.arg_attr.get(position), "_handle_dtypes")) is not None:
            noted.list.type[:] = [dtype]
    for user in (user for user in users if user.op not in _UNTYPED):
        computes_in = user.attr["dtype"].type
        if user.op in _ASSIGNS:
            user.input[1] = body.compute(user, "stored", "Cast", [user.input[1]], SrcT=computes_in, DstT=dtype)
            user.attr["dtype"].type = dtype
        else:
            # The node keeps its name, which signatures and control edges use, and hands on what its clone reads.
            (read := body.clone(user, "stored")).attr["dtype"].type = dtype
            value = body.compute(user, "cast", "Cast", [body.output(read)], SrcT=dtype, DstT=computes_in)
            body.forward(user, [value], [computes_in])
