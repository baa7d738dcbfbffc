"""The differences between two graphs. Functions pair by who calls them, since their numbers mean nothing."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Hashable

from ckptscope.analyzers.diff.nodes import BodyComparison, GraphComparison
from ckptscope.analyzers.diff.pairing import Pairing, natural, unnumbered
from ckptscope.analyzers.diff.result import GraphChange, Noise
from ckptscope.analyzers.diff.scope import Scope, place_of
from ckptscope.analyzers.diff.values import Tolerance
from ckptscope.graphs.body import function_stem
from ckptscope.graphs.index import GraphIndex, called_functions
from ckptscope.model.graph import Graph

# One side may share a function where the other has copies. The limit keeps the work linear.
MAX_PARTNERS = 8


def _outline(graph: Graph, name: str) -> Hashable:
    function = graph.functions[name]
    return function_stem(name), len(function.signature.input_arg), tuple(sorted(n.op for n in function.node_def))


def _callees(graph: Graph) -> set[str]:
    return {name for _, node in graph.iter_nodes() for _, name in called_functions(graph, node)}


class _Walk:
    def __init__(self, a: Graph, b: Graph, found: GraphComparison) -> None:
        self._a, self._b, self._found = a, b, found
        self._indexes = GraphIndex(a), GraphIndex(b)
        self._pending: deque[tuple[str | None, str | None]] = deque([(None, None)])
        self._seen: set[tuple[str, str]] = set()
        self._partners: tuple[Counter[str], Counter[str]] = Counter(), Counter()

    def free_functions(self, but: tuple[set[str], set[str]]) -> Pairing[str]:
        """Those without a partner, in the order in which they were traced."""
        sides = zip((self._a, self._b), self._partners, but, strict=True)
        free = (sorted(graph.functions.keys() - used.keys() - others, key=natural) for graph, used, others in sides)
        return Pairing(*free)

    def add(self, x: str, y: str) -> None:
        if (x, y) in self._seen or x not in self._a.functions or y not in self._b.functions:
            return
        if min(self._partners[0][x], self._partners[1][y]) >= MAX_PARTNERS:
            self._found.crowded.append(x)
            return
        self._seen.add((x, y))
        self._partners[0][x] += 1
        self._partners[1][y] += 1
        self._pending.append((x, y))
        if x != y and self._found.scope.holds_node(function_stem(x), ""):
            self._found.noise.append(Noise(place_of(function_stem(x), ""), "function", x, y, "a function's number"))

    def drain(self) -> None:
        while self._pending:
            names = self._pending.popleft()
            a, b = self._indexes[0].body(names[0]), self._indexes[1].body(names[1])
            comparison = BodyComparison(a, b, self._found)
            comparison.compare()
            pairs = self._found.node_pairs[names] = comparison.pairing.pairs
            for x, y in pairs.items() if self._a.functions and self._b.functions else ():
                if calls := sorted(called_functions(self._a, a.nodes[x])):
                    others = dict(called_functions(self._b, b.nodes[y]))
                    for field, name in calls:
                        self.add(name, others.get(field, ""))


def compare_graphs(a: Graph, b: Graph, scope: Scope, tolerance: Tolerance, frozen: frozenset[str]) -> GraphComparison:
    found = GraphComparison(scope, tolerance, frozen)
    walk = _Walk(a, b, found)
    walk.drain()
    if not a.functions and not b.functions:
        return found
    # Functions that nothing calls go first, because they lead to the others.
    for but in ((_callees(a), _callees(b)), (set[str](), set[str]())):
        free = walk.free_functions(but)
        free.match(lambda name: unnumbered(function_stem(name)))
        free.match(function_stem)
        free.match(lambda name: _outline(a, name), lambda name: _outline(b, name), evenly=False)
        free.match(function_stem, evenly=False)
        for pair in free.pairs.items():
            walk.add(*pair)
        walk.drain()
    free = walk.free_functions((set(), set()))
    for x, y in [*((name, None) for name in free.only_a), *((None, name) for name in free.only_b)]:
        if scope.holds_node(stem := function_stem(x or y or ""), ""):
            found.changes.append(GraphChange(stem, "", "", "function", x, y, "consequence", x, y))
    return found
