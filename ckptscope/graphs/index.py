"""A graph with all its functions: who calls whom, and what running a node may run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.body import Body
from ckptscope.graphs.ops import Definitions
from ckptscope.graphs.wiring import ancestors
from ckptscope.model.graph import Graph
from ckptscope.model.traversal import reachable
from ckptscope.releases import newest_op

Place = tuple[str | None, str]  # a function, or None for the top level, and a node of it


@cache
def _may_name_functions(op: str) -> bool:
    definition = newest_op(op)
    return definition is None or any("func" in attr.type for attr in definition.attrs.values())


def called_functions(graph: Graph, node: NodeDef) -> Iterator[tuple[str, str]]:
    """Each function that a node names, with the field that names it. The graph may lack it."""
    op = node.op
    if op in graph.functions:
        yield "op", op
    if _may_name_functions(op):
        for key, value in node.attr.items():
            form = value.WhichOneof("value")
            if form == "func":
                yield key, value.func.name
            elif form == "list":
                yield from ((f"{key}:{position}", function.name) for position, function in enumerate(value.list.func))


class GraphIndex:
    """It remembers what it has seen, so make a new one after editing the graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.definitions = graph, Definitions(graph)
        self.top = Body(graph, None, self.definitions)
        self._bodies: dict[str | None, Body] = {None: self.top}

    def body(self, function: str | None) -> Body:
        if function is not None and function not in self._bodies:
            self._bodies[function] = Body(self.graph, self.graph.functions[function], self.definitions)
        return self._bodies[function]

    def bodies(self) -> list[Body]:
        """The top level, then each function."""
        return [self.top, *map(self.body, self.graph.functions)]

    def callees(
        self, nodes: Iterable[NodeDef], functions: Iterable[str] = (), only: Callable[[NodeDef], object] | None = None
    ) -> set[str]:
        """`functions`, and all that they and `nodes` call at any depth. `only` picks the calls that count."""
        known = self.graph.functions

        def direct(callers: Iterable[NodeDef]) -> set[str]:
            return known.keys() & {n for node in filter(only, callers) for _, n in called_functions(self.graph, node)}

        return (
            reachable(direct(nodes) | (known.keys() & functions), lambda n: direct(known[n].node_def))
            if known
            else set()
        )

    def run_by(self, targets: Iterable[str], functions: Iterable[str] = ()) -> set[Place]:
        """The nodes that fetching the top-level `targets`, or calling `functions`, may run."""
        top = ancestors(self.top.wiring.named(targets))
        called = self.callees((node.proto for node in top), functions)
        inner = {(name, node.name) for name in called for node in self.graph.functions[name].node_def}
        return {*inner, *((None, node.name) for node in top)}
