"""Preprocessing layers, whose state moves into the config, where every generation reads it alike."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import LOOKUP_LAYERS
from ckptscope.keras.description import Component, Layer, Link
from ckptscope.keras.translation.context import Context, Plan, changed
from ckptscope.keras.weight import Weight

_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}
_RENAMED = {
    "IntegerLookup": {"max_values": "max_tokens", "mask_value": "mask_token", "oov_value": "oov_token"},
    "CategoryEncoding": {"max_tokens": "num_tokens"},
    "Discretization": {"bins": "bin_boundaries"},
}


def vocabulary_of(layer: Layer) -> list[Any] | None:
    """The words or integers of a lookup layer whose weights are attached. Special tokens may lead them."""
    stored = layer.arguments.get("vocabulary")
    if isinstance(stored, list | tuple) and stored:
        return [word.arguments.get("value") if isinstance(word, Component) else word for word in stored]
    if (weight := layer.weights.get("vocabulary")) is None:
        return None
    words = weight.read().tolist()
    if layer.kind == "IntegerLookup":
        return [int(word) for word in words if word != b""]
    words = [word.decode("utf-8", "surrogateescape") for word in words]
    return words[:-1] if words[-1:] == [""] else words


def state_into_config(context: Context, layer: Layer, first: Link) -> Plan | None:
    if layer.kind not in (*LOOKUP_LAYERS, *_RENAMED):
        return None
    names = _RENAMED.get(layer.kind, {})
    layer = replace(layer, arguments={names.get(key, key): value for key, value in layer.arguments.items()})
    if (mode := layer.arguments.get("output_mode")) in _MODES:
        layer = changed(layer, output_mode=_MODES[mode])
    if layer.kind == "Discretization":
        return [changed(layer, None, {}, num_bins=None, bin_boundaries=_boundaries(layer))]
    return [_lookup(context, layer) if layer.kind in LOOKUP_LAYERS else layer]


def _boundaries(layer: Layer) -> Any:
    import numpy as np

    if (given := layer.arguments.get("bin_boundaries")) is not None:
        return given
    if "summary" not in layer.weights:
        raise NoExactFormError("the file holds no boundaries for it")
    values, counts = layer.weights["summary"].read()
    share = 1.0 / layer.arguments["num_bins"]
    if len(values) * share >= 1:
        values = np.interp(share + np.arange(0.0, 1.0, share), counts.cumsum() / counts.sum(), values)
    return values[:-1].astype("float32").tolist()


def _lookup(context: Context, layer: Layer) -> Layer:
    for key in ("standardize", "split"):
        if isinstance(function := layer.arguments.get(key), Component):
            context.log.custom_objects[str(function.arguments.get("name"))] = None
    if (words := vocabulary_of(layer)) is None:
        raise NoExactFormError("the file holds no vocabulary for it")
    if any(
        "\udc80" <= letter <= "\udcff"
        for word in words
        if isinstance(word, str) and not word.isascii()
        for letter in word
    ):
        raise NoExactFormError("its vocabulary is not UTF-8")
    gone: dict[str, Any] = dict.fromkeys(("vocabulary_size", "has_input_vocabulary", "has_static_table"), ...)
    # Until TensorFlow 2.4 this was on by default, and the table held the unknown token once, whatever its slots.
    if layer.arguments.get("pad_to_max_tokens") and not layer.arguments.get("max_tokens"):
        gone["pad_to_max_tokens"] = False
    is_index = layer.kind != "TextVectorization" and layer.get("output_mode") == "int"
    if is_index and context.builder.generation == 2 and "float" in layer.dtype:
        gone["dtype"] = "int64"  # Keras 3 stores its default policy, which Keras 2 takes for the type of the indices
    special = layer.arguments.get("mask_token"), layer.arguments.get("oov_token")
    if layer.kind != "TextVectorization" and 0 < words.count(special[1]) < layer.get("num_oov_indices", 1):
        words = [word for word in words if word not in special]
    if layer.arguments.get("output_mode") != "tf_idf":
        return changed(layer, None, {}, vocabulary=words, **gone)
    # The variable has a weight for each column of the output, and the argument one for each word that it comes with.
    unknown = layer.get("num_oov_indices", 1)
    leading = words[:unknown] == [layer.get("oov_token", "[UNK]")] * unknown
    if stored := layer.weights.get("idf_weights"):
        columns = stored.read().tolist()
        words = words if leading else [layer.get("oov_token", "[UNK]")] * unknown + words
        given = columns[: len(words)]
    elif given := layer.arguments.get("idf_weights"):
        columns = list(given) if leading else [sum(given) / len(given)] * unknown + list(given)
        columns += [0.0] * (layer.arguments["max_tokens"] - len(columns) if layer.get("pad_to_max_tokens") else 0)
    else:
        raise NoExactFormError("the file holds no IDF weights for it")
    return changed(layer, None, {"idf_weights": Weight.of(columns)}, vocabulary=words, idf_weights=given, **gone)
