"""The top level of a graph and each function in one form, and which of two bodies' nodes are the same node."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ckptscope.analyzers.diff.pairing import Pairing, natural, unnumbered
from ckptscope.formats.schema import Message, message_class
from ckptscope.model.graph import Graph, data_inputs, node_name

ARGUMENT, RESULT = "_Arg", "_Retval"
_RESULT_PREFIX, _EFFECTS = "return ", "side effects"
_FUNCTION_NUMBER = re.compile(r"_(\d+|(?=[a-z]*[A-Z\d])[A-Za-z\d]{11}|[\da-f]{8})(?=$|_\d|_grad|_rewritten)")


def function_stem(name: str) -> str:
    """A function's name without the counter or the hash that each export gives it anew."""
    return _FUNCTION_NUMBER.sub("", name) or name


def called_functions(graph: Graph, node: Message) -> Iterator[tuple[str, str]]:
    """Each function that a node names, with the field that names it."""
    if node.op in graph.functions:
        yield "op", node.op
    for key, value in node.attr.items():
        form = value.WhichOneof("value")
        if form == "func":
            yield key, value.func.name
        elif form == "list":
            yield from ((f"{key}:{position}", function.name) for position, function in enumerate(value.list.func))


@dataclass
class Body:
    """A function's arguments and results count as nodes."""

    graph: Graph
    function: str | None
    nodes: dict[str, Message]
    arguments: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, graph: Graph, function: str | None) -> Body:
        if function is None:
            return cls(graph, None, graph.nodes)
        stored, new_node = graph.functions[function], message_class("NodeDef")
        body = cls(graph, function, {})
        for argument in stored.signature.input_arg:
            body.nodes[argument.name] = new_node(name=argument.name, op=ARGUMENT)
            body.nodes[argument.name].attr["dtype"].type = argument.type
            body.arguments.append(argument.name)
        body.nodes.update((node.name, node) for node in stored.node_def)
        for position, result in enumerate(stored.signature.output_arg):
            name = f"{_RESULT_PREFIX}{position}"
            body.nodes[name] = new_node(name=name, op=RESULT, input=[stored.ret.get(result.name, "")])
            body.results.append(name)
        effects = sorted(f"^{name}" for name in stored.control_ret.values())
        body.nodes[_EFFECTS] = new_node(name=_EFFECTS, op=RESULT, input=effects)
        return body

    def op(self, name: str) -> str:
        op: str = self.nodes[name].op
        return function_stem(op) if op in self.graph.functions else op

    def sources(self, name: str) -> list[str]:
        return [node_name(reference) for reference in data_inputs(self.nodes[name])]


def _follow_inputs(pairing: Pairing[str], a: Body, b: Body, start: Iterable[tuple[str, str]]) -> None:
    """Two free nodes of one op that feed the same input of a pair are a pair too."""
    pending = list(start) if pairing.is_open else []
    while pending:
        x, y = pending.pop()
        for source in zip(a.sources(x), b.sources(y), strict=False):
            is_free = source[0] in pairing.only_a and source[1] in pairing.only_b
            if is_free and a.op(source[0]) == b.op(source[1]) and pairing.add(*source):
                pending.append(source)


def _follow_readers(pairing: Pairing[str], a: Body, b: Body) -> list[tuple[str, str]]:
    """So are two free nodes of one op that read the same nodes."""
    waiting: dict[tuple[str | None, ...], list[str]] = {}
    for name in reversed(pairing.only_b) if pairing.is_open else ():
        waiting.setdefault((b.op(name), *b.sources(name)), []).append(name)
    found = []
    for name in list(pairing.only_a) if waiting else ():
        sources = [pairing.pairs.get(source) for source in a.sources(name)]
        if sources and (alike := waiting.get((a.op(name), *sources))):
            found.append((name, alike.pop()))
            pairing.add(*found[-1])
    return found


def pair_nodes(a: Body, b: Body) -> Pairing[str]:
    """By name; then, for what was renamed, by the names without their numbers and by the wiring."""
    pairing = Pairing(a.nodes, b.nodes)
    # Callers pass arguments by position, and their names are numbered anew by each export.
    arguments = Pairing(a.arguments, b.arguments)
    if len(a.arguments) != len(b.arguments):
        arguments.match(lambda name: None if name.startswith("unknown") else name)
        arguments.match(unnumbered, evenly=False)
    arguments.match(lambda name: True)
    for pair in arguments.pairs.items():
        pairing.add(*pair)
    if a.nodes.keys() != b.nodes.keys():
        # A model that is built a second time has the same nodes with higher numbers, and some of them overlap.
        pairing.match_in_order(lambda name: (a.op(name), unnumbered(name)), lambda name: (b.op(name), unnumbered(name)))
    for name in a.nodes:
        pairing.add(name, name)
    if not pairing.is_open:
        return pairing

    _follow_inputs(pairing, a, b, pairing.pairs.items())
    _follow_inputs(pairing, a, b, _follow_readers(pairing, a, b))
    numbered = Pairing(sorted(pairing.only_a, key=natural), sorted(pairing.only_b, key=natural))
    numbered.match(lambda name: (a.op(name), unnumbered(name)), lambda name: (b.op(name), unnumbered(name)))
    numbered.match(
        lambda name: (a.op(name), name.rpartition("/")[2]) if a.op(name) != "Const" else None,
        lambda name: (b.op(name), name.rpartition("/")[2]),
    )
    for pair in numbered.pairs.items():
        pairing.add(*pair)
    _follow_inputs(pairing, a, b, numbered.pairs.items())
    _follow_inputs(pairing, a, b, _follow_readers(pairing, a, b))
    return pairing
