"""The layer table of a Keras file."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.graph import findings, totals
from ckptscope.analyzers.graph.keras_trace import KerasTrace, TracedLayer
from ckptscope.analyzers.graph.request import Request
from ckptscope.analyzers.graph.result import Endpoint, FedNode, Feed, GraphMeasure, InputsOf, Layer, NodeCost, ScopeCost
from ckptscope.analyzers.graph.stored import Store
from ckptscope.analyzers.graph.summary import measure_summary
from ckptscope.errors import UsageError
from ckptscope.graphs import shapes
from ckptscope.graphs.interface import no_such
from ckptscope.keras import description
from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.description import Model
from ckptscope.keras.reading import read_model
from ckptscope.keras.variables import per_axis
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.keras import KerasModel
from ckptscope.model.tensor import Tensor
from ckptscope.model.traversal import reachable
from ckptscope.model.wording import listed

_Weights = dict[str, list[Tensor]]


def _owners(model: Model, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The name of each attached tensor, and that of its row in the table."""
    for layer in model.layers:
        if isinstance(layer, Model):
            yield from _owners(layer, f"{prefix}{layer.name}/")
            continue
        for inner in layer.walk():
            for weight in inner.weights.values():
                yield from ((tensor.name, prefix + layer.name) for tensor in weight.sources)


def _weights(artifact: Artifact, keras: KerasModel, model: description.Layer) -> _Weights:
    """By layer. Those that fit no layer of the config go by their place in the file."""
    owned: _Weights = defaultdict(list)
    attach_weights(model, artifact)
    owners = dict(reversed(list(_owners(model)))) if isinstance(model, Model) else {}
    for saved in keras.layers:
        place = saved.name if keras.layout == "named" else saved.group or "(model)"
        for tensor in (artifact.tensors[name] for name in saved.weights if name in artifact.tensors):
            if tensor.role != "optimizer" and tensor.purpose not in ("metric", "rng", "average"):
                owned[owners.get(tensor.name, place)].append(tensor)
    return owned


def _fits_weights(trace: KerasTrace, weights: _Weights) -> bool:
    """Whether each dense layer, and there is one, gets as many features as its stored kernel has rows."""
    fits = [
        flow.shape[-1:] == weights[name][0].shape[:1]
        for name, layer in trace.layers.items()
        if layer.layer.kind == "Dense" and weights.get(name)
        for flow in layer.inputs.values()
        if flow.shape
    ]
    return bool(fits) and all(fits) and not trace.conflicts


def _find(trace: KerasTrace, name: str, path: str) -> TracedLayer:
    ends = (layer for full, layer in trace.layers.items() if f"/{full}".lower().endswith(f"/{name.lower()}"))
    if (layer := trace.layers.get(name) or next(ends, None)) is None:
        raise no_such(path, "layer", name, trace.layers)
    return layer


def _ancestors(trace: KerasTrace, ends: list[TracedLayer]) -> set[str]:
    names = [layer.name for layer in ends]
    return set(reachable(names, lambda name: trace.layers[name].inputs if name in trace.layers else ()))


def _inputs_of(trace: KerasTrace, focus: TracedLayer, depth: int, weights: _Weights, store: Store) -> InputsOf:
    feeds, level, seen = [], [focus], {focus.name}
    for distance in range(1, min(depth, len(trace.layers)) + 1):
        earlier = []
        for layer in level:
            for name, flow in layer.inputs.items():
                source = trace.layers.get(name)
                op = source.layer.kind if source else "InputLayer"
                kind = "computed" if source else "input"
                feeds.append(Feed(distance, layer.name, "input", name, op, kind, flow.dtype, flow.shape, None))  # type: ignore[arg-type]
                if source and name not in seen:
                    seen.add(name)
                    earlier.append(source)
            for tensor in weights.get(layer.name, ()):
                role, values = tensor.label.rpartition("/")[2].removesuffix(":0"), store.summary(tensor)
                feeds.append(
                    Feed(
                        distance,
                        layer.name,
                        role,
                        tensor.name,
                        "weight",
                        "variable",
                        tensor.dtype,
                        tensor.shape,
                        values,
                    )
                )
        level = earlier
    plain = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in focus.layer.arguments.items()
        if key != "name" and all(isinstance(one, int | float | str) for one in per_axis(value, 1))
    }
    return InputsOf(focus.name, (FedNode(focus.name, focus.layer.kind, None, plain),), tuple(feeds))


