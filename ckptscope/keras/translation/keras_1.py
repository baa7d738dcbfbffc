"""Keras 1's layers in the spelling of Keras 2."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import present_kind
from ckptscope.keras.description import Component, Layer, Link, as_shape
from ckptscope.keras.translation.context import Context, Plan, changed, rank_of
from ckptscope.keras.variables import is_channels_first, per_axis
from ckptscope.keras.weight import Weight, joined

_ARGUMENTS = {
    "init": "kernel_initializer",
    "inner_init": "recurrent_initializer",
    "gamma_init": "gamma_initializer",
    "beta_init": "beta_initializer",
    "W_regularizer": "kernel_regularizer",
    "U_regularizer": "recurrent_regularizer",
    "b_regularizer": "bias_regularizer",
    "W_constraint": "kernel_constraint",
    "b_constraint": "bias_constraint",
    "bias": "use_bias",
    "output_dim": "units",
    "nb_filter": "filters",
    "filter_length": "kernel_size",
    "pool_length": "pool_size",
    "border_mode": "padding",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "atrous_rate": "dilation_rate",
    "inner_activation": "recurrent_activation",
    "dropout_W": "dropout",
    "dropout_U": "recurrent_dropout",
    "p": "rate",
    "sigma": "stddev",
    "length": "size",
}
_OF_KIND = {
    "Embedding": {
        "output_dim": "output_dim",
        "init": "embeddings_initializer",
        "W_regularizer": "embeddings_regularizer",
        "W_constraint": "embeddings_constraint",
    },
    "PReLU": {"init": "alpha_initializer"},
}
_WINDOW = ("nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3")
_GONE = (*_WINDOW, "dim_ordering", "consume_less", "forget_bias_init", "cache_enabled", "custom_name")
_WEIGHTS = {"W": "kernel", "U": "recurrent_kernel", "b": "bias", "alphas": "alpha"}
_STATISTICS = {"running_mean": "moving_mean", "running_std": "moving_variance"}  # despite its name
_INITIALIZERS = {"zero": "zeros", "one": "ones", "uniform": "random_uniform", "normal": "random_normal"}
_CONSTRAINTS = {"MaxNorm": {"m": "max_value", "axis": "axis"}, "NonNeg": {}, "UnitNorm": {"axis": "axis"}}


def respell(context: Context, layer: Layer, first: Link) -> Plan | None:
    if layer.generation != 1 and layer.kind not in ("Highway", "MaxoutDense", "TimeDistributedDense"):
        return [changed(layer, present_kind(layer))] if present_kind(layer) != layer.kind else None
    kind, stored = present_kind(layer), layer.arguments
    names = _ARGUMENTS | _OF_KIND.get(kind, {})
    arguments = {names.get(key, key): _value(names.get(key, key), stored[key]) for key in stored if key not in _GONE}
    if window := [stored[key] for key in _WINDOW if key in stored]:
        arguments["kernel_size"] = window
    if "dim_ordering" in stored:
        arguments["data_format"] = "channels_first" if is_channels_first(layer) else "channels_last"
    if kind.startswith("ZeroPadding"):
        arguments["padding"] = _margins(kind, stored.get("padding"))
    if kind == "TimeDistributed" and any(one.arguments.get("mode") == 2 for one in layer.children):
        raise NoExactFormError("it normalises over all steps of a batch at once, and the target's would go by step")
    if kind == "Embedding" and arguments.pop("dropout", 0):
        context.note("left out", "the dropout of an embedding, which only training used")
    kind = "Dense" if kind == "TimeDistributedDense" else kind
    new = replace(layer, kind=kind, arguments=arguments, generation=2, weights=_weights(kind, layer))
    if kind == "PReLU" and "shared_axes" not in stored and (alpha := new.weights.get("alpha")):
        # Keras 1 does not store the argument, and the weight's shape gives it away.
        arguments["shared_axes"] = [axis for axis, size in enumerate(alpha.shape, 1) if size == 1] or None
    if kind == "BatchNormalization":
        return _batch_normalization(context, new, first)
    return [_with_output_padding(new, first) if kind == "Conv2DTranspose" else new]


def _value(key: str, value: Any) -> Any:
    if key.endswith("_initializer") and isinstance(value, str):
        return _INITIALIZERS.get(value, value)
    if not isinstance(value, dict) or not key.endswith(("_regularizer", "_constraint")):
        return value
    if "l1" in value or "l2" in value:
        return Component("L1L2", {"l1": value.get("l1", 0.0), "l2": value.get("l2", 0.0)})
    names = _CONSTRAINTS.get(kind := str(value.get("name")), {})
    return Component(kind, {new: value[old] for old, new in names.items() if old in value})


def _margins(kind: str, padding: Any) -> Any:
    if isinstance(padding, dict):
        sides = ("left", "right") if kind == "ZeroPadding1D" else ("top", "bottom", "left", "right")
        padding = [padding.get(f"{side}_pad", 0) for side in sides]
    if kind == "ZeroPadding3D":
        return padding[:3]  # it pads both sides alike, and overlooks further numbers
    return [padding[:2], padding[2:]] if kind == "ZeroPadding2D" and len(padding) == 4 else padding


def _weights(kind: str, layer: Layer) -> dict[str, Weight]:
    stored = layer.weights
    if kind in ("Highway", "MaxoutDense", "SReLU", "ParametricSoftplus"):
        return stored
    if kind == "Embedding":
        return {"embeddings": stored["W"]}
    if "W_z" in stored or "W_i" in stored:
        gates = "zrh" if "W_z" in stored else "ifco"
        stored = {part: joined([_as_kernel(kind, layer, stored[f"{part}_{gate}"]) for gate in gates]) for part in "WUb"}
    elif kind.startswith(("Conv", "Separable")):
        stored = {name: _as_kernel(kind, layer, weight) for name, weight in stored.items()}
    return {(_WEIGHTS | _STATISTICS).get(name, name): weight for name, weight in stored.items()}


def _as_kernel(kind: str, layer: Layer, weight: Weight) -> Weight:
    """With the window's axes first, as every later Keras has it."""
    rank = len(weight.shape)
    if rank < 3:
        return weight
    if kind == "Conv1D":
        # The early releases of Keras 1 ordered this one as Theano does.
        if weight.shape[:2] != (layer.arguments["filter_length"], 1) or weight.shape[3] != layer.arguments["nb_filter"]:
            weight = weight.transposed(2, 3, 1, 0)
        return weight.reshaped(weight.shape[0], *weight.shape[2:])
    if is_channels_first(layer):
        weight = weight.transposed(*range(2, rank), 1, 0)
    return weight.transposed(0, 1, 3, 2) if kind == "Conv2DTranspose" else weight


