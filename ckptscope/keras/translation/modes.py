"""Calls with a fixed `training` argument. Keras 2 keeps it to that call; Keras 3 hands it on to all that run later."""

from __future__ import annotations

from ckptscope.keras.description import Call, Layer, Link, Model
from ckptscope.keras.ordering import needed_calls

_RATES = ("rate", "dropout", "recurrent_dropout", "stddev")


def depends_on_mode(layer: Layer) -> bool:
    """Whether it computes something else in training."""
    return any(
        inner.is_custom
        or inner.kind.startswith(("Random", "Spectral"))
        or (inner.kind == "BatchNormalization" and inner.is_trainable)
        or any(inner.arguments.get(key) for key in _RATES)
        for inner in layer.walk()
    )


def _switches_on(call: Call) -> bool:
    inside = (inner for model in call.layer.walk() if isinstance(model, Model) for inner in model.calls)
    return any(one.kwargs.get("training") is True for one in (call, *inside))


def reached_by_training(calls: list[Call]) -> list[Call]:
    """The calls that Keras 3 may run in training mode only because another call asks for it."""
    switches = [call for call in calls if _switches_on(call)]
    if not switches:
        return []
    earlier = set.intersection(*(set(needed_calls([Link(call)])[0]) for call in switches))
    return [
        call for call in calls if call not in earlier and "training" not in call.kwargs and depends_on_mode(call.layer)
    ]
