"""What `compile` was given, and the optimizer's state. What has no exact form is left out, and never stops a model."""

from __future__ import annotations

from typing import Any

from ckptscope.keras.classes import predates
from ckptscope.keras.description import Component, Constant, Model, Training, leaves, links
from ckptscope.keras.translation.arguments import component_for
from ckptscope.keras.translation.context import Log
from ckptscope.releases import KERAS_3, Keras, Release

_OPTIMIZERS = ("SGD", "RMSprop", "Adam", "AdamW", "Adadelta", "Adagrad", "Adamax", "Adafactor", "Nadam", "Ftrl", "Lion")
_CLASSES = {name.lower(): name for name in (*_OPTIMIZERS, "Lamb", "Muon")}
_SHORT_NAMES = {"acc": "accuracy", "accuracy": "accuracy", "ce": "crossentropy", "crossentropy": "crossentropy"}
_OF_SPEED = {"name", "jit_compile", "is_legacy_optimizer", "mesh", "ema_momentum", "ema_overwrite_frequency"}
_NADAM_SCHEDULE = 0.004  # the one value that today's Nadam has
_FIRST_WITH_LEARNING_RATE = Release(1, 14)


def translate_training(
    training: Training, source: Model, version: str | None, target: Keras, is_hdf5: bool, log: Log
) -> Training | None:
    names = [link.call.layer.name for link in links(source.outputs)]
    if isinstance(source.outputs, dict):
        names = sorted(source.outputs) if len(source.outputs) == len(names) else []

    def per_output(stored: Any, each: bool = True) -> list[Any] | None:
        if isinstance(stored, dict):
            return [stored.get(name) for name in names] if stored.keys() <= set(names) else None
        if type(stored) in (list, tuple) and each:
            return (
                list(stored) if len(stored) == len(names) else list(stored) * len(names) if len(stored) == 1 else None
            )
        return [stored] * len(names)

    def packed(values: list[Any]) -> Any:
        if isinstance(source.outputs, dict):
            return {name: value for name, value in zip(names, values, strict=True) if value is not None}
        return values if len(values) > 1 else values[0]

    def metrics(stored: Any) -> Any:
        is_nested = type(stored) in (list, tuple) and any(type(item) in (list, tuple) for item in stored)
        own = [[_metric(one, target, log) for one in leaves(of) if one] for of in per_output(stored, is_nested) or ()]
        return packed([list(filter(None, one)) for one in own]) if any(map(any, own)) else None

    stored_losses = per_output(training.loss) if names else None
    losses = [stored and _loss(stored, version, target) for stored in stored_losses or ()]
    lacking = [stored for stored, loss in zip(stored_losses or (), losses, strict=True) if stored and not loss]
    optimizer = training.optimizer and _optimizer(training.optimizer, target, is_hdf5)
    if lacking or not any(losses) or not optimizer:
        what = f"the loss {_title(lacking[0])}" if lacking else "its losses"
        what = what if optimizer or lacking else f"the optimizer {_title(training.optimizer)} as it is set"
        if any(leaves(training.loss)):
            log.note("left out", f"the compile settings, since {target} lacks {what}; call compile() before you train")
        return None
    weights = per_output(training.loss_weights) if training.loss_weights else None
    weights = weights and [1.0 if weight is None else getattr(weight, "value", weight) for weight in weights]
    if weights and len(weights) == 1 and not isinstance(source.outputs, dict):
        loss_weights: Any = weights
    else:
        loss_weights = weights and packed(weights)
    return Training(
        optimizer, packed(losses), loss_weights, metrics(training.metrics), metrics(training.weighted_metrics)
    )


def _title(stored: Any) -> str:
    if isinstance(stored, Component):
        return str(stored.arguments.get("name") if stored.kind == "function" else stored.kind)
    return str(stored)


