"""What is wrong with a graph in any release. Every command that reports such a flaw takes it from here."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from ckptscope.findings import codes
from ckptscope.graphs.body import Body
from ckptscope.graphs.entry_points import dense_tensors
from ckptscope.graphs.index import GraphIndex, called_functions
from ckptscope.graphs.ops import ARGUMENT, CALL_OPS, ports
from ckptscope.graphs.wiring import Node
from ckptscope.model.finding import Finding


def _place(body: Body, text: str) -> str:
    return text if body.function is None else f"{text} in {body.function}"


def _lacks_output(body: Body, node: Node, port: int, counts: dict[Node, int]) -> bool:
    if node.op == ARGUMENT or (definition := body.definitions[node.op]) is None:
        return False
    if not port:
        return not definition.outputs
    if node not in counts:
        counts[node] = len(ports(node.proto, definition.outputs, definition))
    return port >= counts[node]


def _dangling(body: Body) -> Iterator[str]:
    wiring, counts = body.wiring, dict[Node, int]()
    yield from (_place(body, f"{node.name} ← {reference}") for node, reference in wiring.dangling)
    silent = {op for op in wiring.ops if (definition := body.definitions[op]) and not definition.outputs}
    for node in wiring.nodes:
        if node.ports or (silent and any(source.op in silent for source in node.inputs)):
            lacking = (edge for edge in node.edges if _lacks_output(body, *edge, counts))
            yield from (_place(body, f"{node.name} ← {source.name}:{port}") for source, port in lacking)


def dangling_inputs(index: GraphIndex) -> list[str]:
    """Each as `reader ← what it names`."""
    lost = [
        f"the signature {name} ← {tensor}"
        for name, signature in index.graph.signatures.items()
        for infos in (signature.inputs, signature.outputs)
        for _, tensor, _ in dense_tensors(infos)
        if tensor and not index.top.wiring.edge(tensor)
    ]
    return [*(text for body in index.bodies() for text in _dangling(body)), *lost]


def _duplicates(body: Body) -> Iterator[str]:
    nodes, by_name = body.wiring.nodes, body.wiring.by_name
    if len(by_name) < len(nodes):
        yield from (_place(body, node.name) for node in nodes if by_name[node.name] is not node and node.op != ARGUMENT)


def _recursive(calls: dict[str | None, list[str]]) -> list[str]:
    try:
        TopologicalSorter[str | None](calls).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def graph_flaws(index: GraphIndex, path: str) -> Iterator[Finding]:
    graph, bodies = index.graph, index.bodies()
    callers = CALL_OPS | graph.functions.keys()
    calls = {
        body.function: [
            name for node in body.wiring.with_op(callers) for _, name in sorted(called_functions(graph, node.proto))
        ]
        for body in bodies
        if not callers.isdisjoint(body.wiring.ops)
    }
    for code, subjects in (
        (codes.DANGLING_INPUT, dangling_inputs(index)),
        (codes.GRAPH_CYCLE, [_place(body, node.name) for body in bodies for node in body.wiring.cycles]),
        (codes.DUPLICATE_NODE, [name for body in bodies for name in _duplicates(body)]),
        (codes.MISSING_FUNCTION, [name for names in calls.values() for name in names if name not in graph.functions]),
        (codes.RECURSIVE_FUNCTION, _recursive(calls)),
    ):
        if subjects:
            yield code(dict.fromkeys(subjects), path=path)
