"""Graphs put together node by node, for the cases that TensorFlow refuses to build."""

import contextlib

from ckptscope.formats.schema import message_class

FLOAT, INT = 1, 3


def add_node(nodes, name, op, *inputs, **attributes):
    node = nodes.add(name=name, op=op, input=inputs)
    node.attr["dtype" if op in ("Placeholder", "Const", "VariableV2") else "T"].type = FLOAT
    for key, value in attributes.items():
        if key == "shape":
            for size in value:
                node.attr[key].shape.dim.add(size=size)
        else:
            node.attr[key].i = value
    return node


def add_constant(nodes, name, shape, values, dtype=INT):
    node = add_node(nodes, name, "Const")
    tensor = node.attr["value"].tensor
    node.attr["dtype"].type = tensor.dtype = dtype
    (tensor.int_val if dtype == INT else tensor.float_val).extend(values)
    for size in shape:
        tensor.tensor_shape.dim.add(size=size)


def add_call(nodes, name, function, source):
    node = add_node(nodes, name, "PartitionedCall", source)
    node.attr["f"].func.name = function
    node.attr["Tout"].list.type.append(FLOAT)


def add_function(graph, name, *callees):
    """It applies Relu, then each of the callees."""
    function = graph.library.function.add()
    function.signature.name = name
    function.signature.input_arg.add(name="x", type=FLOAT)
    function.signature.output_arg.add(name="y", type=FLOAT)
    add_node(function.node_def, "relu", "Relu", "x")
    last = "relu:activations:0"
    for number, callee in enumerate(callees):
        add_call(function.node_def, f"call{number}", callee, last)
        last = f"call{number}:output:0"
    function.ret["y"] = last


def graph_with_input(*shape):
    graph = message_class("GraphDef")()
    add_node(graph.node, "x", "Placeholder", shape=shape or (-1, 4))
    return graph


def written(graph, folder):
    path = folder / "graph.pb"
    path.write_bytes(graph.SerializeToString())
    return path


@contextlib.contextmanager
def session_graph(tf, path, old_control_flow=False):
    """What the block builds with `tf.compat.v1` is saved to `path`."""
    if old_control_flow:
        tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        tf.compat.v1.enable_control_flow_v2()
    path.write_bytes(graph.as_graph_def().SerializeToString())


def names(rows):
    return [row.name for row in rows]