def _unwrapped(stored: Any) -> Any:
    """Keras wraps a function that it is given, and stores the wrapper."""
    if isinstance(stored, Component) and stored.kind in ("MeanMetricWrapper", "LossFunctionWrapper"):
        name = stored.arguments.get("name")
        stored = name if name in ("accuracy", "acc") else stored.arguments.get("fn")
    return _title(stored) if isinstance(stored, Component) and stored.kind == "function" else stored


def _loss(stored: Any, version: str | None, target: Keras) -> Any:
    stored = _unwrapped(stored)
    if isinstance(stored, str) and predates("loss", stored, version):
        return None
    spellings = {"huber_loss": "huber", "logcosh": "log_cosh", "kullback_leibler_divergence": "kl_divergence"}
    return component_for(target, "loss", stored) or component_for(
        target, "loss", spellings.get(stored) if isinstance(stored, str) else None
    )


def _metric(stored: Any, target: Keras, log: Log) -> Any:
    stored = _unwrapped(stored)
    if isinstance(stored, str) and stored in _SHORT_NAMES:
        return _SHORT_NAMES[stored] if _SHORT_NAMES[stored] == "accuracy" or target.release < KERAS_3 else None
    found = component_for(target, "metric", stored)
    if (
        found is None
        and isinstance(stored, str)
        and target.has_function("loss", stored)
        and stored.lower() in ("mse", "mae", "mape", "msle")
    ):
        found = stored
    if found is None:
        log.note("left out", f"the metric {_title(stored)}, which {target} lacks")
    return found


def _optimizer(stored: Component, target: Keras, is_hdf5: bool) -> Component | None:
    while isinstance(inner := stored.arguments.get("inner_optimizer") or stored.arguments.get("optimizer"), Component):
        if not stored.kind.startswith("LossScale"):
            return None
        stored = inner  # `compile` wraps it again where the policy needs that
    package, _, name = stored.kind.rpartition(">")
    kind = _CLASSES.get(name.lower().removesuffix("optimizer")) if package in ("", "Custom") else None
    is_keras_3 = target.release >= KERAS_3
    known = kind and target.find_class("optimizer" if is_keras_3 or is_hdf5 else "new_optimizer", kind.lower())
    if not kind or not known:
        return None
    given = {key: value.value if isinstance(value, Constant) else value for key, value in stored.arguments.items()}
    rate = given.pop("learning_rate", given.pop("lr", None))
    decay = given.pop("schedule_decay", None) or given.pop("decay", None)
    if kind == "Nadam":
        if abs((decay or _NADAM_SCHEDULE) - _NADAM_SCHEDULE) > 1e-6:
            return None
    elif decay and known.takes("decay") and is_hdf5 and not is_keras_3:
        given["decay"] = decay
    elif decay and isinstance(rate, float):
        rate = Component("InverseTimeDecay", {"initial_learning_rate": rate, "decay_steps": 1, "decay_rate": decay})
    elif decay:
        return None
    if isinstance(rate, Component) and (rate := component_for(target, "schedule", rate)) is None:
        return None
    given = {key: value for key, value in given.items() if value is not None and key not in _OF_SPEED}
    if kind == "Adagrad":
        given.setdefault("initial_accumulator_value", 0.0)  # as standalone Keras began
    if any(value and not known.takes(key) for key, value in given.items()):
        return None
    arguments = {
        key: value
        for key, value in given.items()
        if (known.takes(key) and key != "decay") or (key == "decay" and value)
    }
    if stored.arguments.get("use_ema"):
        arguments |= {
            key: stored.arguments[key] for key in ("ema_momentum", "ema_overwrite_frequency") if key in stored.arguments
        }
    if rate is not None:
        arguments["learning_rate" if target.release >= _FIRST_WITH_LEARNING_RATE else "lr"] = rate
    if not is_keras_3 and not is_hdf5:
        arguments["is_legacy_optimizer"] = False
    return Component(kind, arguments, "keras.optimizers")
