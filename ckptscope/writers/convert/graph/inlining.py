"""Calls at the top level give way to the nodes of their functions, named `call/node`."""

from __future__ import annotations

from ckptscope.errors import LimitError
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.body import Body
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import ARGUMENT, ENTER_OPS, PLAIN_CALL_OPS, RESULT, attribute_value
from ckptscope.graphs.scalars import Scalars
from ckptscope.graphs.tracing.calls import MAX_CALL_DEPTH
from ckptscope.graphs.wiring import Edge, Node
from ckptscope.model.graph import data_inputs, node_name
from ckptscope.writers.convert.graph.draft import GraphDraft, add_node, become
from ckptscope.writers.rewrite.editing.body_editor import BodyEditor, control_inputs

MAX_NODES = 2_000_000
_IF_OPS = ("If", "StatelessIf")


def inline_calls(draft: GraphDraft) -> None:
    """An `If` whose condition is constant counts as a call of the branch that runs."""
    for _ in range(MAX_CALL_DEPTH):
        if not (graph := draft.graph).functions:
            return
        top, index = draft.top(), GraphIndex(graph)
        if not (calls := _calls(top)):
            return
        if len(top.stored) + sum(len(graph.functions[name].node_def) for _, name, _ in calls) > MAX_NODES:
            break
        in_frames = not ENTER_OPS.isdisjoint(top.wiring.ops)
        with top.editing():
            for call, name, arguments in calls:
                _inline(top, call, index.body(name), arguments, in_frames)
    raise LimitError(draft.file.file.path, f"its calls go past {MAX_CALL_DEPTH} levels or {MAX_NODES:,} nodes")


def _calls(top: BodyEditor) -> list[tuple[NodeDef, str, list[str]]]:
    functions, scalars, found = top.graph.functions, Scalars(top.graph), []
    for node in top.wiring.with_op({*PLAIN_CALL_OPS, *_IF_OPS, *functions}):
        name, arguments = node.op, data_inputs(node.proto)
        if node.op in PLAIN_CALL_OPS:
            name = str(attribute_value(node.proto, "f"))
        elif node.op in _IF_OPS and node.inputs and (condition := scalars.of(node.inputs[0])) is not None:
            name, arguments = (
                str(attribute_value(node.proto, "then_branch" if condition else "else_branch")),
                arguments[1:],
            )
        # A function with attributes is a template, which only TensorFlow can fill in.
        signature = functions[name].signature if name in functions else None
        if signature is not None and not signature.attr and len(signature.input_arg) == len(arguments):
            found.append((node.proto, name, arguments))
    return found


def _inline(top: BodyEditor, call: NodeDef, body: Body, arguments: list[str], in_frames: bool) -> None:
    assert body.function_def
    inner = [node for node in body.wiring.nodes if node.op not in (ARGUMENT, RESULT)]
    copies = {node: add_node(top, f"{call.name}/{node.name}", node.op) for node in inner}
    waits = control_inputs(call)
    # Without an input, a node would lie outside the loop that the call runs in.
    anchor = [f"^{node_name(argument)}" for argument in arguments[:1] if in_frames]

    def spelled(edge: Edge) -> str:
        source, port = edge
        name = copies[source].name if source in copies else arguments[source.number]
        return f"{name}:{port}" if port else name

    def awaited(nodes: list[Node] | tuple[Node, ...]) -> list[str]:
        return [f"^{node_name(spelled((node, 0)))}" for node in nodes]

    for node, copy in copies.items():
        copy.attr.MergeFrom(node.proto.attr)
        starts = [] if any(source in copies for source in node.inputs) else waits + ([] if node.inputs else anchor)
        copy.input.extend([*map(spelled, node.edges), *dict.fromkeys([*awaited(node.controls), *starts])])
    effects = awaited(body.wiring.by_name["side effects"].controls)
    results = []
    for position, (name, output) in enumerate(zip(body.results, body.function_def.signature.output_arg, strict=True)):
        (edge,) = body.wiring.by_name[name].edges
        result = spelled(edge)
        if effects or edge[0] not in copies:
            result = add_node(top, f"{call.name}/output_{position}", "Identity", [result, *effects], T=output.type).name
        top.redirect(f"{call.name}:{position}", result)
        results.append(f"^{node_name(result)}")
    become(call, "NoOp", dict.fromkeys([*(effects or results), *waits]))
