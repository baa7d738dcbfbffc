"""The settings in which two layers differ, whichever generations and containers they come from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ckptscope.keras.classes import present_kind
from ckptscope.keras.description import Component, Constant, Layer, Model, leaves
from ckptscope.keras.inference import output_specs
from ckptscope.releases.kerases import default_arguments

ABSENT: Any = object()
Difference = tuple[str, Any, Any]  # the setting's path, and its two values
_OF_FORMAT = ("name", "build_input_shape", "shared_object_id")
_RENAMED = {"batch_input_shape": "batch_shape", "negative_slope": "alpha"}
_SYNONYMS = {"swish": "silu", "hard_swish": "hard_silu"}
_POLICIES = ("Policy", "DTypePolicy", "FloatDTypePolicy")


def class_of(layer: Layer) -> str:
    if isinstance(layer, Model):
        return "Sequential" if layer.is_sequential else "Functional"
    return present_kind(layer).rpartition(">")[2]


def plain(value: Any) -> Any:
    """As JSON, without the wrappers that differ from one format to the next."""
    if isinstance(value, Layer):
        return {"class": class_of(value), **_settings(value)}
    if isinstance(value, Component):
        if value.kind in (*_POLICIES, "function"):
            return plain(value.arguments.get("name"))
        return {"class": value.kind.rpartition(">")[2], **plain(value.arguments)}
    if isinstance(value, Constant):
        return value.value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | slice):
        return [plain(item) for item in (leaves(value) if isinstance(value, slice) else value)]
    return "..." if value is ... else _SYNONYMS.get(value, value) if isinstance(value, str) else value


def _settings(layer: Layer) -> dict[str, Any]:
    return {
        _RENAMED.get(key, key) if key != "negative_slope" or layer.kind == "LeakyReLU" else key: plain(value)
        for key, value in layer.arguments.items()
        if key not in _OF_FORMAT and not getattr(value, "is_implied", False)
    }


def differences(a: Any, b: Any, path: str = "") -> Iterator[Difference]:
    """The smallest parts in which two plain values differ."""
    if a == b:
        return
    if isinstance(a, dict) and isinstance(b, dict):
        if a.get("class") != b.get("class"):
            yield path, a.get("class", a), b.get("class", b)
            return
        for key in {**a, **b}:
            yield from differences(a.get(key, ABSENT), b.get(key, ABSENT), f"{path}.{key}".lstrip("."))
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b) and {list, dict} & set(map(type, a)):
        for position, (x, y) in enumerate(zip(a, b, strict=True)):
            yield from differences(x, y, f"{path}[{position}]" if len(a) > 1 else path)
    elif (a == a or b == b) and a != [b] and b != [a]:
        yield path, a, b


def input_ranks(root: Layer) -> dict[Layer, int]:
    """The rank of each layer's first input, as far as it can be worked out."""
    from ckptscope.graphs.shapes import ConflictError

    ranks = {}
    for call in (call for model in root.walk() if isinstance(model, Model) for call in model.calls):
        try:
            call.outputs = output_specs(call)
        except ConflictError:
            continue
        if (inputs := call.inputs) and inputs[0].shape is not None:
            ranks[call.layer] = len(inputs[0].shape)
    return ranks


class SettingComparer:
    """For the layers of two models. A setting that one side leaves out counts at its default."""

    def __init__(self, *roots: Layer) -> None:
        self._roots = roots
        self._ranks: dict[Layer, int] | None = None

    def __call__(self, a: Layer, b: Layer) -> Iterator[Difference]:
        for path, x, y in differences(_settings(a), _settings(b)):
            x, y = (_default(layer, path) if value is ABSENT else value for layer, value in ((a, x), (b, y)))
            if x != y and not (path == "axis" and self._axes(x, a, b) == self._axes(y, a, b)):
                yield path, x, y

    def _axes(self, stored: Any, *layers: Layer) -> list[Any]:
        """Keras 2 stores an axis counted from the front, and Keras 3 as it was given."""
        if self._ranks is None:
            self._ranks = {layer: rank for root in self._roots for layer, rank in input_ranks(root).items()}
        rank = next(filter(None, map(self._ranks.get, layers)), 0)
        # Without a rank, the last axis may be any.
        return [(axis % rank if rank else None) if type(axis) is int else axis for axis in leaves(stored)]


def _default(layer: Layer, path: str) -> Any:
    defaults = default_arguments(layer.generation, layer.kind)
    return plain(defaults[path]) if path in defaults else ABSENT
