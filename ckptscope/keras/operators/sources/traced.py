"""The graph that a Lambda was traced to when its SavedModel was written. There its globals are plain constants."""

from __future__ import annotations

from typing import Any

from ckptscope.formats.dtypes import dtype_name
from ckptscope.formats.protos import FunctionDef, NodeDef
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra import constants
from ckptscope.keras.operators.algebra.core import ensure_dtype
from ckptscope.keras.operators.sources.graph_ops import apply_op
from ckptscope.keras.operators.sources.names import sensible_arguments
from ckptscope.model.graph import Graph, data_inputs, node_name

MAX_NODES = 20_000
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def apply_traced(graph: Graph, object_id: int, inputs: list[Any]) -> list[Any]:
    """The flat outputs of the layer that is node `object_id` of the object graph."""
    with sensible_arguments("its traced function"):
        objects = graph.meta.object_graph_def.nodes if graph.meta else []
        children = {child.local_name: objects[child.node_id] for child in objects[object_id].children}
        traces = children["call_and_return_all_conditional_losses"].function.concrete_functions
        first, *others = (graph.functions[name] for name in traces)
        if any(_ops(other) != _ops(first) for other in others):
            raise NoExactFormError("it was traced to several graphs, as for training and for inference")
        return _Tracer(graph).call(first, inputs)


def _ops(function: FunctionDef) -> list[tuple[str, Any, int]]:
    """What a trace computes, apart from the names of its inputs."""
    places = {argument.name: str(place) for place, argument in enumerate(function.signature.input_arg)}
    return [
        (node.op, ([places.get(name, name) for name in node.input], dict(node.attr)), len(function.ret))
        for node in function.node_def
    ]


class _Tracer:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.nodes_done = graph, 0

    def call(self, function: FunctionDef, inputs: list[Any]) -> list[Any]:
        if len(function.signature.input_arg) != len(inputs):
            raise NoExactFormError("its traced function takes a mask, a variable or a tensor from outside")
        values = {
            argument.name: [ensure_dtype(value, dtype_name(argument.type))]
            for argument, value in zip(function.signature.input_arg, inputs, strict=True)
        }
        nodes = {node.name: node for node in function.node_def}

        def value_of(reference: str) -> Any:
            name = node_name(reference)
            if name not in values:
                values[name] = self.outputs(nodes[name], list(map(value_of, data_inputs(nodes[name]))))
            return values[name][int(reference.rpartition(":")[2]) if ":" in reference else 0]

        return [value_of(function.ret[argument.name]) for argument in function.signature.output_arg]

    def outputs(self, node: NodeDef, inputs: list[Any]) -> list[Any]:
        self.nodes_done += 1
        if self.nodes_done > MAX_NODES:
            raise NoExactFormError(f"its traced function has more than the limit of {MAX_NODES:,} nodes")
        if node.op in _CALLS and "f" in node.attr:
            return self.call(self.graph.functions[node.attr["f"].func.name], inputs)
        if node.op == "Identity":
            return inputs
        if (constant := self.graph.constant(node)) is not None:
            constants.check_elements(constant.elements)
            return [constants.array(constant.read(), constant.dtype)]
        result = apply_op(node, inputs)
        return result if isinstance(result, list) else [result]
