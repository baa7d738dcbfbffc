"""The layer table of a Keras file."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.graph import findings, keras_config, shapes, totals
from ckptscope.analyzers.graph.interface import no_such
from ckptscope.analyzers.graph.keras_trace import KerasTrace, TracedLayer
from ckptscope.analyzers.graph.request import Request
from ckptscope.analyzers.graph.result import Endpoint, FedNode, Feed, GraphMeasure, InputsOf, Layer, NodeCost, ScopeCost
from ckptscope.analyzers.graph.stored import Store
from ckptscope.analyzers.graph.summary import measure_summary
from ckptscope.errors import UsageError
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.keras import Config, KerasModel, child_layers, settings
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import listed

_Weights = dict[str, list[Tensor]]


def _groups(model: Config, group: str, prefix: str) -> Iterator[tuple[str, str]]:
    """The HDF5 group and the name of each layer of a `.keras` file."""
    layers = child_layers(model)
    for layer, own in zip(layers, keras_config.positional_groups(layers), strict=True):
        name = prefix + keras_config.layer_name(layer)
        yield f"{group}layers/{own}", name
        yield from _groups(layer, f"{group}layers/{own}/", name + "/")


def _weights(artifact: Artifact, keras: KerasModel, config: Config) -> _Weights:
    """By layer. Those of a nested model that name none of its layers stay with the model."""
    owned: _Weights = defaultdict(list)
    groups = dict(_groups(config, "", ""))
    names = set(groups.values())
    for saved in keras.layers:
        for tensor in (artifact.tensors[name] for name in saved.weights if name in artifact.tensors):
            if keras.layout == "named":
                owner = saved.name
                for part in tensor.name.removeprefix(saved.group).split("/"):
                    owner += f"/{part}" if f"{owner}/{part}" in names else ""
            else:
                parts = saved.group.replace("_layer_checkpoint_dependencies", "layers").replace("\\", "/").split("/")
                paths = ("/".join(parts[:end]) for end in range(len(parts), 0, -1))
                owner = next((groups[path] for path in paths if path in groups), saved.group or "(model)")
            if tensor.role != "optimizer" and tensor.purpose not in ("metric", "rng", "average"):
                owned[owner].append(tensor)
    return owned


def _fits_weights(trace: KerasTrace, weights: _Weights) -> bool:
    """Whether each dense layer, and there is one, gets as many features as its stored kernel has rows."""
    fits = [
        flow.shape[-1:] == weights[name][0].shape[:1]
        for name, layer in trace.layers.items()
        if layer.config.get("class_name") == "Dense" and weights.get(name)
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
    found, pending = {layer.name for layer in ends}, list(ends)
    while pending:
        fresh = set(pending.pop().inputs) - found
        found |= fresh
        pending += [trace.layers[name] for name in fresh if name in trace.layers]
    return found


def _inputs_of(trace: KerasTrace, focus: TracedLayer, depth: int, weights: _Weights, store: Store) -> InputsOf:
    feeds, level, seen = [], [focus], {focus.name}
    for distance in range(1, min(depth, len(trace.layers)) + 1):
        earlier = []
        for layer in level:
            for name, flow in layer.inputs.items():
                source = trace.layers.get(name)
                op = str(source.config.get("class_name")) if source else "InputLayer"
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
        for key, value in settings(focus.config).items()
        if key != "name"
        and all(isinstance(v, int | float | str) for v in (value if isinstance(value, list) else [value]))
    }
    return InputsOf(focus.name, (FedNode(focus.name, str(focus.config.get("class_name")), None, plain),), tuple(feeds))


def measure_keras(artifact: Artifact, request: Request) -> Analysis[GraphMeasure]:
    keras, path = artifact.keras, artifact.path
    assert keras is not None
    if request.signature or request.tags:
        raise UsageError(path, "is a Keras file, which has no signatures and no tags")
    config = keras.config or {}
    weights = _weights(artifact, keras, config)
    trace = KerasTrace(config, request, path)
    if any(layer.config.get("class_name") == "Lambda" and layer.shape is None for layer in trace.layers.values()):
        hopeful = KerasTrace(config, request, path, guess_lambdas=True)
        trace = hopeful if _fits_weights(hopeful, weights) else trace
    for name in request.shapes.keys() - {one.name for one in trace.inputs}:
        raise no_such(path, "input", name, (one.name for one in trace.inputs))
    ends = [_find(trace, name, path) for name in request.outputs]
    outputs = [(end.name, keras_config.dtype_of(end.config), end.shape) for end in ends]
    outputs = outputs or [(flow.layer, flow.dtype, flow.shape) for flow in trace.outputs]  # type: ignore[misc]
    needed = _ancestors(trace, ends) if ends else {*trace.layers, *weights, *(one.name for one in trace.inputs)}
    inputs = tuple(one for one in trace.inputs if one.name in needed)

    def parameters(name: str) -> int:
        return sum(tensor.elements for tensor in weights.get(name, ()))

    layers = [
        Layer(
            name, str(t.config.get("class_name")), t.shape, parameters(name), t.flops, t.activation_bytes, (*t.inputs,)
        )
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
        op_counts=dict(Counter(str(t.config.get("class_name")) for t in trace.layers.values()).most_common()),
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
