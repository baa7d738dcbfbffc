"""Edits of a stored config, in place. Only what cannot change a prediction is changed; `translation` does the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import CUDNN_LAYERS
from ckptscope.keras.cudnn import PLAIN_ARGUMENTS
from ckptscope.keras.spelling import (
    FIRST_WITH_NAMED_SEQUENTIALS,
    FIRST_WITHOUT_SAMPLE_WEIGHT_MODE,
    WITHOUT_LISTED_SEQUENTIALS,
)
from ckptscope.model.keras import Config, settings
from ckptscope.releases import KERAS_3, Keras

_MODELS = ("Model", "Functional", "Sequential")
_REFERRING_KEYS = ("inbound_nodes", "input_layers", "output_layers")
_KEYED_BY_OUTPUT = ("loss", "loss_weights", "metrics", "weighted_metrics", "sample_weight_mode")
_SYNONYMS = {
    "Functional": "Model",
    "BatchNormalizationV1": "BatchNormalization",
    "BatchNormalizationV2": "BatchNormalization",
}
_RENAMED_ARGUMENTS = {
    ("InputLayer", "batch_shape"): "batch_input_shape",
    ("LeakyReLU", "negative_slope"): "alpha",
}
_PLAIN_POLICIES = ("float16", "float32", "float64")


def _objects(value: Any) -> Iterator[Config]:
    """Every serialized object, outermost first."""
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), dict):
            if isinstance(value.get("class_name"), str):
                yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _layers(model: Config) -> list[Config]:
    layers = model["config"] if isinstance(model.get("config"), list) else settings(model).get("layers")
    return [layer for layer in layers if isinstance(layer, dict)] if isinstance(layers, list) else []


def respell(config: Config, keras: Keras, is_keras_3: bool) -> Iterator[str]:
    """Yields what it changed. Raises NoExactFormError, with the name of a layer whose call it cannot respell."""
    for found in _objects(config):
        name, arguments = found["class_name"], settings(found)
        if name in _SYNONYMS and not keras.find_class("layer", name):
            found["class_name"] = _SYNONYMS[name]
            yield f"{name} as {_SYNONYMS[name]}"
        if name == "Sequential" and "config" in found:
            yield from _sequential(found, keras)
        if is_keras_3 and keras.release < KERAS_3:
            if isinstance(policy := arguments.get("dtype"), dict) and settings(policy).get("name") in _PLAIN_POLICIES:
                arguments["dtype"] = settings(policy)["name"]
                yield "dtype policies as names"
            for (owner, old), new in _RENAMED_ARGUMENTS.items():
                if name == owner and old in arguments:
                    arguments[new] = arguments.pop(old)
                    yield f"{name}.{old} as {new}"
            if name == "Functional" and _respell_calls(found):
                yield "the calls between layers"


def _sequential(model: Config, keras: Keras) -> Iterator[str]:
    is_listed = isinstance(model["config"], list)
    if not is_listed and keras.release < FIRST_WITH_NAMED_SEQUENTIALS:
        model["config"] = _layers(model)
        yield "Sequential as a list of layers"
    elif is_listed and (keras.release == WITHOUT_LISTED_SEQUENTIALS or keras.release >= KERAS_3):
        model["config"] = {"name": "sequential", "layers": model["config"]}
        yield "Sequential with a name"
    layers = settings(model).get("layers")
    if keras.release >= KERAS_3 and isinstance(layers, list) and (first := _layers(model)[:1]):
        arguments = settings(first[0])
        # Keras 3 takes the batch axis for one more of the input's where another layer states the shape.
        if first[0].get("class_name") != "InputLayer" and "batch_input_shape" in arguments:
            given = {key: arguments[key] for key in ("batch_input_shape", "dtype") if key in arguments}
            layers.insert(
                0, {"class_name": "InputLayer", "config": {**given, "name": f"{arguments.get('name')}_input"}}
            )
            yield "Sequential with an InputLayer"


def _history(value: Any) -> list[Any] | None:
    is_tensor = isinstance(value, dict) and value.get("class_name") == "__keras_tensor__"
    history = settings(value).get("keras_history") if is_tensor else None
    return history if isinstance(history, list) else None


def _respell_calls(model: Config) -> bool:
    """Keras 3 stores a call's arguments, and Keras 2 the outputs of other layers that it takes."""
    changed = False
    for layer in _layers(model):
        calls = layer.get("inbound_nodes")
        for position, call in enumerate(calls if isinstance(calls, list) else ()):
            if not isinstance(call, dict):
                continue
            given, options = call.get("args"), call.get("kwargs") or {}
            first = given[0] if isinstance(given, list) and len(given) == 1 else None
            sources = [_history(item) for item in (first if isinstance(first, list) else [first])]
            # The two number the calls of a nested model differently.
            is_plain = (
                isinstance(options, dict) and not any(_objects(options)) and layer.get("class_name") not in _MODELS
            )
            if not is_plain or None in sources:
                raise NoExactFormError(str(settings(layer).get("name")))
            # Keras 3 notes defaults too, and a stored training=False would hold in Keras 2 even while training.
            options = {k: v for k, v in options.items() if v is not None and (k, v) != ("training", False)}
            layer["inbound_nodes"][position] = [[*source, options] for source in sources if source]
            changed = True
    for key in ("input_layers", "output_layers"):
        if isinstance(ends := settings(model).get(key), list) and ends and isinstance(ends[0], str):
            settings(model)[key] = [ends]
    return changed


def complete_training(training: Config | None, keras: Keras) -> Iterator[str]:
    if not training or keras.release >= FIRST_WITHOUT_SAMPLE_WEIGHT_MODE:
        return
    if "sample_weight_mode" not in training:
        training["sample_weight_mode"] = None
        yield "sample_weight_mode"
    # The optimizers of that time take these as numbers only.
    for arguments in map(settings, _objects(training.get("optimizer_config"))):
        for name in [name for name in ("clipnorm", "clipvalue") if arguments.get(name, 0) is None]:
            del arguments[name]
            yield f"no {name}"


def rename_layers(config: Config, training: Config, names: Mapping[str, str]) -> None:
    def renamed(value: Any) -> Any:
        """A layer is referred to as `[name, call, output]`."""
        if isinstance(value, dict):
            return {key: renamed(item) for key, item in value.items()}
        if not isinstance(value, list):
            return value
        if len(value) > 2 and isinstance(value[0], str) and isinstance(value[1], int):
            return [names.get(value[0], value[0]), *map(renamed, value[1:])]
        return list(map(renamed, value))

    layers = _layers(config)
    for holder in [*layers, *map(settings, layers)]:
        if isinstance(name := holder.get("name"), str):
            holder["name"] = names.get(name, name)
    for holder in [settings(config), *layers]:
        holder.update({key: renamed(holder[key]) for key in _REFERRING_KEYS if key in holder})
    for key in _KEYED_BY_OUTPUT:
        if isinstance(by_output := training.get(key), dict) and "class_name" not in by_output:
            training[key] = {names.get(name, name): value for name, value in by_output.items()}


def cudnn_configs(config: Config | None) -> list[Config]:
    return [found for found in _objects(config) if found["class_name"] in CUDNN_LAYERS]


def replace_cudnn(config: Config | None) -> None:
    for layer in cudnn_configs(config):
        layer["class_name"] = CUDNN_LAYERS[layer["class_name"]]
        settings(layer).update(PLAIN_ARGUMENTS[layer["class_name"]])
