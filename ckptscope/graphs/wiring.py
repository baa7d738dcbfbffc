"""The edges of a graph's top level or of one function: consumers, reachability, and an order in which to run."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from functools import cached_property
from operator import attrgetter

from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.ops import ARGUMENT, EXIT_OPS, MERGE_OPS, NEXT_ITERATION_OPS, Definitions
from ckptscope.model.traversal import reachable

MISSING = "(missing)"  # the op of what a dangling input leads to


class Node:
    """A NodeDef whose inputs are resolved. Reading these fields is several times faster than reading the message."""

    __slots__ = ("controls", "inputs", "name", "number", "op", "ports", "proto")

    def __init__(self, proto: NodeDef, number: int) -> None:
        self.proto, self.number = proto, number
        self.name, self.op = proto.name, sys.intern(proto.op)
        self.inputs: tuple[Node, ...] = ()  # the source of each data input
        self.ports: tuple[int, ...] = ()  # which output of each; empty if it is always the first
        self.controls: tuple[Node, ...] = ()

    def __repr__(self) -> str:
        return f"Node({self.name!r}, {self.op})"

    @property
    def edges(self) -> list[Edge]:
        return list(zip(self.inputs, self.ports, strict=True)) if self.ports else [(node, 0) for node in self.inputs]

    def origin(self, through: Collection[str]) -> Node:
        """The first node, going back along first inputs from this one, whose op is not in `through`."""
        node = self
        for _ in range(64):  # a damaged graph can loop
            if node.op not in through or not node.inputs:
                break
            node = node.inputs[0]
        return node


Edge = tuple[Node, int]  # a node and one of its outputs


def in_stored_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=attrgetter("number"))


def ancestors(targets: Iterable[Node], *, controls: bool = True, stop: Collection[str] = ()) -> set[Node]:
    """The targets and all that they depend on, short of what lies behind the ops in `stop`."""
    if controls:
        return reachable(targets, lambda node: () if node.op in stop else node.inputs + node.controls)
    return reachable(targets, lambda node: () if node.op in stop else node.inputs)


def ancestors_short_of(targets: Iterable[Node], fed: Set[Node]) -> set[Node]:
    """What runs for the targets when these nodes are fed."""
    return reachable(targets, lambda node: () if node in fed else node.inputs + node.controls) - fed


def _position(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


class Wiring:
    """It shows the nodes as they were when it was made. Of several with one name, inputs lead to the last."""

    def __init__(self, protos: Iterable[NodeDef], definitions: Definitions) -> None:
        self.nodes = [Node(proto, number) for number, proto in enumerate(protos)]
        self.by_name = {node.name: node for node in self.nodes}
        self.dangling: list[tuple[Node, str]] = []  # each with the input that names nothing
        self._definitions = definitions
        self._arguments = {node.name: node for node in self.nodes if node.op == ARGUMENT}
        named = (self.by_name | self._arguments if self._arguments else self.by_name).get
        for node in self.nodes:
            references = node.proto.input[:]
            sources = tuple(map(named, references))
            if None in sources:
                self._connect(node, references)
            else:
                node.inputs = sources  # type: ignore[assignment]

    def _connect(self, node: Node, references: list[str]) -> None:
        edges, controls = [], []
        for reference in references:
            if (edge := self.edge(reference.removeprefix("^"))) is None:
                self.dangling.append((node, reference))
            if not reference.startswith("^"):
                edges.append(edge or (Node(NodeDef(name=reference, op=MISSING), -1), 0))
            elif edge:
                controls.append(edge[0])
        node.inputs, node.controls = tuple(source for source, _ in edges), tuple(controls)
        if any(port for _, port in edges):
            node.ports = tuple(port for _, port in edges)

    def edge(self, reference: str) -> Edge | None:
        """Resolves `node`, `node:1` or, as functions spell it, `node:output:1`."""
        name, _, rest = reference.partition(":")
        node = self.by_name.get(name) if rest else self._arguments.get(name) or self.by_name.get(name)
        if node is None or not rest or node.op == ARGUMENT:
            return None if node is None else (node, 0)
        output, _, last = rest.rpartition(":")
        index = _position(last)
        if index is None and not output:
            output, index = last, 0
        if output and index is not None and (definition := self._definitions[node.op]):
            index = definition.output_index(output, index, node.proto.attr)
        return None if index is None or index < 0 else (node, index)

    def locate(self, tensor: str) -> Edge:
        """A tensor that is known to exist, spelled `node:index`. A damaged name may hold colons itself."""
        name, _, index = tensor.rpartition(":")
        return self.by_name[name], int(index)

    def named(self, references: Iterable[str]) -> list[Node]:
        """The nodes of these names or tensors, as far as they exist."""
        return [edge[0] for reference in references if (edge := self.edge(reference))]

    def with_op(self, ops: Collection[str]) -> list[Node]:
        return [node for node in self.nodes if node.op in ops]

    def consumers(self, *, controls: bool = False) -> defaultdict[Node, list[Node]]:
        """For each node, those that take its data, once for each input; with `controls`, also those that wait."""
        found = defaultdict(list)
        for node in self.nodes:
            for source in node.inputs + node.controls if controls else node.inputs:
                found[source].append(node)
        return found

    @cached_property
    def ops(self) -> dict[str, None]:
        """An ordered set."""
        return dict.fromkeys(map(attrgetter("op"), self.nodes))

    @cached_property
    def back_edges(self) -> dict[Node, Node]:
        """From each Merge that starts a TensorFlow 1 loop to its NextIteration."""
        merges = [] if NEXT_ITERATION_OPS.isdisjoint(self.ops) else self.with_op(MERGE_OPS)
        return {merge: source for merge in merges for source in merge.inputs if source.op in NEXT_ITERATION_OPS}

    def _earlier(self, node: Node) -> Iterator[Node]:
        """An Exit comes after the node that computes what it hands out, although that is no input of it."""
        for source in node.inputs + node.controls:
            if source.op != MISSING and not (source.op in NEXT_ITERATION_OPS and node in self.back_edges):
                yield source
        if node.op in EXIT_OPS:
            merges = (merge for switch in node.inputs for merge in switch.inputs[:1])
            yield from (self.back_edges[merge] for merge in merges if merge in self.back_edges)

    @cached_property
    def _sorted(self) -> tuple[list[Node], list[Node]]:
        nodes = self.nodes
        if all(source.number < node.number for node in nodes for source in node.inputs + node.controls):
            return nodes, []
        unseen, open_, done = 0, 1, 2
        order, cycles, state = [], [], [unseen] * len(nodes)
        for start in nodes:
            if state[start.number] == done:
                continue
            state[start.number] = open_
            stack = [(start, self._earlier(start))]
            while stack:
                node, rest = stack[-1]
                for source in rest:
                    if state[source.number] == unseen:
                        state[source.number] = open_
                        stack.append((source, self._earlier(source)))
                        break
                    if state[source.number] == open_:
                        cycles.append(source)
                else:
                    state[node.number] = done
                    order.append(node)
                    stack.pop()
        return order, cycles

    @property
    def order(self) -> list[Node]:
        """The stored order, which is mostly the order of construction, corrected so that inputs come first."""
        return self._sorted[0]

    @property
    def cycles(self) -> list[Node]:
        """A node of each cycle that is no loop."""
        return self._sorted[1]
