"""The output shape and the FLOPs of Keras layers, from their settings. Keras 1 spells several of these differently."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs import shapes
from ckptscope.graphs.shapes import Size, product
from ckptscope.graphs.tracing.rules.products import einsum_sizes
from ckptscope.keras.classes import MERGE_MODES, present_kind
from ckptscope.keras.description import Layer
from ckptscope.keras.variables import GATES, per_axis
from ckptscope.model.keras import Config


class Outcome(NamedTuple):
    shapes: list[Shape]
    flops: Size


_Rule = Callable[[str, Config, list[Shape]], Outcome]
_RULES: dict[str, _Rule] = {}
_ELEMENTWISE_FUNCTIONS = ("add", "subtract", "multiply", "truediv", "bias_add", "relu", "relu6", "sigmoid", "tanh")


def apply_layer(layer: Layer, inputs: list[Shape]) -> Outcome:
    """Raises UnknownError for a class without a rule."""
    kind, config = present_kind(layer), layer.arguments
    if (rule := _RULES.get(kind)) is None or layer.is_custom:
        raise shapes.UnknownError
    outputs, flops = rule(kind, config, inputs)
    for shape in outputs:
        shapes.check(shape)
    activation = config.get("activation")
    if activation not in (None, "linear") and rule not in (_recurrent, _recurrent_convolution):
        flops = shapes.total([flops, product([5 if activation == "softmax" else 1, *outputs[0]])])
    return Outcome(outputs, None if flops is None else min(max(int(flops), 0), shapes.MAX_ELEMENTS))


def _rule(kinds: str) -> Callable[[_Rule], _Rule]:
    """A `#` stands for each of 1D, 2D and 3D."""

    def register(rule: _Rule) -> _Rule:
        _RULES.update({kind.replace("#", f"{rank}D"): rule for kind in kinds.split() for rank in (1, 2, 3)})
        return rule

    return register


def _first(config: Config, *keys: str) -> Any:
    return next((config[key] for key in keys if config.get(key) is not None), None)


def _weighted(config: Config, shape: Shape, *summed: Size) -> Outcome:
    """Products summed over these sizes, and a bias."""
    per_value = shapes.total([product([2, *summed]), int(_first(config, "use_bias", "bias") is not False)])
    return Outcome([shape], product([per_value, *shape]))


def _same_shape(flops: int) -> _Rule:
    return lambda kind, config, inputs: Outcome(inputs[:1], flops and product([flops, *inputs[0]]))


_rule(
    "Activation Dropout SpatialDropout# AlphaDropout GaussianDropout GaussianNoise Masking Identity "
    "ActivityRegularization RandomFlip RandomRotation RandomZoom RandomTranslation RandomContrast RandomBrightness"
)(_same_shape(0))
_rule("ReLU LeakyReLU PReLU ELU ThresholdedReLU SReLU ParametricSoftplus")(_same_shape(1))
_rule("BatchNormalization Normalization Rescaling")(_same_shape(2))
_rule("Softmax")(_same_shape(5))
_rule("LayerNormalization GroupNormalization UnitNormalization RMSNormalization")(_same_shape(7))
_rule("Flatten")(lambda kind, config, inputs: Outcome([(inputs[0][0], product(inputs[0][1:]))], 0))
_rule("Embedding")(lambda kind, config, inputs: Outcome([(*inputs[0], config["output_dim"])], 0))
_rule("RepeatVector")(lambda kind, config, inputs: Outcome([(inputs[0][0], config["n"], inputs[0][1])], 0))
_rule("Permute")(lambda kind, config, inputs: Outcome([tuple(inputs[0][axis] for axis in (0, *config["dims"]))], 0))
_rule("Dense TimeDistributedDense")(
    lambda kind, config, inputs: _weighted(
        config, (*inputs[0][:-1], _first(config, "units", "output_dim")), inputs[0][-1]
    )
)


@_rule("Reshape")
def _reshape(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    sizes = config["target_shape"]
    rest = shapes.divided(product(inputs[0][1:]), product(size for size in sizes if size != -1))
    return Outcome([(inputs[0][0], *(rest if size == -1 else size for size in sizes))], 0)


@_rule("Add Subtract Multiply Average Maximum Minimum")
def _combine(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    rank = max(map(len, inputs))  # Keras inserts the missing axes after the batch
    shape = reduce(shapes.broadcast, ((one[0], *[1] * (rank - len(one)), *one[1:]) for one in inputs))
    return Outcome([shape], product([max(len(inputs) - 1, 1), *shape]))


@_rule("Merge")
def _merge(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    """Keras 1's one layer for all ways of joining."""
    if (joining := MERGE_MODES.get(str(config.get("mode")))) is None:
        raise shapes.UnknownError
    return _RULES[joining](joining, {"axis": config.get("concat_axis", -1), "axes": config.get("dot_axes")}, inputs)