def measure_keras(artifact: Artifact, request: Request) -> Analysis[GraphMeasure]:
    keras, path = artifact.keras, artifact.path
    assert keras is not None
    if request.signature or request.tags:
        raise UsageError(path, "is a Keras file, which has no signatures and no tags")

    def described() -> description.Layer:
        return read_model(keras, path) or description.Layer("")

    weights = _weights(artifact, keras, model := described())
    trace = KerasTrace(model, request, path)
    if any(layer.layer.kind == "Lambda" and layer.shape is None for layer in trace.layers.values()):
        hopeful = KerasTrace(described(), request, path, guess_lambdas=True)
        trace = hopeful if _fits_weights(hopeful, weights) else trace
    for name in request.shapes.keys() - {one.name for one in trace.inputs}:
        raise no_such(path, "input", name, (one.name for one in trace.inputs))
    ends = [_find(trace, name, path) for name in request.outputs]
    outputs = [(end.name, end.layer.dtype, end.shape) for end in ends]
    outputs = outputs or [(flow.layer, flow.dtype, flow.shape) for flow in trace.outputs]  # type: ignore[misc]
    needed = _ancestors(trace, ends) if ends else {*trace.layers, *weights, *(one.name for one in trace.inputs)}
    inputs = tuple(one for one in trace.inputs if one.name in needed)

    def parameters(name: str) -> int:
        return sum(tensor.elements for tensor in weights.get(name, ()))

    layers = [
        Layer(name, t.layer.kind, t.shape, parameters(name), t.flops, t.activation_bytes, (*t.inputs,))
        for name, t in trace.layers.items()
        if name in needed
    ]
    # A subclassed model stores no layers in its config, but its weights still lie in their groups.
    unlisted = (name for name in weights if name in needed and name not in trace.layers)
    layers += [Layer(name, "?", None, parameters(name), None, None, ()) for name in unlisted]
    rows = [
        NodeCost(n.name, n.class_name, None, n.output_shape, 1, n.parameters, n.flops, n.activation_bytes)
        for n in layers
    ]
    by_op, store = totals.by_op(rows), Store(artifact)
    uncosted = [layer for layer in layers if layer.flops is None]
    known = sum(shapes.is_known(layer.output_shape) for layer in layers)
    focus = None if request.inputs_of is None else _find(trace, request.inputs_of, path)
    result = GraphMeasure(
        summary="",
        inputs=inputs,
        outputs=tuple(Endpoint(name, name, dtype, shape) for name, dtype, shape in outputs),
        outputs_from="argument" if ends else "config",
        batch=findings.batch_of(inputs, request),
        parameter_bytes=sum(tensor.nbytes for layer in layers for tensor in weights.get(layer.name, ())),
        peak_activation_bytes=None,
        total_nodes=max(len(trace.layers), len(layers)),
        known_shape_share=known / len(layers) if layers else 0.0,
        by_scope=tuple(
            ScopeCost(n.name, 1, n.parameters, n.flops or 0, n.activation_bytes or 0, int(n.flops is None), n.inputs)
            for n in layers
        ),
        op_counts=dict(Counter(t.layer.kind for t in trace.layers.values()).most_common()),
        layers=tuple(layers),
        inputs_of=_inputs_of(trace, focus, request.depth, weights, store) if focus else None,
        **totals.overall(by_op),
    )
    found = list(findings.input_findings(inputs, request, path, is_short=bool(uncosted)))
    found += findings.conflict_findings(trace.conflicts)
    unchecked = store.gaps()
    if trace.guessed:
        unchecked.append(f"the output shape of {listed(trace.guessed)}; that of its input fits the stored weights")
    if uncosted and trace.layers:
        classes = listed(dict.fromkeys(layer.class_name for layer in uncosted))
        unchecked.append(f"the cost of {listed(n.name for n in uncosted)} ({classes}), for want of a shape or a rule")
    return Analysis(replace(result, summary=measure_summary(result)), tuple(found), tuple(unchecked))
