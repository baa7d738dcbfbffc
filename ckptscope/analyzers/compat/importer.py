"""What the importer refuses in every release, although each op is known."""

from collections.abc import Iterable, Iterator

from ckptscope.analyzers.compat.blocker import EXAMPLES, Answer, Blocker
from ckptscope.findings import codes
from ckptscope.graphs import shapes
from ckptscope.graphs.body import OUTPUT_SHAPES
from ckptscope.graphs.edge_types import mistyped_edges
from ckptscope.graphs.flaws import graph_flaws
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import CONSTANT_OPS, PLACEHOLDER_OPS, STORED_OPS
from ckptscope.graphs.wiring import Node, in_stored_order
from ckptscope.model.graph import attribute, node_name
from ckptscope.model.wording import shape_text

STRIP_SHAPES = f"Delete the attribute {OUTPUT_SHAPES} from every node; TensorFlow works the shapes out again."
_EXPORT_AGAIN = "Export the graph again; it was cut or edited after TensorFlow wrote it."


def at_nodes(names: Iterable[str], code: str, answer: Answer, message: str, way_out: str) -> Blocker:
    nodes = tuple(dict.fromkeys(names))
    return Blocker(code, answer, message, way_out, nodes=nodes[:EXAMPLES], count=len(nodes))


def import_blockers(index: GraphIndex) -> Iterator[Blocker]:
    for flaw in graph_flaws(index, "The graph"):
        if flaw.severity == "error":
            yield Blocker(
                flaw.code, "unknown" if flaw.code == codes.MISSING_FUNCTION else "no", flaw.message, _EXPORT_AGAIN
            )
    yield from _edge_blockers(index)
    yield from _lost_names(index)
    yield from _edited_inputs(index)


def _edge_blockers(index: GraphIndex) -> Iterator[Blocker]:
    edges = list(mistyped_edges(index.top))
    if frozen := [edge for edge in edges if edge.wants_variable and edge.source.op in CONSTANT_OPS]:
        message = (
            f"The graph was frozen with ops that need a variable: {frozen[0].node.op} is passed {frozen[0].passed} "
            f"from the constant {frozen[0].source.name}, and expects {frozen[0].expected}."
        )
        way_out = "Freeze the graph again, built for inference."
        yield at_nodes((edge.node.name for edge in frozen), codes.FROZEN_VARIABLE_IN_USE, "no", message, way_out)
    elif edges:
        node, source, passed, expected, _ = edges[0]
        message = f"{node.op} is passed {passed} from {source.name}, incompatible with the expected {expected}."
        yield at_nodes((edge.node.name for edge in edges), codes.MISTYPED_EDGE, "no", message, _EXPORT_AGAIN)


def _lost_names(index: GraphIndex) -> Iterator[Blocker]:
    """Cutting nodes out of a graph leaves the other places that name them."""
    graph, wiring = index.graph, index.top.wiring
    groups = ((node, group.list.s) for node in wiring.nodes if (group := attribute(node.proto, "_class")))
    partners = (
        (node, name[5:].decode("utf-8", "replace")) for node, names in groups for name in names if name[:5] == b"loc:@"
    )
    if lost := {node.name: partner for node, partner in partners if partner not in wiring.by_name}:
        message = f"A node expects to be colocated with {next(iter(lost.values()))}, which the graph lacks."
        yield at_nodes(lost, codes.DANGLING_INPUT, "no", message, "Delete the attribute _class from those nodes.")
    for key, collection in sorted(graph.meta.collection_def.items()) if graph.meta else ():
        is_parsed = key in ("variables", "trainable_variables", "local_variables")
        names = graph.collected_nodes(key) if is_parsed else map(node_name, collection.node_list.value)
        if missing := [name for name in names if name not in wiring.by_name]:
            message = f"The collection {key} names nodes that the graph lacks."
            yield at_nodes(missing, codes.DANGLING_INPUT, "no", message, "Delete that collection from the meta graph.")


def _edited_inputs(index: GraphIndex) -> Iterator[Blocker]:
    """A placeholder that got another shape by hand contradicts the shapes stored on it, or just after it."""
    wiring = index.top.wiring
    inputs = {node for node in wiring.with_op(PLACEHOLDER_OPS) if _has_rank(node)}
    simple = {*inputs, *(node for node in wiring.nodes if node.op in STORED_OPS or node.name.endswith("/read"))}
    users = (node for node in wiring.nodes if not inputs.isdisjoint(node.inputs) and simple.issuperset(node.inputs))
    near = [
        node for node in (*in_stored_order(inputs), *users) if OUTPUT_SHAPES in node.proto.attr and not node.controls
    ]
    for name, stored, inferred in _contradictions(index, near) if near else ():
        message = (
            f"The stored shape {shape_text(stored)} contradicts the {shape_text(inferred)} that follows from the input."
        )
        yield at_nodes([name], codes.STALE_OUTPUT_SHAPES, "no", message, STRIP_SHAPES)


def _has_rank(placeholder: Node) -> bool:
    return (shape := attribute(placeholder.proto, "shape")) is not None and bool(shape.shape.dim)


def _contradictions(index: GraphIndex, nodes: list[Node]) -> Iterator[tuple[str, shapes.MaybeShape, shapes.MaybeShape]]:
    from ckptscope.graphs.tracing.feeding import Feeding
    from ckptscope.graphs.tracing.trace import Trace

    trace = Trace(index, Feeding(batch=None, use_stored_shapes=False), nodes)
    for node in nodes:
        for value, stored in zip(trace.top[node].outputs[:1], node.proto.attr[OUTPUT_SHAPES].list.shape, strict=False):
            if value.shape and not shapes.agree(value.shape, shapes.from_proto(stored)):
                yield node.name, shapes.from_proto(stored), value.shape
