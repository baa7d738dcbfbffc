"""The top level of a graph and each function in one form."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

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
