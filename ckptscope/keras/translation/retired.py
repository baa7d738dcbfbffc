"""Layers that Keras no longer has, composed from those that it has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import MERGE_MODES
from ckptscope.keras.description import Layer, Link
from ckptscope.keras.translation.context import Context, Plan, changed, known_sizes
from ckptscope.keras.translation.locally_connected import locally_connected
from ckptscope.keras.weight import Weight

_EPSILON = 1e-7


def compose(context: Context, layer: Layer, first: Link) -> Plan | None:
    if layer.kind not in _COMPOSERS or context.builder.target.find_class("layer", layer.kind):
        return None
    if layer.kind != "Merge":
        context.note("changed", f"{layer.kind}, which {context.builder.target} lacks, is composed of present layers")
    return _COMPOSERS[layer.kind](context, layer, first)


def _bare(layer: Layer, kind: str, weights: dict[str, Weight] | None = None, **arguments: Any) -> Layer:
    """Another kind of layer under this one's name."""
    gone = dict.fromkeys(layer.arguments.keys() - {"name", "trainable", "dtype"}, ...)
    return changed(layer, kind, weights or {}, **gone | arguments)


def _merge(context: Context, layer: Layer, first: Link) -> Plan:
    mode, axes = layer.arguments.get("mode"), layer.arguments.get("dot_axes", -1)
    if mode == "cos":

        def cosine(args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
            a, b = args[0]
            both, left, right = (
                context.run(context.new("Dot", axes=axes), pair)[0] for pair in ([a, b], [a, a], [b, b])
            )
            norm = context.op("maximum", context.op("sqrt", context.op("multiply", left, right)), _EPSILON)
            return [context.op("expand_dims", context.op("divide", both, norm), 1)]

        return cosine
    if not isinstance(mode, str) or mode not in MERGE_MODES:
        function = {"function": mode, "function_type": layer.arguments.get("mode_type")}
        return [_bare(layer, "Lambda", None, arguments=layer.arguments.get("arguments") or {}, **function)]
    arguments = {"concat": {"axis": layer.arguments.get("concat_axis", -1)}, "dot": {"axes": axes}}.get(mode, {})
    return [_bare(layer, MERGE_MODES[mode], **arguments)]


def _dense_weights(layer: Layer, suffix: str = "") -> dict[str, Weight]:
    return {new: layer.weights[old + suffix] for old, new in (("W", "kernel"), ("b", "bias")) if old in layer.weights}


def _highway(context: Context, layer: Layer, first: Link) -> Plan:
    units, has_bias = layer.weights["W"].shape[1], "b" in layer.weights
    transform = changed(layer, "Dense", _dense_weights(layer), units=units, transform_bias=...)
    gate = context.new("Dense", _dense_weights(layer, "_carry"), units=units, activation="sigmoid", use_bias=has_bias)
    difference, gated, total = (context.new(kind) for kind in ("Subtract", "Multiply", "Add"))

    def highway(args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
        x = args[0]
        step = context.run(difference, [*context.run(transform, x), x])
        return context.run(total, [x, *context.run(gated, [*context.run(gate, x), *step])])

    return highway


def _maxout(context: Context, layer: Layer, first: Link) -> Plan:
    weights = _dense_weights(layer)
    pieces, features, units = weights["kernel"].shape
    weights["kernel"] = weights["kernel"].transposed(1, 0, 2).reshaped(features, pieces * units)
    if "bias" in weights:
        weights["bias"] = weights["bias"].reshaped(pieces * units)
    return [
        changed(layer, "Dense", weights, units=pieces * units, nb_feature=..., kernel_constraint=None),
        context.new("Reshape", target_shape=[pieces, units]),
        context.new("GlobalMaxPooling1D"),
    ]


def _affine(context: Context, sizes: tuple[int, ...], scale: Weight | None, offset: Weight | None = None) -> Layer:
    """A trainable scale and offset for each value."""
    import numpy as np

    def spread(weight: Weight) -> Weight:
        return Weight.derived(lambda values: np.broadcast_to(values, sizes), sizes, weight)

    axes = "bcdefg"[: len(sizes)]
    weights = {"kernel": spread(scale or Weight.of(1.0))} | ({"bias": spread(offset)} if offset else {})
    equation = f"a{axes},{axes}->a{axes}"
    return context.new("EinsumDense", weights, equation=equation, output_shape=list(sizes), bias_axes=offset and axes)


def _parametric_softplus(context: Context, layer: Layer, first: Link) -> Plan:
    sizes, softplus = known_sizes(first), _bare(layer, "Activation", activation="softplus")
    return [_affine(context, sizes, layer.weights["betas"]), softplus, _affine(context, sizes, layer.weights["alphas"])]


def _s_shaped(context: Context, layer: Layer, first: Link) -> Plan:
    """The identity, with another slope below t_left and above t_left + |t_right|."""
    sizes, (left, left_slope, right, right_slope) = known_sizes(first), layer.weights.values()
    start = Weight.derived(lambda values: -values, left.shape, left)
    end = Weight.derived(lambda low, width: -(low + abs(width)), left.shape, left, right)
    inner, outer = (Weight.derived(lambda slope: slope - 1, left.shape, slope) for slope in (left_slope, right_slope))
    below = [_affine(context, sizes, None, start), _affine(context, sizes, inner)]
    above = [_affine(context, sizes, None, end), _affine(context, sizes, outer)]
    total = _bare(layer, "Add")
    # Theano caps the leaky part too, which a negative slope can take past the cap.
    is_capped = context.source.backend == "theano" and bool((left_slope.read() < 0).any())
    cap = _affine(context, sizes, Weight.of(-1.0), Weight.derived(abs, right.shape, right)) if is_capped else None

    def s_shaped(args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
        (x,) = args
        under = context.run(below[1], lack := context.op("minimum", context.run(below[0], x)[0], 0.0))
        if cap:
            under.append(context.op("minimum", context.run(cap, context.op("add", under[0], lack))[0], 0.0))
        over = context.run(above[1], context.op("maximum", context.run(above[0], x)[0], 0.0))
        return context.run(total, [x, *under, *over])

    return s_shaped


def _random_size(context: Context, layer: Layer, first: Link) -> Plan:
    context.note("left out", f"the augmentation of {layer.kind}, which only training used")
    return [_bare(layer, "Activation", activation="linear")]


def _refuse_features(context: Context, layer: Layer, first: Link) -> Plan:
    raise NoExactFormError("feature columns exist in TensorFlow's Keras 2 alone; Keras 3 has keras.utils.FeatureSpace")


_COMPOSERS: dict[str, Callable[[Context, Layer, Link], Plan]] = {
    "Merge": _merge,
    "Highway": _highway,
    "MaxoutDense": _maxout,
    "ParametricSoftplus": _parametric_softplus,
    "SReLU": _s_shaped,
    "LocallyConnected1D": locally_connected,
    "LocallyConnected2D": locally_connected,
    "ThresholdedReLU": lambda context, layer, first: [_bare(layer, "ReLU", threshold=layer.get("theta", 1.0))],
    "Identity": lambda context, layer, first: [_bare(layer, "Activation", activation="linear")],
    "RandomHeight": _random_size,
    "RandomWidth": _random_size,
    "DenseFeatures": _refuse_features,
    "SequenceFeatures": _refuse_features,
}
