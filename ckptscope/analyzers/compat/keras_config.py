"""What a Keras config asks of its loader: classes with their arguments, and functions by name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

MODELS = ("Model", "Functional", "Sequential")
_KINDS_BY_KEY = {
    "layer": "layer", "backward_layer": "layer", "layers": "layer", "cell": "layer", "cells": "layer",
    "dtype": "policy", "learning_rate": "schedule",
    "optimizer": "optimizer", "optimizer_config": "optimizer", "inner_optimizer": "optimizer",
    "loss": "loss", "metrics": "metric", "weighted_metrics": "metric",
}  # fmt: skip
_KINDS_BY_ENDING = ("initializer", "regularizer", "constraint", "activation")
_NAMED_BY_STRING = (*_KINDS_BY_ENDING, "loss", "metric", "optimizer")
_JUDGED_LISTS = ("axis", "input_layers", "output_layers")
_PLAIN_VALUES = ("TensorShape", "TypeSpec", "slice", "ellipsis")


@dataclass(frozen=True)
class Mention:
    """One class or function that a config names."""

    kind: str
    name: str
    owner: str
    """The layer that holds it, or `compile`."""
    config: Any = None
    """None for a function."""
    module: str | None = None
    registered_name: str | None = None
    in_model: bool = False
    """A layer of a model, as against one that a wrapper holds."""

    @property
    def arguments(self) -> Mapping[str, Any]:
        return self.config if isinstance(self.config, dict) else {}

    @property
    def likeness(self) -> tuple[object, ...]:
        """All but where it is, its own name, and the objects that it holds, which are mentions of their own."""
        values = [(key, _outline(key, value)) for key, value in self.arguments.items()]
        place = (self.in_model, self.owner == "compile", self.config is None)
        return (self.kind, self.name, self.module, self.registered_name, *place, *values)


def _outline(key: str, value: Any) -> object:
    if key in _JUDGED_LISTS and isinstance(value, list):
        return tuple(item if isinstance(item, int) else type(item) for item in value)
    return type(value) if key == "name" or isinstance(value, dict | list) else value


def mentions(value: Any, kind: str, owner: str, in_model: bool = True) -> Iterator[Mention]:
    """Everything under a value of the given kind, outermost first. Configs can nest deeper than Python recurses."""
    pending = [(value, kind, owner, in_model)]
    while pending:
        value, kind, owner, in_model = pending.pop()
        inner: list[tuple[Any, str, str, bool]] = []
        if isinstance(value, str) and kind in _NAMED_BY_STRING:
            yield Mention(kind, value, owner)
        elif isinstance(value, list):
            inner = [(item, kind, owner, in_model) for item in value]
        elif isinstance(value, dict) and not isinstance(value.get("class_name"), str):
            inner = [(item, kind, owner, in_model) for item in value.values()] if kind in ("loss", "metric") else []
        elif isinstance(value, dict) and value["class_name"] == "__tuple__":
            inner = [(value.get("items") or value.get("config"), kind, owner, in_model)]
        elif isinstance(value, dict) and (mention := _mention(value, kind, owner, in_model)):
            yield mention
            is_model = mention.name in MODELS
            held = {"layers": mention.config} if isinstance(mention.config, list) else mention.arguments
            inner = [(item, _kind_of(key), mention.owner, is_model) for key, item in held.items()]
        pending.extend(reversed(inner))


def compile_mentions(settings: Mapping[str, Any]) -> Iterator[Mention]:
    for key, value in settings.items():
        if key in _KINDS_BY_KEY:
            yield from mentions(value, _KINDS_BY_KEY[key], "compile")


def _mention(value: dict[str, Any], kind: str, owner: str, in_model: bool) -> Mention | None:
    name, config = value["class_name"], value.get("config", {})
    module, registered = (
        text if isinstance(text := value.get(key), str) else None for key in ("module", "registered_name")
    )
    if name == "function" and isinstance(config, str):
        return Mention(kind, config, owner, None, module, registered)
    if name == "__lambda__":
        return Mention("bytecode", name, owner)
    if name.startswith("__") or name in _PLAIN_VALUES:
        return None
    if kind == "layer" and isinstance(config, dict):
        owner = str(config.get("name", owner))
    return Mention(kind, name, owner, {} if config is None else config, module, registered, in_model)


def _kind_of(key: str) -> str:
    return _KINDS_BY_KEY.get(key) or next((kind for kind in _KINDS_BY_ENDING if key.endswith(kind)), "other")
