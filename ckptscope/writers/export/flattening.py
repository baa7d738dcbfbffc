"""Keras flattens an image with its channels last, and PyTorch with its channels first. The next weights must follow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ckptscope.graphs.shapes import ConflictError
from ckptscope.keras.description import Call, Layer, Model
from ckptscope.keras.inference import output_specs
from ckptscope.keras.variables import is_channels_first

_KEEPING_ORDER = ("Dropout", "Activation", "ReLU", "ELU", "Noise", "BatchNormalization", "LayerNormalization")


class Flattening(NamedTuple):
    flatten: Layer
    channels: int
    followers: list[Layer] | None  # up to and with the dense layers; None where its output goes another way too


def _keeps_order(call: Call) -> bool:
    return call.layer.kind.removesuffix("1D").endswith(_KEEPING_ORDER) and call.layer.kind != "PReLU"


def _follows_convolution(call: Call, model: Model) -> bool:
    rank, source = len(call.inputs[0].shape or ()), call.inputs[0].call
    while _keeps_order(source) and source.inputs:
        source = source.inputs[0].call
    if rank == 3:
        return source.layer.kind.endswith("1D") and not is_channels_first(source.layer)
    convolutions = [layer for layer in model.walk() if "Conv" in layer.kind]
    return rank > 3 and bool(source.inputs and convolutions) and not any(map(is_channels_first, convolutions))


def _followers(call: Call, consumers: dict[Call, list[Call]]) -> list[Layer] | None:
    found, pending = [], [call]
    while pending:
        if not (following := consumers[pending.pop()]):
            return None
        for consumer in following:
            found.append(consumer.layer)
            if _keeps_order(consumer):
                pending.append(consumer)
            elif consumer.layer.kind != "Dense":
                return None
    return found


def flattenings(top: Model) -> Iterator[Flattening]:
    for model in (layer for layer in top.walk() if isinstance(layer, Model)):
        consumers: dict[Call, list[Call]] = defaultdict(list)
        for call in model.calls:
            with suppress(ConflictError):
                call.outputs = output_specs(call)
            for link in call.inputs:
                consumers[link.call].append(call)
        for call in (call for call in model.calls if call.layer.kind == "Flatten" and call.inputs):
            shape = call.inputs[0].shape
            if not shape or not shape[-1]:
                yield Flattening(call.layer, 0, None)
            elif _follows_convolution(call, top) and shape[-1] > 1 and set(shape[1:-1]) != {1}:
                yield Flattening(call.layer, shape[-1], _followers(call, consumers))
