"""What a model asks its loader to find: classes with their arguments, and functions by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ckptscope.keras.description import Component, Layer, Model, Training, leaves

COMPILE = "compile"  # the owner of the optimizer, the losses and the metrics
_KINDS_BY_KEY = {
    "layers": "layer", "dtype": "policy", "learning_rate": "schedule",
    "optimizer": "optimizer", "inner_optimizer": "optimizer",
    "loss": "loss", "metrics": "metric", "weighted_metrics": "metric",
}  # fmt: skip
_KINDS_BY_ENDING = ("initializer", "regularizer", "constraint", "activation")
NAMED_BY_STRING = (*_KINDS_BY_ENDING, "loss", "metric", "optimizer")


@dataclass(frozen=True)
class Mention:
    kind: str  # as `releases.Keras` has them; or `policy`, `bytecode` or `other`
    name: str
    owner: str  # the layer that holds it
    component: Component | None = None  # None for a function
    module: str | None = None
    registered_name: str | None = None
    in_model: bool = False  # a layer of a model, as against one that a wrapper holds
    arguments: Mapping[str, Any] = field(default_factory=dict)  # those that are stored

    @property
    def likeness(self) -> tuple[object, ...]:
        """All but where it is, its own name, and the objects that it holds, which are mentions of their own."""
        values = [(key, _outline(key, value)) for key, value in self.arguments.items()]
        place = (self.in_model, self.owner == COMPILE, self.component is None)
        return (self.kind, self.name, self.module, self.registered_name, *place, *values)


def _outline(key: str, value: Any) -> object:
    if key == "name":
        return "/" in str(value)
    if isinstance(value, list | tuple):
        return tuple(item if isinstance(item, int | float | None) else type(item) for item in value[:8])
    return value if isinstance(value, str | int | float | None) else type(value)


def kind_of(key: str) -> str:
    """What an argument holds, by its name."""
    return _KINDS_BY_KEY.get(key) or next((kind for kind in _KINDS_BY_ENDING if key.endswith(kind)), "other")


def mentions_of(root: Layer) -> Iterator[Mention]:
    """Outermost first."""
    members = {root}
    for layer in root.walk():
        members.update(layer.layers if isinstance(layer, Model) else ())
        if not layer.is_implied:
            own = {key: value for key, value in layer.arguments.items() if not getattr(value, "is_implied", False)}
            yield Mention(
                "layer", layer.kind, layer.name, layer, layer.module, layer.registered_name, layer in members, own
            )
            yield from _held(own, layer.name)


def training_mentions(training: Training | None) -> Iterator[Mention]:
    return _held(vars(training) if training else {}, COMPILE)


def _held(arguments: Mapping[str, Any], owner: str) -> Iterator[Mention]:
    for key, value in arguments.items():
        if value is None or isinstance(value, int | float):
            continue
        kind = kind_of(key)
        for item in leaves(value):
            if isinstance(item, str) and kind in NAMED_BY_STRING:
                yield Mention(kind, item, owner)
            elif isinstance(item, Component) and not isinstance(item, Layer):
                yield from _component(item, kind, owner)


def _component(item: Component, kind: str, owner: str) -> Iterator[Mention]:
    if item.kind == "function" or item.stored is None:
        yield Mention(kind, str(item.arguments.get("name", item.kind)), owner, None, item.module, item.registered_name)
    elif item.kind == "__lambda__":
        yield Mention("bytecode", item.kind, owner)
    elif not item.kind.startswith("__") and item.kind not in ("TypeSpec", "slice", "ellipsis"):
        yield Mention(kind, item.kind, owner, item, item.module, item.registered_name, False, item.arguments)
        yield from _held(item.arguments, owner)
