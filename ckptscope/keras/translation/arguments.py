"""The last step for each layer: only arguments that the target takes, and none left to a default that moved."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ckptscope.formats.dtypes import is_float
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import snake_case
from ckptscope.keras.description import Component, Constant, Layer, map_leaves
from ckptscope.keras.translation.context import Context
from ckptscope.releases import KERAS_3, Keras, Release, all_kerases
from ckptscope.releases.kerases import default_arguments

# They say how to build or speed up a layer, and nothing of what it computes.
_OF_BUILDING = {
    *("batch_input_shape", "batch_shape", "batch_size", "input_shape", "input_length", "input_dtype", "name"),
    *("implementation", "fused", "use_cudnn", "flash_attention", "enable_caching_device", "dynamic", "rank"),
}
_OF_TRAINING = {"seed", "force_generator", "rng_type", "synchronized", "value_range"}
_HARMLESS = {"groups": 1, "data_format": "channels_last", "vocabulary_dtype": "int64", "encoding": "utf-8"}
_ROLES = ("initializer", "regularizer", "constraint")
_OLD_DISTRIBUTIONS = {"normal": "truncated_normal"}
_FIRST_WITH_POLICIES = Release(2, 4)


def for_target(context: Context, layer: Layer) -> Layer:
    target = context.builder.target
    known = None if layer.is_custom else target.find_class("layer", layer.kind)
    if not known and not layer.is_custom:
        raise NoExactFormError(f"{target} has no {layer.kind}")
    defaults = default_arguments(layer.generation, layer.kind) if known else {}
    arguments = {}
    for key, stored in layer.arguments.items():
        value = map_leaves(lambda leaf: leaf.value if isinstance(leaf, Constant) else leaf, stored)
        role = key.rpartition("_")[2]
        if role in _ROLES and value is not None and (not known or known.takes(key)):
            if (value := component_for(target, role, value)) is None and known:
                what = getattr(stored, "kind", stored)
                context.note("left out", f"the {role} {what}, which {target} lacks and only training uses")
                continue
            arguments[key] = _widely_read(value, layer, target) or stored
        elif not known:
            if key not in ("batch_input_shape", "batch_shape", "name"):
                arguments[key] = value
        elif key == "implementation" and layer.kind.startswith("Locally"):  # there it decides the kernel's shape
            arguments[key] = value
        elif key in _OF_BUILDING or (key == "input_dim" and layer.kind != "Embedding"):
            continue
        elif known.takes(key):
            arguments[key] = value
        elif role in _ROLES or key in _OF_TRAINING or value is None or value is False:
            continue
        elif value not in (defaults.get(key), _HARMLESS.get(key)):
            raise NoExactFormError(f"{target} does not take its {key}={value!r:.60}")
    for key, value in known.defaults.items() if known else ():
        if key not in layer.arguments and defaults.get(key, value) != value and isinstance(defaults[key], bool | float):
            arguments[key] = defaults[key]
    arguments.pop("dtype", None)
    if (policy := _policy(layer, target)) and (not known or known.takes("dtype")):
        arguments["dtype"] = policy
    generation = context.builder.generation
    return replace(layer, arguments=arguments, generation=generation, module=None, stored=None)


def _widely_read(value: Any, source: Layer, target: Keras) -> Any:
    """The target's neighbours lack the class of a default initializer: Keras 3.0 to 3.3, and standalone Keras 2."""
    if not isinstance(value, Component) or any(item not in (None, 1.0) for item in value.arguments.values()):
        return value
    if value.kind == "Orthogonal" and source.generation < 3 and target.release >= KERAS_3:
        return "orthogonal"
    return snake_case(value.kind) if value.kind.startswith("Glorot") and target.release < Release(1, 14) else value


def _policy(layer: Layer, target: Keras) -> str | None:
    stored = layer.arguments.get("dtype")
    name = stored.arguments.get("name") if isinstance(stored, Component) else stored
    if layer.kind == "TextVectorization" and target.release < KERAS_3:
        return "string"
    if layer.kind == "Hashing" and layer.get("output_mode", "int") == "int":
        return "int64"  # TensorFlow 2.3 stores float32 for a layer that gives integers
    if isinstance(name, str) and is_float(name.removeprefix("mixed_")):
        if name.startswith("mixed_") and target.release < _FIRST_WITH_POLICIES:
            raise NoExactFormError(f"{target} has no {name} policy")
        return name
    if layer.is_quantised or (isinstance(stored, Component) and not isinstance(name, str)):
        raise NoExactFormError("it is quantised")
    # Any other dtype is that of the layer's input or output, which the layer finds out for itself.
    return next((weight.dtype for weight in layer.weights.values() if is_float(weight.dtype)), None)


def component_for(target: Keras, role: str, stored: Any) -> Any:
    """An initializer, regularizer, constraint, loss, metric or schedule as the target takes it; None if it does not."""
    if isinstance(stored, Component) and stored.kind == "function":
        stored = stored.arguments.get("name")
    if isinstance(stored, str):
        return stored if target.has_function(role, stored) or target.find_class(role, stored) else None
    if not isinstance(stored, Component):
        return None
    module = {"schedule": "keras.optimizers.schedules", "loss": "keras.losses"}.get(role, f"keras.{role}s")
    kind = _name_in(target, role, module, stored.kind.removesuffix("V2"))
    if kind in ("L1", "L2") and not target.find_class(role, kind):
        kind = "L1L2"
    is_users = (stored.module or "keras").partition(".")[0] not in ("keras", "tf_keras", "tensorflow")
    if is_users or not (known := target.find_class(role, kind)):
        return None
    arguments = {key: value for key, value in stored.arguments.items() if key in known.arguments - {"dtype", "fn"}}
    arguments = map_leaves(lambda leaf: leaf.value if isinstance(leaf, Constant) else leaf, arguments)
    if arguments.get("name", "") is None:  # Keras 3 loads a schedule without a name, and then cannot train
        del arguments["name"]
    if any(name not in arguments for name in known.required):
        return None
    if "distribution" in arguments and target.release > Release(1, 9):
        arguments["distribution"] = _OLD_DISTRIBUTIONS.get(arguments["distribution"], arguments["distribution"])
    if arguments.get("reduction") == "auto" and target.release >= KERAS_3:
        del arguments["reduction"]
    if kind == "Constant" and not isinstance(arguments.get("value"), int | float):
        return "zeros"  # a whole matrix, which the weights hold as well
    if kind == "L1L2":
        arguments = {key: arguments.get(key) or 0.0 for key in ("l1", "l2")}
    return Component(kind, arguments, module)


def _name_in(target: Keras, role: str, module: str, kind: str) -> str:
    """A class that was renamed keeps its old name as an alias at most, and Keras 3 looks for none in a config."""
    if target.find_class(*(("path", f"{module}.{kind}") if target.release >= KERAS_3 else (role, kind))):
        return kind
    present = all_kerases()[-1].find_class(role, kind)
    return present.name if present and target.find_class(role, present.name) else kind