@_rule("TFOpLambda")
def _operator(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    if config["function"].rpartition(".")[2] not in _ELEMENTWISE_FUNCTIONS:
        raise shapes.UnknownError
    shape = reduce(shapes.broadcast, inputs)
    return Outcome([shape], product(shape))


@_rule("Concatenate")
def _concatenate(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    axis = config["axis"]
    return Outcome([shapes.with_size(inputs[0], axis, shapes.total(shape[axis] for shape in inputs))], 0)


@_rule("Dot")
def _dot(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    (first, second), (left, right) = inputs, per_axis(config["axes"], 2)
    shape = (*shapes.with_size(first, left), *shapes.with_size(second, right)[1:])
    return Outcome([shape if len(shape) > 1 else (*shape, 1)], product([2, *shape, first[left]]))


@_rule("Attention AdditiveAttention")
def _plain_attention(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    query, value = inputs[:2]
    scores, per_score = (*query[:-1], value[-2]), shapes.total([query[-1], query[-1], 5, value[-1], value[-1]])
    return Outcome([(*query[:-1], value[-1]), scores], product([*scores, per_score]))


@_rule("EinsumDense")
def _einsum(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    left, result = config["equation"].split("->")
    own, kernel = left.split(",")
    named = per_axis(config["output_shape"], 1)
    sizes = dict(zip(reversed(result), reversed(named), strict=False))
    shape, summed = einsum_sizes(config["equation"], [inputs[0], tuple(None if k in own else sizes[k] for k in kernel)])
    return _weighted({"use_bias": bool(config.get("bias_axes"))}, shape, *summed)


@_rule("MultiHeadAttention")
def _attention(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    query, value = inputs[0], inputs[min(1, len(inputs) - 1)]
    heads, key_size = config["num_heads"], config["key_dim"]
    value_size, (width,) = config.get("value_dim") or key_size, per_axis(config.get("output_shape") or query[-1], 1)
    asking, asked = product(query[:-1]), product(value[:-1])
    parts = (
        _weighted(config, (asking, heads, key_size), query[-1]).flops,
        _weighted(config, (asked, heads, key_size + value_size), value[-1]).flops,
        product([asking, *value[1:-1], heads, 2 * key_size + 5 + 2 * value_size]),
        _weighted(config, (asking, width), heads, value_size).flops,
    )
    return Outcome([(*query[:-1], width), (query[0], heads, *query[1:-1], *value[1:-1])], shapes.total(parts))


class _Image:
    def __init__(self, config: Config, shape: Shape) -> None:
        self._is_channels_first = _first(config, "data_format", "dim_ordering") in ("channels_first", "th")
        self._batch, self._config = shape[0], config
        self.sizes, self.channels = (shape[2:], shape[1]) if self._is_channels_first else (shape[1:-1], shape[-1])
        self.is_padded = _first(config, "padding", "border_mode") in ("same", "causal")

    def setting(self, *keys: str, default: Any = 1) -> list[Any]:
        return per_axis(_first(self._config, *keys) or default, len(self.sizes))

    def slide(self, window: list[int], strides: list[int]) -> list[Size]:
        rates = self.setting("dilation_rate", "atrous_rate")
        return [
            shapes.window_count(size, (extent - 1) * rate + 1, stride, None if self.is_padded else 0)
            for size, extent, stride, rate in zip(self.sizes, window, strides, rates, strict=True)
        ]

    def shape(self, sizes: list[Size], channels: Size) -> Shape:
        return (self._batch, channels, *sizes) if self._is_channels_first else (self._batch, *sizes, channels)


@_rule("Conv# DepthwiseConv# SeparableConv# LocallyConnected#")
def _convolution(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    image = _Image(config, inputs[0])
    window = image.setting("kernel_size", "filter_length", default=[config.get("nb_row"), config.get("nb_col")])
    sizes = image.slide(window, image.setting("strides", "subsample", "subsample_length"))
    spread = image.shape(sizes, product([image.channels, config.get("depth_multiplier", 1)]))
    if kind.startswith("Depthwise"):
        return _weighted(config, spread, *window)
    shape = image.shape(sizes, _first(config, "filters", "nb_filter"))
    if kind.startswith("Separable"):
        pointwise = _weighted(config, shape, image.channels, config["depth_multiplier"])
        return Outcome([shape], shapes.total([pointwise.flops, product([2, *spread, *window])]))
    return _weighted(config, shape, *window, shapes.divided(image.channels, config.get("groups", 1)))


@_rule("Conv#Transpose")
def _transposed(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    image = _Image(config, inputs[0])
    window, strides = image.setting("kernel_size"), image.setting("strides")
    extras, sizes = per_axis(config.get("output_padding"), len(window)), []
    for size, extent, stride, rate, extra in zip(
        image.sizes, window, strides, image.setting("dilation_rate"), extras, strict=True
    ):
        reach = (extent - 1) * rate + 1
        if extra is None:
            sizes.append(size and size * stride + (0 if image.is_padded else max(reach - stride, 0)))
        else:
            sizes.append(size and (size - 1) * stride + (reach % 2 if image.is_padded else reach) + extra)
    shape = image.shape(sizes, config["filters"])
    flops = product([2, *shape, *window, image.channels])
    return Outcome(
        [shape], shapes.total([flops and flops // shapes.count(*strides), _weighted(config, shape, 0).flops])
    )


@_rule("MaxPooling# AveragePooling#")
def _pool(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    image = _Image(config, inputs[0])
    window = image.setting("pool_size", "pool_length")
    shape = image.shape(image.slide(window, image.setting("strides", "stride", default=window)), image.channels)
    return Outcome([shape], product([*shape, *window]))


@_rule("GlobalMaxPooling# GlobalAveragePooling#")
def _pool_all(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    image = _Image(config, inputs[0])
    kept: list[Size] = [1] * len(image.sizes) if config.get("keepdims") else []
    return Outcome([image.shape(kept, image.channels)], product(inputs[0]))


@_rule("ZeroPadding# Cropping# UpSampling# Resizing CenterCrop RandomCrop")
def _resize(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    image = _Image(config, inputs[0])
    if "height" in config:
        sizes = [config["height"], config["width"]]
    elif "size" in config:
        sizes = [size and size * times for size, times in zip(image.sizes, image.setting("size"), strict=True)]
    else:
        margins, sign = image.setting("padding", "cropping", default=0), -1 if "cropping" in config else 1
        margins = [margins] if len(image.sizes) == 1 and len(margins) == 2 else margins
        sizes = [size and size + sign * sum(per_axis(m, 2)) for size, m in zip(image.sizes, margins, strict=True)]
    shape = image.shape(sizes, image.channels)
    return Outcome([shape], product([9, *shape]) if config.get("interpolation") == "bilinear" else 0)


@_rule("LSTM GRU SimpleRNN CuDNNLSTM CuDNNGRU RNN")
def _recurrent(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    cell = config["cell"] if kind == "RNN" else Layer(kind, config)
    first, second, features = inputs[0]
    states: list[Shape] = []
    flops: list[Size] = []
    for one in cell.children if cell.kind == "StackedRNNCells" else [cell]:
        if (gates := GATES.get(one.kind.removeprefix("CuDNN").removesuffix("Cell"))) is None or one.is_custom:
            raise shapes.UnknownError
        units = _first(one.arguments, "units", "output_dim")
        states += [(second if config.get("time_major") else first, units)] * (2 if gates == 4 else 1)
        flops.append(product([first, second, gates, units, features and 2 * (features + units) + 3]))
        features = units
    output = (first, second, features) if config.get("return_sequences") else states[-1]
    return Outcome([output, *(states if config.get("return_state") else [])], shapes.total(flops))


@_rule("ConvLSTM#")
def _recurrent_convolution(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    batch, steps, *rest = inputs[0]
    (state,), inner = _convolution(kind, config, [(batch, *rest)])
    outer = _convolution(kind, {**config, "padding": "same", "strides": 1, "dilation_rate": 1}, [state]).flops
    output = (batch, steps, *state[1:]) if config.get("return_sequences") else state
    states = [state, state] if config.get("return_state") else []
    return Outcome([output, *states], product([4, steps, shapes.total([inner, outer])]))


_rule("SpectralNormalization")(lambda kind, config, inputs: apply_layer(config["layer"], inputs))


@_rule("Bidirectional")
def _both_ways(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    (output, *states), flops = apply_layer(config["layer"], inputs)
    mode = config.get("merge_mode")
    merged = (
        [shapes.with_size(output, -1, product([2, output[-1]]))] if mode == "concat" else [output] * (2 - bool(mode))
    )
    return Outcome([*merged, *states, *states], flops and 2 * flops)


@_rule("TimeDistributed")
def _each_step(kind: str, config: Config, inputs: list[Shape]) -> Outcome:
    batch, steps, *rest = inputs[0]
    (output, *_), flops = apply_layer(config["layer"], [(batch, *rest)])
    return Outcome([(batch, steps, *output[1:])], flops and product([flops, steps]))
