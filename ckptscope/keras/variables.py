"""The variables that each of Keras's layers makes, in the order in which it stores them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ckptscope.formats.dtypes import Shape
from ckptscope.keras.classes import CUDNN_LAYERS, present_kind
from ckptscope.keras.description import Layer, Model

GATES = {"LSTM": 4, "GRU": 3, "SimpleRNN": 1}
ATTENTION_PARTS = ("query", "key", "value", "output")
_WINDOWED = re.compile(r"(Conv|DepthwiseConv|SeparableConv|ConvLSTM|LocallyConnected)([123])D(Transpose)?")
_KERAS_1_GATES = {"LSTM": "icfo", "ConvLSTM2D": "icfo", "GRU": "zrh"}


class Variable(NamedTuple):
    name: str  # below its sublayer, if it has one: `query/kernel`
    shape: Shape | None = None  # as far as the arguments and the input tell
    is_trainable: bool = True


def variables_of(layer: Layer, input_shape: Shape | None = None) -> list[Variable] | None:
    """Its own, without those of its `children`. None for a class of the user's own, or a quantised layer."""
    if isinstance(layer, Model):
        return []
    if layer.is_custom or layer.is_quantised:
        return None
    if layer.generation == 1 or layer.kind in ("Highway", "MaxoutDense", "TimeDistributedDense"):
        return [Variable(name, None, not name.startswith("running")) for name in _keras_1_names(layer)]
    try:
        return list(_variables(layer, input_shape))
    except (TypeError, LookupError, ArithmeticError):
        return None


def is_channels_first(layer: Layer) -> bool:
    return (layer.arguments.get("data_format") or layer.arguments.get("dim_ordering")) in ("channels_first", "th")


def per_axis(value: Any, rank: int) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] * rank


def _keras_1_names(layer: Layer) -> list[str]:
    kind, has_bias = present_kind(layer), layer.arguments.get("bias") is not False
    if kind in _KERAS_1_GATES and layer.arguments.get("consume_less") != "gpu":
        return [f"{part}_{gate}" for gate in _KERAS_1_GATES[kind] for part in "WUb"]
    if kind in GATES:
        return ["W", "U", "b"]
    if kind == "Highway":
        return ["W", "W_carry", *(["b", "b_carry"] if has_bias else [])]
    if kind == "SeparableConv2D":
        return ["depthwise_kernel", "pointwise_kernel", *(["b"] if has_bias else [])]
    if kind in ("Dense", "TimeDistributedDense", "MaxoutDense") or _WINDOWED.fullmatch(kind):
        return ["W", "b"] if has_bias else ["W"]
    return {
        "Embedding": ["W"],
        "BatchNormalization": ["gamma", "beta", "running_mean", "running_std"],
        "PReLU": ["alphas"],
        "ParametricSoftplus": ["alphas", "betas"],
        "SReLU": ["t_left", "a_left", "t_right", "a_right"],
    }.get(kind, [])


def _bias(layer: Layer, shape: Shape | None, name: str = "bias") -> Iterator[Variable]:
    if layer.arguments.get("use_bias", True):
        yield Variable(name, shape)


