"""Which classes are Keras's own, and what they were called in each generation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ckptscope.keras.description import OPERATOR_LAYERS, Layer, Model
from ckptscope.releases import KERAS_3, Release, all_kerases

_RANKS = ("1D", "2D", "3D")
_ALIASES = {
    "BatchNormalizationV1": "BatchNormalization",
    "BatchNormalizationV2": "BatchNormalization",
    "SyncBatchNormalization": "BatchNormalization",
    "UnifiedLSTM": "LSTM",
    "UnifiedGRU": "GRU",
    "Deconvolution2D": "Conv2DTranspose",
    "SeparableConvolution2D": "SeparableConv2D",
    **{f"{old}Convolution{rank}": f"Conv{rank}" for old in ("", "Atrous") for rank in _RANKS},
}
_BEFORE_TF_KERAS = {"Merge", "Highway", "MaxoutDense", "SReLU", "ParametricSoftplus", "TimeDistributedDense"}
# They carry what `add_loss` and `add_metric` were given.
SIDE_LAYERS = {"AddLoss", "AddMetric"}
MERGE_MODES = {
    "sum": "Add",
    "mul": "Multiply",
    "ave": "Average",
    "max": "Maximum",
    "concat": "Concatenate",
    "dot": "Dot",
}
CUDNN_LAYERS = {"CuDNNLSTM": "LSTM", "CuDNNGRU": "GRU"}
RECURRENT_LAYERS = {"LSTM", "GRU", "SimpleRNN", "RNN", *CUDNN_LAYERS, *(f"ConvLSTM{rank}" for rank in _RANKS)}
LOOKUP_LAYERS = {"StringLookup", "IntegerLookup", "TextVectorization"}
# Tutorials gave these names to classes of their own before Keras did. Keras's always store this argument.
_TELLING_ARGUMENT = {
    "Attention": "use_scale",
    "AdditiveAttention": "use_scale",
    "MultiHeadAttention": "key_dim",
    "LayerNormalization": "axis",
    "GroupNormalization": "groups",
    "Normalization": "axis",
    "SpectralNormalization": "power_iterations",
    "Rescaling": "scale",
    "Resizing": "height",
    "ReLU": "max_value",
    "Softmax": "axis",
}
OF_ONE_FORMULA = ("swish", "silu", "relu6", "mish")  # whoever wrote them; gelu has two, and leaky_relu any slope
_LAST_STANDALONE = Release(1, 13)  # the tf.keras that has the layers of standalone Keras 2.2 and 2.3


def present_kind(layer: Layer) -> str:
    """The class's name today."""
    return _ALIASES.get(layer.kind, layer.kind)


def is_standalone(version: str | None) -> bool:
    """Whether Keras before its merger into TensorFlow wrote it."""
    return bool(re.fullmatch(r"[01]\.[\d.]+|2\.[0-3]\.\d+", version or ""))


@lru_cache(maxsize=1 << 12)
def _first_release(kind: str) -> Release | None:
    return next((keras.release for keras in all_kerases() if keras.find_class("layer", kind)), None)


def is_custom(layer: Layer, version: str | None) -> bool:
    if isinstance(layer, Model):
        return False
    if layer.module or ">" in layer.kind:
        return (layer.module or "").partition(".")[0] not in ("keras", "tf_keras") or ">" in layer.kind
    kind = present_kind(layer)
    if kind in OPERATOR_LAYERS | SIDE_LAYERS | CUDNN_LAYERS.keys() or (kind == "Merge" and "mode" in layer.arguments):
        return False
    if kind in _BEFORE_TF_KERAS:
        return not (layer.generation == 1 or (version or "").startswith(("2.0.", "2.1."))) or kind == "Merge"
    if (first := _first_release(kind)) is None:
        return True
    if first > _LAST_STANDALONE and is_standalone(version) and not kind.endswith("Cell"):
        return True
    if kind in _TELLING_ARGUMENT:
        return _TELLING_ARGUMENT[kind] not in layer.arguments
    return first >= KERAS_3 and layer.generation < 3


def snake_case(kind: str) -> str:
    """As Keras makes a name of a class."""
    words = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", re.sub(r"\W+", "", kind.split(">")[-1]))
    return re.sub(r"([a-z])([A-Z])", r"\1_\2", words).lower()


def module_of_operation(kind: str, config: Mapping[str, Any]) -> str | None:
    """An `.h5` of Keras 3 stores `x / 255` by the bare name of its class. Unlike a layer, it has no `trainable`."""
    if "trainable" in config:
        return None
    for module in (f"keras.src.ops.{name}" for name in ("numpy", "nn", "core", "math", "linalg", "image", "einops")):
        for keras in reversed(all_kerases()):
            known = keras.find_class("path", f"{module}.{kind}")
            if known and all(known.takes(key) for key in config.keys() - {"name"}):
                return module
    return None


def predates(kind: str, function: str, version: str | None) -> bool:
    """Whether a Keras 1 or 2 of that version lacked a function that later ones have, so that it was the user's own."""
    first = next((keras.release for keras in all_kerases() if keras.has_function(kind, function)), None)
    if first is None or (writer := Release.of(version)) is None or writer >= KERAS_3:
        return False
    # tf.keras called itself 2.3.0-tf in TensorFlow 2.2, and 2.4.0 in 2.3 and 2.4.
    return first > (Release(2, 1) if is_standalone(version) else max(writer, Release(2, 2)))
