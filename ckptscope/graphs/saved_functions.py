"""A TensorFlow 2 SavedModel may have functions and no signature. Each then gets the signature that it would have."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.formats.protos import FunctionDef, GraphDef, MetaGraphDef, SavedConcreteFunction, SavedObject
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph, attribute


def _is_for_training(concrete: SavedConcreteFunction) -> bool:
    """Keras traces a call once for each value of `training`."""
    parts = concrete.canonicalized_input_signature.tuple_value.values
    arguments = (value for part in parts for value in (*part.tuple_value.values, *part.dict_value.fields.values()))
    return any(value.bool_value for value in arguments)


def _methods(graph: Graph) -> dict[str, str]:
    """The function behind each method of the saved object."""
    if graph.meta is None or not graph.meta.object_graph_def.nodes:
        return {}
    objects, found = graph.meta.object_graph_def, {}
    for child in objects.nodes[0].children:
        if 0 <= child.node_id < len(objects.nodes):
            node = objects.nodes[child.node_id]
            traces = [*node.function.concrete_functions, node.bare_concrete_function.concrete_function_name]
            if traces := [name for name in traces if name in graph.functions and name in objects.concrete_functions]:
                found[child.local_name] = min(traces, key=lambda n: _is_for_training(objects.concrete_functions[n]))
    return found


def with_signatures(artifact: Artifact, graph: Graph) -> Graph:
    """`graph` itself, unless it has only functions to call."""
    if graph.meta is None or graph.signatures or not (methods := _methods(graph)):
        return graph
    meta = MetaGraphDef()
    meta.meta_info_def.CopyFrom(graph.meta.meta_info_def)
    meta.graph_def.library.CopyFrom(graph.graph_def.library)
    meta.graph_def.versions.CopyFrom(graph.graph_def.versions)
    objects, captured = graph.meta.object_graph_def, dict[int, str]()
    for method, name in methods.items():
        bound = objects.concrete_functions[name].bound_inputs
        for number in bound:
            if number not in captured:
                captured[number] = _add_captured(meta.graph_def, artifact, graph, objects.nodes, number)
        _add_call(meta, method, graph.functions[name], [captured[number] for number in bound])
    return Graph(graph.file, meta.graph_def, meta)


def _add_captured(
    graph_def: GraphDef, artifact: Artifact, graph: Graph, objects: Sequence[SavedObject], number: int
) -> str:
    saved = objects[number] if 0 <= number < len(objects) else SavedObject()
    node = graph_def.node.add(op="HashTableV2")  # any other resource is a handle that holds no parameter
    if saved.HasField("variable"):
        node.op = "VarHandleOp"
        node.attr["dtype"].type = saved.variable.dtype
        node.attr["shape"].shape.CopyFrom(saved.variable.shape)
        stored = artifact.object_graph.nodes[number : number + 1] if artifact.object_graph else []
        if stored and (variable := stored[0].variable):
            node.attr["shared_name"].s = variable.key.encode()
    elif saved.constant.operation in graph.nodes:
        node.CopyFrom(graph.nodes[saved.constant.operation])
    node.name = f"{saved.variable.name.partition(':')[0] or 'captured'}#{number}"
    return node.name


def _add_call(meta: MetaGraphDef, method: str, function: FunctionDef, captured: list[str]) -> None:
    signature, inputs = meta.signature_def[method], []
    arguments, listed = function.signature.input_arg, attribute(function, "_input_shapes")
    for number, argument in enumerate(arguments[: max(len(arguments) - len(captured), 0)]):
        node = meta.graph_def.node.add(name=f"{method}_{argument.name}", op="Placeholder")
        node.attr["dtype"].type = argument.type
        own = attribute(function.arg_attr.get(number), "_output_shapes")
        for shape in own.list.shape[:1] if own else listed.list.shape[number : number + 1] if listed else ():
            node.attr["shape"].shape.CopyFrom(shape)
        signature.inputs[argument.name].name = node.name
        inputs.append(node.name)
    call = meta.graph_def.node.add(name=f"PartitionedCall_{len(meta.signature_def)}", op="PartitionedCall")
    call.input.extend([*inputs, *captured])
    call.attr["f"].func.name = function.signature.name
    call.attr["Tout"].list.type.extend(output.type for output in function.signature.output_arg)
    for number in range(len(function.signature.output_arg)):
        signature.outputs[f"output_{number}"].name = f"{call.name}:{number}"
