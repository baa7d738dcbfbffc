"""What loading a graph and predicting with it need: the nodes that run, and the state that they count on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ckptscope.graphs import entry_points
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import PLACEHOLDER_OPS, SOURCE_OPS, attribute_value
from ckptscope.graphs.wiring import Node, ancestors, ancestors_short_of, in_stored_order
from ckptscope.model.graph import VARIABLE_OPS

TABLE_OPS = frozenset({"HashTable", "HashTableV2"})  # the others start empty, and need no initializer
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # asks for a resource of its own


class Inference(NamedTuple):
    predicting: set[Node]  # what the outputs need, short of the inputs
    fed: set[Node]  # a signature's inputs


def is_training_graph(index: GraphIndex) -> bool:
    return any("Apply" in op for op in index.top.wiring.ops) or index.graph.collection("train_op") is not None


def inference_nodes(index: GraphIndex) -> Inference | None:
    """None unless a signature, or the machinery of training, tells inference from the rest."""
    graph, wiring = index.graph, index.top.wiring
    if graph.signatures:
        predicting, inputs = set[Node](), set[Node]()
        for signature in graph.signatures.values():
            fed, outputs = (wiring.named(entry_points.nodes_of(side)) for side in (signature.inputs, signature.outputs))
            predicting |= ancestors_short_of(outputs, set(fed))
            inputs.update(fed)
        return Inference(predicting, inputs)
    if not is_training_graph(index):
        return None
    from ckptscope.graphs.interface import find_interface  # it loads numpy

    outputs = wiring.named(find_interface(index, "").outputs.values())
    return (
        Inference({n for n in ancestors(outputs, stop=SOURCE_OPS) if n.op not in SOURCE_OPS}, set())
        if outputs
        else None
    )


def unfed_placeholders(inference: Inference) -> list[Node]:
    """Those that a signature's outputs need, and that are not among its inputs."""
    return in_stored_order(node for node in inference.predicting if node.op in PLACEHOLDER_OPS)


def differing_in_case(names: Collection[str]) -> list[str]:
    """`tf.saved_model.load` renames one of `Add` and `add` as it copies a signature, and then misses that output."""
    counts = Counter(name.lower() for name in names)
    return [name for name in names if counts[name.lower()] > 1]


def resource_of(node: Node) -> tuple[bool, str]:
    """Several nodes can stand for one variable or table."""
    shared = str(attribute_value(node.proto, "shared_name") or _ANONYMOUS)
    return node.op in VARIABLE_OPS, node.name if shared == _ANONYMOUS else shared


def left_empty(needed: Iterable[Node], fillers: Iterable[Node]) -> list[Node]:
    """The variables and tables among `needed` that running `fillers` does not touch."""
    stateful = VARIABLE_OPS | TABLE_OPS
    filled = {resource_of(node) for node in ancestors(fillers) if node.op in stateful}
    return in_stored_order(node for node in needed if node.op in stateful and resource_of(node) not in filled)
