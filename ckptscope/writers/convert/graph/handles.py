"""Where a variable's handle or reference goes, through branches, loops and functions, and how a value replaces it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial

from ckptscope.errors import LimitError
from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.protos import FunctionDef, NodeDef
from ckptscope.graphs.ops import BRANCH_OPS, CALL_OPS, LOOP_OPS, RESULT, attribute_value, ports
from ckptscope.graphs.wiring import Node
from ckptscope.model.graph import data_inputs
from ckptscope.writers.convert.graph.draft import GraphDraft, become
from ckptscope.writers.convert.graph.inlining import MAX_NODES
from ckptscope.writers.rewrite.editing.body_editor import INT32, BodyEditor, control_inputs

RESOURCE = NUMBERS["resource"]
_FORWARDING = {"Identity", "Switch", "Enter", "Exit", "Merge", "NextIteration"}
_Edit = Callable[[int], None]  # takes the dtype of the value
_Use = tuple[BodyEditor, Node, int]  # an output of a node, or an input


@dataclass
class Uses:
    edits: list[_Edit] = field(default_factory=list)  # together, they make every reader take a value
    writers: list[tuple[BodyEditor, Node]] = field(default_factory=list)  # and whatever else needs a real variable


class Handles(ExitStack):
    """Edits take effect when its block ends."""

    def __init__(self, draft: GraphDraft) -> None:
        super().__init__()
        self._draft, self._originals, self._nodes_left = draft, draft.graph.functions, MAX_NODES
        self.top = draft.top()
        self.enter_context(self.top.editing())
        self._consumers = cache(lambda body: body.wiring.consumers())
        self._callees: dict[Node, list[BodyEditor]] = {}
        self._callers: dict[BodyEditor, tuple[BodyEditor, Node]] = {}

    def uses(self, variable: Node) -> Uses:
        found, pending = Uses(), [(self.top, variable, 0)]
        seen = set(pending)
        for body, node, port in pending:
            for user in dict.fromkeys(self._consumers(body)[node]):
                for position, edge in enumerate(user.edges):
                    if edge == (node, port) and _takes_variable(body, user, position):
                        onward = [use for use in self._follow((body, user, position), found) if use not in seen]
                        seen.update(onward)
                        pending += onward
        return found

    def _follow(self, use: _Use, found: Uses) -> Iterator[_Use]:
        body, user, position = use
        op, proto = user.op.removeprefix("Ref"), user.proto
        if op in _FORWARDING:
            found.edits.append(partial(_forward_value, proto, op))
            yield from ((body, user, port) for port in range(2 if op == "Switch" else 1))
        elif op == "IdentityN":
            found.edits.append(partial(_set_listed, proto, "T", position))
            yield use
        elif op in _READS and not position:
            found.edits.append(partial(_READS[op], body, proto))
        elif op == RESULT and body.function_def:
            (outer, call), number = self._callers[body], body.results.index(user.name)
            found.edits.append(partial(_retype_result, body.function_def, call.proto, number))
            yield outer, call, number
        elif (op in CALL_OPS or op in self._originals) and (callees := self._own_functions(body, user)):
            number = position - (op in BRANCH_OPS)  # the selector is no argument
            found.edits.append(partial(_set_listed, proto, "T" if op in LOOP_OPS else "Tin", number))
            for callee in callees:
                assert callee.function_def
                found.edits.append(partial(_retype_argument, callee.function_def, number))
                yield callee, callee.wiring.nodes[number], 0
        else:
            found.writers.append((body, user))

    def _own_functions(self, body: BodyEditor, call: Node) -> list[BodyEditor]:
        """The call gets copies, since another may pass other variables."""
        if call not in self._callees:
            attributes = call.proto.attr.values()
            named = [
                own for value in attributes for own in ([value.func] if value.HasField("func") else value.list.func)
            ]
            names = [call.op] if call.op in self._originals else [own.name for own in named]
            if not self._originals.keys() >= set(names):
                return []
            self._nodes_left -= sum(len(self._originals[name].node_def) + 1 for name in names)
            if self._nodes_left < 0:
                raise LimitError(body.graph.file.file.path, f"its calls go past the limit of {MAX_NODES:,} nodes")
            copies = [self._draft.copy_function(self._originals[name]) for name in names]
            for own, copy in zip(named, copies, strict=False):
                own.name = copy.signature.name
            if call.op in self._originals:
                call.proto.op = copies[0].signature.name
            self._callees[call] = [BodyEditor(body.graph, copy, body.definitions) for copy in copies]
            for callee in self._callees[call]:
                self._callers[callee] = body, call
                self.enter_context(callee.editing())
        return self._callees[call]


def _takes_variable(body: BodyEditor, user: Node, position: int) -> bool:
    if user.op == RESULT:
        return body.function is not None
    if (definition := body.definitions[user.op]) is None:
        return user.inputs[position].op == "VarHandleOp"
    taken = ports(user.proto, definition.inputs, definition)[position : position + 1]
    return any(port.argument.is_ref or port.dtype == RESOURCE for port in taken)


def _forward_value(node: NodeDef, op: str, dtype: int) -> None:
    node.op, node.attr["T"].type = op, dtype


def _set_listed(node: NodeDef, name: str, position: int, dtype: int) -> None:
    if name in node.attr:
        node.attr[name].list.type[position] = dtype


def _retype_argument(function: FunctionDef, position: int, dtype: int) -> None:
    argument = function.signature.input_arg[position]
    argument.type = dtype
    argument.ClearField("handle_data")
    argument.ClearField("experimental_full_type")
    function.arg_attr.pop(position, None)
    function.resource_arg_unique_id.pop(position, None)


def _retype_result(function: FunctionDef, call: NodeDef, position: int, dtype: int) -> None:
    result = function.signature.output_arg[position]
    result.type = dtype
    result.ClearField("handle_data")
    result.ClearField("experimental_full_type")
    _set_listed(call, "Tout", position, dtype)
    for shape in call.attr["output_shapes"].list.shape[position : position + 1] if "output_shapes" in call.attr else ():
        shape.Clear()
        shape.unknown_rank = True


def _read(body: BodyEditor, node: NodeDef, dtype: int) -> None:
    body.forward(node, node.input[:1], [dtype])


def _gather(body: BodyEditor, node: NodeDef, dtype: int) -> None:
    batch_axes, indices = attribute_value(node, "batch_dims"), attribute_value(node, "Tindices")
    inputs = [*data_inputs(node), body.constant(node, "axis", INT32, batch_axes), *control_inputs(node)]
    become(node, "GatherV2", inputs, Tparams=dtype, Tindices=indices, Taxis=INT32)
    if batch_axes:
        node.attr["batch_dims"].i = batch_axes


def _gather_nd(_: BodyEditor, node: NodeDef, dtype: int) -> None:
    become(node, "GatherNd", node.input, Tparams=dtype, Tindices=attribute_value(node, "Tindices"))


def _shape(_: BodyEditor, node: NodeDef, dtype: int) -> None:
    become(node, "Shape", node.input, T=dtype, out_type=attribute_value(node, "out_type"))


def _is_initialized(body: BodyEditor, node: NodeDef, dtype: int) -> None:
    rank = body.compute(node, "rank", "Rank", node.input[:1], T=dtype)
    body.forward(node, [body.compute(node, "true", "Equal", [rank, rank], T=INT32)], [NUMBERS["bool"]])


def _nothing(_: BodyEditor, node: NodeDef, dtype: int) -> None:
    become(node, "NoOp", control_inputs(node))


_READS: dict[str, Callable[[BodyEditor, NodeDef, int], None]] = {
    "ReadVariableOp": _read,
    "ResourceGather": _gather,
    "ResourceGatherNd": _gather_nd,
    "VariableShape": _shape,
    "VarIsInitializedOp": _is_initialized,
    "IsVariableInitialized": _is_initialized,
    "DisableCopyOnRead": _nothing,
}
