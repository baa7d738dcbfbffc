"""Activations whose name, meaning or presence differs in the target."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import OF_ONE_FORMULA, predates
from ckptscope.keras.description import INPUT_LAYER, Component, Layer, Link, Model
from ckptscope.keras.translation.context import Context, Plan, Step, changed
from ckptscope.keras.variables import GATES
from ckptscope.releases import Release, all_kerases, keras

_NAMES = {
    "softmax_v2": "softmax",
    "log_softmax_v2": "log_softmax",
    "silu": "swish",
    "identity": "linear",
    None: "linear",
}
_KEYS = ("activation", "recurrent_activation")
# The slope of hard_sigmoid, which is 0.5 at 0 and is clipped to 0 and 1.
_SLOPES = {1: 0.2, 2: 0.2, 3: 1 / 6}
# Which blocks of a kernel's columns feed which activation.
_FED: dict[str, dict[str, tuple[int, ...]]] = {
    "LSTM": {"recurrent_activation": (0, 1, 3)},
    "GRU": {"recurrent_activation": (0, 1), "activation": (2,)},
}
_SCALED_WEIGHTS = ("kernel", "recurrent_kernel", "bias", "pointwise_kernel")


def _family(layer: Layer) -> str | None:
    """LSTM, GRU or SimpleRNN, for their cells and convolutional forms too."""
    return next((kind for kind in GATES if kind in layer.kind), None)


def _name(stored: Any) -> Any:
    if isinstance(stored, Component) and not isinstance(stored, Layer):
        if stored.kind != "function":
            raise NoExactFormError("its activation is stored as bytecode")
        stored = stored.arguments.get("name") or stored.registered_name
    return stored if isinstance(stored, Layer) else _NAMES.get(stored, stored)


def rename(context: Context, layer: Layer, first: Link) -> Plan | None:
    """Leaves each activation as a name that the target or the user knows, or moves it behind the layer."""
    target, names = context.builder.target, {}
    after: list[Step] = []
    for key in _KEYS:
        if (stored := layer.get(key, ...)) is ...:
            continue
        names[key] = name = _name(stored)
        is_known = isinstance(name, str) and any(one.has_function("activation", name) for one in all_kerases())
        if is_known and name not in OF_ONE_FORMULA and predates("activation", name, context.source.version):
            context.note("assumed", f"your own activation {name} computes what Keras's of that name does")
        if isinstance(name, str) and not is_known and target.find_class("layer", name):
            name = context.new(name)
        if isinstance(name, Layer) and _family(layer):
            names[key] = context.wrapped(name, first.spec._replace(shape=None))
            if name.weights or isinstance(names[key], Model):
                raise NoExactFormError(f"its {key} is a {name.kind} layer, which has no place inside a cell there")
        elif isinstance(name, Layer):
            names[key] = "linear"
            after.append(replace(name, name=context.new(name.kind).name))
        elif not is_known:
            context.log.custom_objects[str(name)] = None
        elif not target.has_function("activation", name):
            if _family(layer):
                raise NoExactFormError(f"{target} lacks its {key}, {name}")
            names[key] = "linear"
            after.append(partial(context.op, "silu" if name == "swish" else name))
        elif context.source.is_standalone and not _was_built_in(name):
            context.note("assumed", f"the activation {name}, which was the author's own function, is Keras's {name}")
    return [changed(layer, **names), *after] if names else None


def _was_built_in(name: str) -> bool:
    last_standalone = keras(Release(1, 13))
    return name == "relu6" or bool(last_standalone and last_standalone.has_function("activation", name))


def _as_model(context: Context, rescaling: Layer) -> Model:
    """An LSTM's activation also takes the state, which no weight scales. Keras 3 takes a model in its place."""
    if context.builder.generation == 2:
        raise NoExactFormError("its activation is hard_sigmoid, whose slope changed, and it also takes the state")
    steps = [Layer(INPUT_LAYER), rescaling, context.new("Activation", activation="hard_sigmoid")]
    return Model("Sequential", name=context.new("Sequential").name, generation=3, layers=steps, is_sequential=True)


def hard_sigmoid(context: Context, layer: Layer, first: Link) -> Plan | None:
    """Keras 3 changed the slope. Scaling what the function gets undoes that exactly."""
    factor = _SLOPES[context.source.generation] / _SLOPES[context.builder.generation]
    keys = [key for key in _KEYS if layer.arguments.get(key) == "hard_sigmoid"]
    if factor == 1 or not keys:
        return None
    context.note("changed", f"what feeds hard_sigmoid is scaled by {factor:.4g}, since its slope is another there")
    rescaling = context.new("Rescaling", scale=factor, offset=0.0)
    if family := _family(layer):
        fed = _FED.get(family, {"activation": (0,)})
        if "activation" in keys and "activation" not in fed:
            layer, keys = changed(layer, activation=_as_model(context, rescaling)), keys[1:]
        factors = [factor if any(gate in fed[key] for key in keys) else 1.0 for gate in range(GATES[family])]
    elif "kernel" in layer.weights or "pointwise_kernel" in layer.weights:
        factors = [factor]
    elif layer.kind == "Activation":
        return [rescaling, changed(layer)]
    else:
        return [changed(layer, activation="linear"), rescaling, context.new("Activation", activation="hard_sigmoid")]
    scaled = {name: weight.scaled(factors) for name, weight in layer.weights.items() if name in _SCALED_WEIGHTS}
    return [changed(layer, None, layer.weights | scaled)]
