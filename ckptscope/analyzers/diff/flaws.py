"""What is wrong with one graph by itself. The comparison goes on, since it needs no graph to be runnable."""

from collections.abc import Iterator

from ckptscope.findings import codes
from ckptscope.graphs import flaws
from ckptscope.graphs.index import GraphIndex
from ckptscope.model.finding import Finding
from ckptscope.model.graph import Graph
from ckptscope.model.wording import listed


def graph_flaws(graph: Graph, path: str) -> Iterator[Finding]:
    index = GraphIndex(graph)
    yield from flaws.graph_flaws(index, path)
    if unknown := dict.fromkeys(op for body in index.bodies() for op in body.wiring.ops if not index.definitions[op]):
        message = f"{path} has ops that no TensorFlow release defines, whose defaults are unknown: {listed(unknown)}."
        yield codes.UNKNOWN_OP.saying(message, unknown, severity="warning")
