"""A model's layers or scopes with their costs and connections."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from ckptscope.analyzers.graph.result import GraphMeasure
from ckptscope.errors import CkptscopeError
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.outline import OutlineNode

# Past this a drawing is not worth the time that tracing takes.
MAX_TRACED_NODES = 30_000
MAX_OUTLINE_NODES = 2000
_MOST_INCIDENTAL = 3000  # tensors or nodes, for a drawing that comes along with another command's answer


def outline_of_measure(measure: GraphMeasure) -> tuple[OutlineNode, ...]:
    nodes = {one.name: OutlineNode(one.name, "input", one.shape) for one in measure.inputs}
    for layer in measure.layers:
        nodes[layer.name] = OutlineNode(
            layer.name, layer.class_name, layer.output_shape, layer.parameters, layer.flops, layer.inputs
        )
    scopes = () if measure.layers else measure.by_scope
    feeding = {name for scope in scopes for name in scope.inputs}
    connected = {scope.scope: scope for scope in scopes if scope.inputs or scope.scope in feeding}
    for name, scope in connected.items():
        flops = None if scope.uncosted_nodes and not scope.flops else scope.flops
        nodes.setdefault(name, OutlineNode(name, "", None, scope.parameters, flops, scope.inputs))
    by_ending = {name.split("/", depth)[-1]: name for name in connected for depth in range(1, name.count("/") + 1)}
    for scope in scopes:
        # A SavedModel keeps the variables of `model/dense` under `dense`.
        if scope.parameters and scope.scope not in connected:
            owner = nodes.get(by_ending.get(scope.scope, scope.scope), OutlineNode(scope.scope))
            nodes[owner.name] = owner._replace(parameters=owner.parameters + scope.parameters)
    return tuple(nodes.values())


def outline_of_weights(weights: Iterable[tuple[str, int]]) -> tuple[OutlineNode, ...]:
    """From the names and element counts of weights, which do not tell how their layers are connected."""
    parameters: Counter[str] = Counter()
    for name, elements in weights:
        parameters[name.rpartition("/")[0] or name] += elements
    return tuple(OutlineNode(name, parameters=count) for name, count in parameters.items())


def measure_model(artifact: Artifact) -> Analysis[GraphMeasure] | None:
    """What `graph` says without options; None where there is no model to trace, or too large a one."""
    from ckptscope.analyzers.graph.keras_table import measure_keras
    from ckptscope.analyzers.graph.measure import Survey
    from ckptscope.analyzers.graph.request import Request

    try:
        if graph := artifact.graph:
            is_small = next(islice(graph.iter_nodes(), MAX_TRACED_NODES, None), None) is None
            return Survey(artifact, Request()).analysis() if is_small else None
        is_small = artifact.keras is not None and len(artifact.keras.layers) <= MAX_OUTLINE_NODES
        return measure_keras(artifact, Request()) if is_small else None
    except CkptscopeError:
        return None


def outline_of(artifact: Artifact) -> tuple[OutlineNode, ...]:
    """Empty where it would be too large to draw."""
    if len(artifact.tensors) > _MOST_INCIDENTAL:
        return ()
    is_large = artifact.graph and next(islice(artifact.graph.iter_nodes(), _MOST_INCIDENTAL, None), None)
    measured = measure_model(artifact) if (artifact.graphs or artifact.keras) and not is_large else None
    nodes = outline_of_measure(measured.result) if measured else ()
    if not nodes:
        nodes = outline_of_weights((t.label, t.elements) for t in artifact.tensors.values() if t.role == "weight")
    return nodes if len(nodes) <= MAX_OUTLINE_NODES else ()
