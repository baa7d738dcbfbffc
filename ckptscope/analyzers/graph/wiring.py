"""The nodes of a graph or of a function as numbered edges, in an order in which they can run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from ckptscope.formats.schema import Message
from ckptscope.model.graph import Graph
from ckptscope.releases import OpDef, newest_op

# A node's number and one of its outputs; or, after one of these two marks, an argument's number.
Edge = tuple[int, int]
ARGUMENT, MISSING = -1, -2
Definitions = Callable[[str], OpDef | None]
BACK_EDGE_OPS = frozenset({"NextIteration", "RefNextIteration"})
EXIT_OPS = frozenset({"Exit", "RefExit"})


def op_definitions(graph: Graph) -> Definitions:
    """TensorFlow's ops, then those that the file itself defines: custom ops and functions."""
    carried = {op.name: op for op in graph.meta.meta_info_def.stripped_op_list.op} if graph.meta else {}

    @cache
    def definition(op: str) -> OpDef | None:
        if op in graph.functions:
            return OpDef.from_message(graph.functions[op].signature)
        return newest_op(op) or (OpDef.from_message(carried[op]) if op in carried else None)

    return definition


def _position(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


class Wiring:
    """Inputs that name nothing are listed in `dangling`, and edges that close a cycle in `cycles`."""

    def __init__(self, nodes: Iterable[Message], definitions: Definitions, arguments: Sequence[str] = ()) -> None:
        self.nodes = list(nodes)
        self.names: list[str] = [node.name for node in self.nodes]
        self.ops: list[str] = [node.op for node in self.nodes]
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self._definitions = definitions
        self._arguments = {name: number for number, name in enumerate(arguments)}
        self.dangling: list[tuple[str, str]] = []  # a node and its input
        self.cycles: list[str] = []
        self.duplicates = [name for number, name in enumerate(self.names) if self.numbers[name] != number]
        self.inputs: list[list[Edge]] = []
        self.controls: dict[int, list[int]] = {}
        self.back_edges: dict[int, Edge] = {}  # from a loop's Merge to its NextIteration
        for number in range(len(self.nodes)):
            self._connect(number)
        self.order = self._ordered()

    @classmethod
    def of_function(cls, function: Message, definitions: Definitions) -> Wiring:
        return cls(function.node_def, definitions, [argument.name for argument in function.signature.input_arg])

    def edge(self, reference: str) -> Edge:
        """Resolves `node`, `node:1` or, as functions spell it, `node:output:1`."""
        name, _, rest = reference.partition(":")
        if name in self._arguments and not (rest and name in self.numbers):
            return ARGUMENT, self._arguments[name]
        if (number := self.numbers.get(name)) is None:
            return MISSING, 0
        if not rest:
            return number, 0
        output, _, last = rest.rpartition(":")
        index = _position(last)
        if index is None and not output:
            output, index = last, 0
        if output and index is not None and (definition := self._definitions(self.ops[number])):
            index = definition.output_index(output, index, self.nodes[number].attr)
        return (MISSING, 0) if index is None or index < 0 else (number, index)

    def locate(self, tensor: str) -> Edge:
        """The node of a tensor that is known to exist, spelled `node:index`. A damaged name may hold colons itself."""
        name, _, index = tensor.rpartition(":")
        return self.numbers[name], int(index)

    def _connect(self, number: int) -> None:
        edges = []
        for reference in self.nodes[number].input:
            is_control = reference.startswith("^")
            edge = self.edge(reference[1:] if is_control else reference)
            if edge[0] == MISSING:
                self.dangling.append((self.names[number], reference))
            if is_control:
                if edge[0] >= 0:
                    self.controls.setdefault(number, []).append(edge[0])
            elif edge[0] >= 0 and self.ops[edge[0]] in BACK_EDGE_OPS and self.ops[number].endswith("Merge"):
                self.back_edges[number] = edge
            else:
                edges.append(edge)
        self.inputs.append(edges)

    def sources(self, number: int) -> list[int]:
        """The nodes that give this one data."""
        return [source for source, _ in self.inputs[number] if source >= 0]

    def loop_results(self, number: int) -> list[int]:
        """For an Exit, the node that computes what it hands out. It is no input, but it runs first."""
        if self.ops[number] not in EXIT_OPS:
            return []
        merges = [merge for switch in self.sources(number) for merge in self.sources(switch)[:1]]
        return [self.back_edges[merge][0] for merge in merges if merge in self.back_edges]

    def _earlier(self, number: int) -> list[int]:
        return [*self.sources(number), *self.controls.get(number, ()), *self.loop_results(number)]

    def _ordered(self) -> list[int]:
        """The stored order, which is mostly the order of construction, corrected where it has to be."""
        unseen, open_, done = 0, 1, 2
        order, state = [], [unseen] * len(self.nodes)
        for start in range(len(self.nodes)):
            if state[start] == done:
                continue
            state[start] = open_
            stack = [(start, iter(self._earlier(start)))]
            while stack:
                number, rest = stack[-1]
                for source in rest:
                    if state[source] == unseen:
                        state[source] = open_
                        stack.append((source, iter(self._earlier(source))))
                        break
                    if state[source] == open_:
                        self.cycles.append(self.names[source])
                else:
                    state[number] = done
                    order.append(number)
                    stack.pop()
        return order

    def ancestors(
        self, targets: Iterable[int], *, controls: bool = True, stop: frozenset[str] = frozenset()
    ) -> set[int]:
        """The targets and all that they depend on, short of what lies behind the ops in `stop`."""
        found = set(targets)
        pending = list(found)
        while pending:
            number = pending.pop()
            if self.ops[number] in stop:
                continue
            earlier = self._earlier(number) if controls else self.sources(number)
            if number in self.back_edges:
                earlier.append(self.back_edges[number][0])
            for source in earlier:
                if source not in found:
                    found.add(source)
                    pending.append(source)
        return found
