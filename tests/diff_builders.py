"""Small graphs and checkpoints for comparisons."""

import numpy as np

from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.schema import message_class
from tests.support import CASES

PAIRS = CASES / "graph_diff"


def add_node(nodes, name, op, *inputs, **attributes):
    node = nodes.add(name=name, op=op, input=inputs)
    for key, value in attributes.items():
        if isinstance(value, np.ndarray | np.generic):
            node.attr["dtype"].type = node.attr[key].tensor.dtype = NUMBERS[value.dtype.name]
            node.attr[key].tensor.tensor_content = value.tobytes()
            for size in value.shape:
                node.attr[key].tensor.tensor_shape.dim.add(size=size)
        elif key in ("T", "dtype"):
            node.attr[key].type = NUMBERS[value]
        elif key == "f":
            node.attr[key].func.name = value
        else:
            setattr(node.attr[key], {bool: "b", float: "f", int: "i", bytes: "s"}[type(value)], value)
    return node


def dense_graph(*layers, scale=0.5, shift=0.0):
    """A frozen chain of matrix products, then a scaling."""
    graph = message_class("GraphDef")()
    last = add_node(graph.node, "x", "Placeholder", dtype="float32")
    for size in (-1, 2):
        last.attr["shape"].shape.dim.add(size=size)
    for number, layer in enumerate(layers):
        add_node(graph.node, f"{layer}/kernel", "Const", value=np.full((2, 2), number + 1 + shift, "float32"))
        add_node(graph.node, f"{layer}/kernel/read", "Identity", f"{layer}/kernel", T="float32")
        last = add_node(graph.node, f"{layer}/MatMul", "MatMul", last.name, f"{layer}/kernel/read", T="float32")
    add_node(graph.node, "scale", "Const", value=np.float32(scale))
    add_node(graph.node, "y", "Mul", last.name, "scale", T="float32")
    return graph


def node_of(graph, name):
    return next(node for node in graph.node if node.name == name)


def write_pair(folder, a, b):
    paths = folder / "a.pb", folder / "b.pb"
    for path, graph in zip(paths, (a, b), strict=True):
        path.write_bytes(graph.SerializeToString())
    return paths


def places(report):
    return {(change.node, change.field) for change in report.result.graph}
