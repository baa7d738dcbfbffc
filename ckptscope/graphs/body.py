"""The top level of a graph, or one of its functions, in one form."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from ckptscope.formats.dtypes import dtype_name
from ckptscope.formats.protos import FunctionDef, NodeDef
from ckptscope.graphs import shapes
from ckptscope.graphs.ops import ARGUMENT, RESULT, Definitions, ports
from ckptscope.graphs.wiring import Wiring
from ckptscope.model.graph import Graph, attribute, data_inputs, node_name, origin_name

OUTPUT_SHAPES = "_output_shapes"
_FUNCTION_NUMBER = re.compile(r"_(\d+|(?=[a-z]*[A-Z\d])[A-Za-z\d]{11}|[\da-f]{8})(?=$|_\d|_grad|_rewritten)")


def function_stem(name: str) -> str:
    """A function's name without the counter or the hash that each export gives it anew."""
    return _FUNCTION_NUMBER.sub("", name) or name


class OutputTensor(NamedTuple):
    tensor: str  # in full: `node:0` at the top level, `node:output:0` in a function
    dtype: str
    is_ref: bool = False


class Body:
    """`nodes` finds a message by its name, and `wiring` has the edges. Each is built on first use."""

    def __init__(self, graph: Graph, function_def: FunctionDef | None, definitions: Definitions) -> None:
        self.graph, self.function_def, self.definitions = graph, function_def, definitions
        self.function = None if function_def is None else function_def.signature.name
        self.stored = graph.graph_def.node if function_def is None else function_def.node_def
        signature = (function_def or FunctionDef()).signature
        self.arguments = [argument.name for argument in signature.input_arg]
        self.results = [f"return {position}" for position in range(len(signature.output_arg))]

    def _protos(self) -> Iterator[NodeDef]:
        if (function := self.function_def) is None:
            return iter(self.stored)
        signature = function.signature
        arguments = [
            NodeDef(name=arg.name, op=ARGUMENT, attr={"dtype": {"type": arg.type}}) for arg in signature.input_arg
        ]
        results = [
            NodeDef(name=name, op=RESULT, input=[function.ret.get(output.name, "")])
            for name, output in zip(self.results, signature.output_arg, strict=True)
        ]
        effects = NodeDef(name="side effects", op=RESULT, input=sorted(f"^{n}" for n in function.control_ret.values()))
        return itertools.chain(arguments, self.stored, results, [effects])

    @cached_property
    def nodes(self) -> dict[str, NodeDef]:
        return self.graph.nodes if self.function is None else {node.name: node for node in self._protos()}

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(self._protos(), self.definitions)

    def label(self, name: str) -> str:
        """How a report names a node."""
        return name if self.function is None else f"{name}@{self.function}"

    def op(self, name: str) -> str:
        """A function that is called as an op loses its number."""
        op = self.nodes[name].op
        return function_stem(op) if op in self.graph.functions else op

    def sources(self, name: str) -> list[str]:
        return [node_name(reference) for reference in data_inputs(self.nodes[name])]

    def trace(self, reference: str, through: Collection[str]) -> str:
        """The node or argument behind an input, looking past the ops in `through`."""
        return origin_name(self.nodes, reference, through)

    def outputs(self, node: NodeDef) -> list[OutputTensor]:
        """None are known for an op that nothing defines."""
        if node.op == ARGUMENT and node.name in self.arguments:
            return [OutputTensor(node.name, dtype_name(node.attr["dtype"].type))]
        definition = self.definitions[node.op]
        return [
            OutputTensor(
                f"{node.name}:{argument.name}:{position}" if self.function else f"{node.name}:{index}",
                dtype_name(dtype or 0),
                argument.is_ref,
            )
            for index, (argument, position, dtype) in enumerate(
                ports(node, definition.outputs, definition) if definition else ()
            )
        ]

    def stored_shape(self, reference: str) -> shapes.MaybeShape:
        """The shape that the writer noted for a node's only output."""
        name = node_name(reference)
        if self.function_def is not None and name in self.arguments:
            noted = attribute(self.function_def.arg_attr.get(self.arguments.index(name)), OUTPUT_SHAPES)
        else:
            noted = attribute(self.nodes.get(name), OUTPUT_SHAPES)
        return shapes.from_proto(noted.list.shape[0]) if noted and len(noted.list.shape) == 1 else None