def _variables(layer: Layer, given: Shape | None) -> Iterator[Variable]:
    kind, get = present_kind(layer), layer.arguments.get
    features = given[-1] if given else None
    if kind == "Dense":
        yield Variable("kernel", (features, get("units")))
        yield from _bias(layer, (get("units"),))
    elif kind == "Embedding":
        yield Variable("embeddings", (get("input_dim"), get("output_dim")))
    elif windowed := _WINDOWED.fullmatch(kind):
        yield from _windowed(layer, windowed[1], int(windowed[2]), bool(windowed[3]), given)
    elif (plain := CUDNN_LAYERS.get(kind, kind.removesuffix("Cell"))) in GATES:
        width = GATES[plain] * layer.arguments["units"]
        yield Variable("kernel", (features, width))
        yield Variable("recurrent_kernel", (get("units"), width))
        is_double = plain == "GRU" and layer.get("reset_after")
        yield from _bias(layer, (2 * width,) if kind in CUDNN_LAYERS else (2, width) if is_double else (width,))
    elif kind in ("BatchNormalization", "LayerNormalization", "GroupNormalization", "RMSNormalization"):
        yield from _normalizing(layer, kind, given)
    elif kind == "Normalization" and get("mean") is None:
        shape = _along(given, get("axis"))
        yield from (Variable("mean", shape, False), Variable("variance", shape, False), Variable("count", (), False))
    elif kind == "PReLU":
        shared = per_axis(get("shared_axes") or (), 1)
        yield Variable("alpha", given and tuple(1 if n in shared else size for n, size in enumerate(given))[1:])
    elif kind == "EinsumDense":
        yield Variable("kernel")
        if get("bias_axes"):
            yield Variable("bias")
    elif kind == "MultiHeadAttention":
        for part in ATTENTION_PARTS:
            size = get("key_dim") if part in ("query", "key") else get("value_dim") or get("key_dim")
            shape = (features if part == "query" else None, get("num_heads"), size)
            yield Variable(f"{part}/kernel", None if part == "output" else shape)
            yield from _bias(layer, None, f"{part}/bias")
    elif kind in ("Attention", "AdditiveAttention"):
        if get("use_scale"):
            yield Variable("scale")
        if kind == "Attention" and get("score_mode") == "concat":
            yield Variable("concat_score_weight")
    elif kind == "Discretization" and layer.generation == 2 and get("bin_boundaries", get("bins")) is None:
        yield Variable("summary", None, False)
    elif kind == "SpectralNormalization":
        yield Variable("vector_u", None, False)


def _windowed(layer: Layer, family: str, rank: int, is_transposed: bool, given: Shape | None) -> Iterator[Variable]:
    get = layer.arguments.get
    window, filters = per_axis(get("kernel_size"), rank), get("filters")
    fits = given is not None and len(given) >= rank + 2
    channels = given[-rank - 1 if is_channels_first(layer) else -1] if given and fits else None
    if family == "LocallyConnected":
        yield Variable("kernel")
        yield from _bias(layer, None)
    elif family == "ConvLSTM":
        yield Variable("kernel", (*window, channels, 4 * layer.arguments["filters"]))
        yield Variable("recurrent_kernel", (*window, filters, 4 * layer.arguments["filters"]))
        yield from _bias(layer, (4 * layer.arguments["filters"],))
    elif family == "Conv":
        per_group = channels and channels // (get("groups") or 1)
        yield Variable("kernel", (*window, filters, channels) if is_transposed else (*window, per_group, filters))
        yield from _bias(layer, (filters,))
    else:
        spread = channels and channels * get("depth_multiplier", 1)
        yield Variable("depthwise_kernel", (*window, channels, get("depth_multiplier", 1)))
        if family == "SeparableConv":
            yield Variable("pointwise_kernel", (*[1] * rank, spread, filters))
        yield from _bias(layer, (filters if family == "SeparableConv" else spread,))


def _along(given: Shape | None, axes: Any) -> Shape | None:
    if given is None:
        return None
    return tuple(
        given[axis] for axis in sorted(axis % len(given) for axis in per_axis(() if axes is None else axes, 1))
    )


def _normalizing(layer: Layer, kind: str, given: Shape | None) -> Iterator[Variable]:
    get = layer.arguments.get
    shape = _along(given, get("axis", -1)) if len(per_axis(get("axis", -1), 1)) == 1 else None
    if kind == "RMSNormalization":
        yield Variable("scale", shape)
        return
    if get("scale", True) or get("rms_scaling"):
        yield Variable("gamma", shape)
    if get("center", True) and not get("rms_scaling"):
        yield Variable("beta", shape)
    if kind == "BatchNormalization":
        renorm = ("moving_stddev", "renorm_mean", "renorm_stddev") if get("renorm") else ()
        yield from (Variable(name, shape, False) for name in ("moving_mean", "moving_variance", *renorm))