def _with_output_padding(layer: Layer, first: Link) -> Layer:
    """Keras 1 was told the size of the output."""
    axes = slice(2, 4) if is_channels_first(layer) else slice(1, 3)
    wanted = as_shape(layer.arguments.get("output_shape"))
    if not wanted or not first.shape:
        raise NoExactFormError("the sizes of its input and output are not both known")
    wanted, is_same = (None, *wanted)[-4:], layer.arguments["padding"] == "same"
    extras, is_natural = [], True
    strides, window = per_axis(layer.arguments["strides"], 2), layer.arguments["kernel_size"]
    for size, goal, stride, extent in zip(first.shape[axes], wanted[axes], strides, window, strict=True):
        if size is None or goal is None:
            raise NoExactFormError("the sizes of its input and output are not both known")
        is_natural &= goal == size * stride + (0 if is_same else max(extent - stride, 0))
        extras.append(goal - (size - 1) * stride - (extent % 2 if is_same else extent))
    return changed(layer, output_shape=..., output_padding=None if is_natural else extras)


def _batch_normalization(context: Context, layer: Layer, first: Link) -> Plan:
    mode, layer = layer.arguments.get("mode", 0), changed(layer, mode=...)
    epsilon, size = layer.arguments["epsilon"], layer.weights["gamma"].shape
    if mode == 0 and context.source.is_before(1, 1) and "gamma_regularizer" not in layer.arguments:
        context.note("assumed", "running_std holds a variance, as it does from Keras 1.0.6 on")
    if mode == 0:
        return [layer]
    op, rank = context.op, rank_of(first)
    own = layer.arguments.get("axis", -1) % rank if mode == 2 else rank - 1
    axes = [axis for axis in range(rank) if axis != own] if mode == 2 else [own]

    def normalised(x: Link) -> Link:
        centred = op("subtract", x, op("mean", x, axis=axes, keepdims=True))
        spread = op("sqrt", op("add", op("mean", op("square", centred), axis=axes, keepdims=True), epsilon))
        return op("divide", centred, spread if mode == 2 else op("add", spread, epsilon))

    context.note("changed", f"mode {mode} normalises each {'batch' if mode == 2 else 'sample'}, as operations now do")
    unit = {"moving_mean": Weight.of([0.0] * size[0]), "moving_variance": Weight.of([1.0 - epsilon] * size[0])}
    affine = changed(layer, None, layer.weights | unit, axis=own, momentum=1.0)
    return lambda args, kwargs: context.run(affine, normalised(args[0]), training=False)
