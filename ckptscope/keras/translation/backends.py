"""What Theano and TensorFlow 1 computed differently under the same config."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import Layer, Link
from ckptscope.keras.ordering import needed_calls
from ckptscope.keras.translation.context import Context, Plan, Step, changed
from ckptscope.keras.variables import is_channels_first, per_axis
from ckptscope.keras.weight import Weight

_WINDOWED = re.compile(r"(Conv|ConvLSTM|MaxPooling|AveragePooling|DepthwiseConv|SeparableConv)([123])D(Transpose)?")
_FORMAT_NOT_STORED = re.compile(r"(ZeroPadding|Cropping|UpSampling)[23]D")
_LOWEST = -3e38


def implied_data_format(context: Context, layer: Layer, first: Link) -> Plan | None:
    """Until Keras 2.0.2 these layers stored none, and took the setting of the machine, as their neighbours did."""
    if not _FORMAT_NOT_STORED.fullmatch(layer.kind) or "data_format" in layer.arguments:
        return None
    before = (inner for call in reversed(needed_calls([first])[0]) for inner in call.layer.walk())
    neighbours = chain(before, context.source.model.walk())
    telling = next((one for one in neighbours if one.arguments.keys() & {"data_format", "dim_ordering"}), layer)
    return [changed(layer, data_format="channels_first" if is_channels_first(telling) else "channels_last")]


def channels_first_on_cpu(context: Context, layer: Layer, first: Link) -> Plan | None:
    """On a CPU, standalone Keras transposed around all of these by itself, and Keras 3 does around most."""
    source, match = context.source, _WINDOWED.fullmatch(layer.kind)
    if not match or match[1] == "ConvLSTM" or not is_channels_first(layer):
        return None
    if context.builder.generation == 3:
        is_lost = bool(match[3]) and source.generation < 3
    else:
        is_lost = source.is_standalone or source.generation != 2
    if not is_lost:
        return None
    context.note("changed", "it runs with its channels last between two Permutes, as the target needs on a CPU")
    last, activation = int(match[2]) + 1, layer.arguments.get("activation")
    # A softmax goes along the last axis, wherever the channels are.
    is_apart = activation is not None and (not isinstance(activation, str) or activation.endswith("max"))
    return [
        context.new("Permute", dims=[*range(2, last + 1), 1]),
        changed(layer, data_format="channels_last", **({"activation": "linear"} if is_apart else {})),
        context.new("Permute", dims=[last, *range(1, last)]),
        *([context.new("Activation", activation=activation)] if is_apart else []),
    ]


def theano(context: Context, layer: Layer, first: Link) -> Plan | None:
    if context.source.backend != "theano" or not (match := _WINDOWED.fullmatch(layer.kind)):
        return None
    family, rank = match[1], int(match[2])
    if family.endswith("Pooling"):
        return _pooling(context, layer, first, rank)
    if family in ("Conv", "ConvLSTM"):
        context.note("changed", "kernels are flipped, since Theano convolves where TensorFlow correlates")
        flipped = {name: _flipped(weight, rank) for name, weight in layer.weights.items() if name != "bias"}
        layer = changed(layer, None, layer.weights | flipped)
    get = layer.arguments.get
    rates = per_axis(get("dilation_rate") or 1, rank)
    reaches = [(extent - 1) * rate + 1 for extent, rate in zip(per_axis(get("kernel_size"), rank), rates, strict=True)]
    is_centred = all(reach % 2 for reach in reaches) and set(per_axis(get("strides") or 1, rank)) == {1}
    if get("padding") not in ("same", "full") or (get("padding") == "same" and is_centred):
        return [layer]
    if family == "ConvLSTM":
        raise NoExactFormError("Theano pads its windows otherwise than TensorFlow, inside the recurrence")
    if match[3]:
        return _transposed(context, layer, first, reaches)
    margins = [[n - 1, n - 1] if get("padding") == "full" else [n // 2, (n - 1) // 2] for n in reaches]
    return [_margin_layer(context, layer, "ZeroPadding", margins), changed(layer, padding="valid")]


def _flipped(kernel: Weight, rank: int) -> Weight:
    return Weight.derived(lambda values: values[(slice(None, None, -1),) * rank], kernel.shape, kernel)


def _margin_layer(context: Context, layer: Layer, family: str, margins: list[list[int]]) -> Layer:
    key, rank = "padding" if family == "ZeroPadding" else "cropping", len(margins)
    if rank > 1:
        return context.new(f"{family}{rank}D", data_format=layer.arguments.get("data_format"), **{key: margins})  # type: ignore[arg-type]
    if is_channels_first(layer):
        raise NoExactFormError("Theano pads its windows otherwise than TensorFlow, and it has its channels first")
    return context.new(f"{family}1D", **{key: margins[0]})  # type: ignore[arg-type]


def _transposed(context: Context, layer: Layer, first: Link, reaches: list[int]) -> Plan:
    strides = per_axis(layer.arguments.get("strides") or 1, len(reaches))
    extras = per_axis(layer.arguments.get("output_padding"), len(reaches))
    margins = []
    for reach, stride, extra in zip(reaches, strides, extras, strict=True):
        # Both lengths count from the last input's place.
        wanted, whole = stride if extra is None else reach % 2 + extra, max(reach, stride)
        margins.append([reach // 2, whole - reach // 2 - wanted])
    if layer.arguments["padding"] == "full" or any(after < 0 for _, after in margins):
        raise NoExactFormError("Theano pads its output in a way that TensorFlow cannot")
    return [changed(layer, padding="valid", output_padding=None), _margin_layer(context, layer, "Cropping", margins)]


def _pooling(context: Context, layer: Layer, first: Link, rank: int) -> Plan | None:
    window = per_axis(layer.arguments["pool_size"], rank)
    strides = per_axis(layer.arguments.get("strides") or window, rank)
    before = [extent - 2 if extent > 2 and extent % 2 else extent - 1 for extent in window]
    is_centred = all(extent == 1 or (extent, stride) == (3, 1) for extent, stride in zip(window, strides, strict=True))
    if layer.arguments.get("padding") != "same" or is_centred:
        return None
    margins = [[lead, extent - 1 - lead] for lead, extent in zip(before, window, strict=True)]
    widths = [[0, 0], [0, 0], *margins] if is_channels_first(layer) else [[0, 0], *margins, [0, 0]]
    context.note("changed", "its input is padded first, since Theano places the windows of `same` otherwise")
    valid = changed(layer, padding="valid")
    if layer.kind.startswith("Max"):
        return [lambda x: context.op("pad", x, widths, constant_values=_LOWEST), valid]

    def average(args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
        """The padding does not count, so the sum is divided by the share of the window that is real."""
        ones = context.op("add", context.op("multiply", args[0], 0.0), 1.0)
        total, share = (context.run(valid, context.op("pad", x, widths))[0] for x in (args[0], ones))
        return [context.op("divide", total, share)]

    return average


def corner_upsampling(context: Context, layer: Layer, first: Link) -> Plan | None:
    """Standalone Keras interpolated from the pixels' corners; TensorFlow 2 does so from their centres."""
    if layer.kind != "UpSampling2D" or layer.arguments.get("interpolation") != "bilinear":
        return None
    if not context.source.is_standalone:
        return None
    if context.source.backend == "theano":
        raise NoExactFormError("Theano's bilinear upsampling has no equal in TensorFlow")
    size, data_format = per_axis(layer.arguments["size"], 2), layer.arguments.get("data_format")
    margins = [[0, factor - 1] for factor in size]
    widths = [[0, 0], [0, 0], *margins] if is_channels_first(layer) else [[0, 0], *margins, [0, 0]]
    context.note("changed", "bilinear upsampling is composed as standalone Keras computed it, from the pixels' corners")
    steps: list[Step] = [
        changed(layer, interpolation="nearest"),
        lambda x: context.op("pad", x, widths, mode="symmetric"),
        context.new("AveragePooling2D", pool_size=size, strides=[1, 1], padding="valid", data_format=data_format),
    ]
    return steps
