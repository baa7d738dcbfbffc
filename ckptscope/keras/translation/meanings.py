"""Layers that both generations have, but spell or compute differently."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import Layer, Link
from ckptscope.keras.spelling import has_unused_salt
from ckptscope.keras.translation.context import Context, Plan, changed, known_sizes
from ckptscope.keras.variables import is_channels_first, per_axis
from ckptscope.releases import Release

_OPEN_SIZES = "Keras 3 needs the sizes of its input, which the model leaves open; give them with --input-shape"


def adjust(context: Context, layer: Layer, first: Link) -> Plan | None:
    return _RULES[layer.kind](context, layer, first) if layer.kind in _RULES else None


def _takes(context: Context, layer: Layer, argument: str) -> bool:
    known = context.builder.target.find_class("layer", layer.kind)
    return bool(known and known.takes(argument))


def _leaky_relu(context: Context, layer: Layer, first: Link) -> Plan:
    slope = layer.arguments.get("negative_slope", layer.arguments.get("alpha", 0.3))
    key = "negative_slope" if context.builder.generation == 3 else "alpha"
    return [changed(layer, **{"alpha": ..., "negative_slope": ..., key: slope})]


def _batch_normalization(context: Context, layer: Layer, first: Link) -> Plan:
    axes = per_axis(layer.arguments.get("axis", -1), 1)
    weights = {name: weight for name, weight in layer.weights.items() if "stddev" not in name and "renorm" not in name}
    if layer.arguments.get("renorm") or layer.arguments.get("virtual_batch_size"):
        context.note("left out", "renormalisation and virtual batches, which only training used")
    gone = dict.fromkeys(("renorm", "renorm_clipping", "renorm_momentum", "virtual_batch_size", "adjustment"), ...)
    if len(axes) == 1:
        flat = {name: weight.reshaped(max(weight.shape)) for name, weight in weights.items()}
        return [changed(layer, None, flat, axis=axes[0], **gone)]
    if context.builder.generation == 2:
        return [changed(layer, None, weights, **gone)]
    return _over_several_axes(context, changed(layer, None, weights, **gone), first, axes)


def _over_several_axes(context: Context, layer: Layer, first: Link, axes: list[int]) -> Plan:
    """Keras 3 takes one axis, so they are folded into one around the layer."""
    sizes = known_sizes(first)
    own = sorted(axis % (len(sizes) + 1) for axis in axes)
    order = [axis for axis in range(1, len(sizes) + 1) if axis not in own] + own
    moved, count = [sizes[axis - 1] for axis in order], math.prod(sizes[axis - 1] for axis in own)
    context.note("changed", "Keras 3 normalises along one axis, so its axes are folded into one around the layer")
    return [
        context.new("Permute", dims=order),
        context.new("Reshape", target_shape=[*moved[: -len(own)], count]),
        changed(layer, None, {name: weight.reshaped(count) for name, weight in layer.weights.items()}, axis=-1),
        context.new("Reshape", target_shape=moved),
        context.new("Permute", dims=[order.index(axis) + 1 for axis in range(1, len(sizes) + 1)]),
    ]


def _attention(context: Context, layer: Layer, first: Link) -> Plan | None:
    if "causal" not in layer.arguments or _takes(context, layer, "causal"):
        return None
    plain, is_causal = changed(layer, causal=...), layer.arguments["causal"]
    return (
        (lambda args, kwargs: context.run(plain, *args, **kwargs | {"use_causal_mask": True})) if is_causal else [plain]
    )


def _multi_head_attention(context: Context, layer: Layer, first: Link) -> Plan:
    """Keras 2 insists on these keys, and builds the layer at its first call where they are empty."""
    shapes: dict[str, Any] = dict.fromkeys(("query_shape", "key_shape", "value_shape"), None)
    return [changed(layer, **shapes if _takes(context, layer, "query_shape") else dict.fromkeys(shapes, ...))]


def _causal(context: Context, layer: Layer, first: Link) -> Plan | None:
    if layer.arguments.get("padding") != "causal" or context.builder.generation == 2:
        return None
    if is_channels_first(layer):
        raise NoExactFormError("Keras 3 has no causal padding for it with channels first")
    (extent,), (rate,) = (per_axis(layer.get(key, 1), 1) for key in ("kernel_size", "dilation_rate"))
    return [context.new("ZeroPadding1D", padding=[rate * (extent - 1), 0]), changed(layer, padding="valid")]


def _random_crop(context: Context, layer: Layer, first: Link) -> Plan | None:
    """Outside training, Keras 2 resizes a crop from the middle. Keras 3's releases do that or nothing."""
    size = layer.arguments["height"], layer.arguments["width"]
    source, target = context.source, context.builder.target
    is_alike = source.generation == context.builder.generation and (
        source.generation == 3 or source.is_before(2, 7) == (target.release < Release(2, 7))
    )
    if is_alike or (first.shape or ())[-3:-1] == size:
        return None
    if source.generation == 3 or source.is_before(2, 7):
        raise NoExactFormError("the releases differ in what it does outside training")
    context.note("left out", "the random position of RandomCrop, which only training used")
    return [changed(layer, "Resizing", interpolation="bilinear", crop_to_aspect_ratio=True, seed=...)]


def _hashing(context: Context, layer: Layer, first: Link) -> Plan | None:
    if not has_unused_salt(layer.arguments):
        return None
    context.note("changed", "it gets no salt, since the stored one is a default that its writer did not hash with")
    return [changed(layer, salt=None)]


def _einsum_dense(context: Context, layer: Layer, first: Link) -> Plan | None:
    """Keras 3 declares the axes behind a leading ellipsis in reverse order, and builds later layers on that."""
    own = str(layer.arguments.get("equation")).partition(",")[0]
    if context.builder.generation == 2 or context.source.generation == 3 or not own.startswith("..."):
        return None
    elided = list((first.shape or ())[1 : -len(own.removeprefix("..."))])
    if elided == elided[::-1]:
        return None
    sizes = [*elided, *per_axis(layer.arguments["output_shape"], 1)]
    if sizes.count(None) > 1:
        raise NoExactFormError(_OPEN_SIZES)
    context.note("changed", "a Reshape follows it, since Keras 3 misjudges the shape of its output")
    return [changed(layer), context.new("Reshape", target_shape=[size or -1 for size in sizes])]


def _convolutional_lstm(context: Context, layer: Layer, first: Link) -> Plan | None:
    if context.builder.generation == 3 and None in (first.shape or ())[2:]:
        raise NoExactFormError(_OPEN_SIZES)
    return None


_RULES: dict[str, Callable[[Context, Layer, Link], Plan | None]] = {
    **{f"ConvLSTM{rank}D": _convolutional_lstm for rank in (1, 2, 3)},
    "EinsumDense": _einsum_dense,
    "Hashing": _hashing,
    "RandomCrop": _random_crop,
    "LeakyReLU": _leaky_relu,
    "BatchNormalization": _batch_normalization,
    "Attention": _attention,
    "AdditiveAttention": _attention,
    "MultiHeadAttention": _multi_head_attention,
    "SeparableConv1D": _causal,
    "DepthwiseConv1D": _causal,
}
