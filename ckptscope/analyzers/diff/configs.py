"""The differences between two Keras configs, layer by layer."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ckptscope.analyzers.diff.pairing import Pairing
from ckptscope.analyzers.diff.result import Area, ChangeKind, Noise, SettingChange, Value
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.model.keras import Config, KerasModel, child_layers, settings

# Each save format adds some of these to the same model.
_FORMAT_KEYS = frozenset({"shared_object_id", "module", "registered_name", "build_config", "build_input_shape"})
_WIRING = ("inbound_nodes", "input_layers", "output_layers")
_RENAMED_CLASSES = {"Model": "Functional", "BatchNormalizationV1": "BatchNormalization"}
_RENAMED_SETTINGS = {"batch_input_shape": "batch_shape"}
_CALL_ARGUMENT = re.compile(r"^inbound_nodes(\[\d+\])*(\.kwargs)?\.(?!args)")
_ROOT = "(model)"
_ABSENT: Any = object()


def _plain(value: Any) -> Any:
    """`value` without the wrappers that differ from one format to the next."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind, inner = value.get("class_name"), value.get("config")
    if kind in ("__tuple__", "TensorShape") and ("items" in value or isinstance(inner, list)):
        return _plain(value.get("items", inner))
    if kind == "__tuple__":
        return _plain(settings(value).get("value"))
    if kind in ("Policy", "DTypePolicy", "FloatDTypePolicy"):
        return settings(value).get("name")
    if kind == "__keras_tensor__":  # Its shape follows from the layers before it.
        return _plain(settings(value).get("keras_history"))
    return {_RENAMED_SETTINGS.get(key, key): _plain(item) for key, item in value.items() if key not in _FORMAT_KEYS}


def _shown(value: Any) -> Value:
    if value is _ABSENT:
        return None
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return tuple(value)
    return json.dumps(value, ensure_ascii=False) if value is None or isinstance(value, list | dict) else value


def _leaves(path: str, a: Any, b: Any) -> Iterator[tuple[str, Any, Any]]:
    """The smallest parts that differ."""
    if isinstance(a, dict) and isinstance(b, dict):
        if a.get("class_name") != b.get("class_name"):
            yield path, a.get("class_name", a), b.get("class_name", b)
            return
        for key in {**a, **b}:
            inner = path if key == "config" else f"{path}.{key}".lstrip(".")
            yield from _leaves(inner, a.get(key, _ABSENT), b.get(key, _ABSENT))
    elif (
        isinstance(a, list) and isinstance(b, list) and len(a) == len(b) and any(isinstance(i, list | dict) for i in a)
    ):
        for position, (x, y) in enumerate(zip(a, b, strict=True)):
            yield from _leaves(f"{path}[{position}]" if len(a) > 1 else path, x, y)
    elif a != b and (a == a or b == b):
        yield path, a, b


def _with_names(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_with_names(item, names) for item in value]
    if isinstance(value, dict):
        return {key: _with_names(item, names) for key, item in value.items()}
    return names.get(value, value) if isinstance(value, str) else value


def layer_name(layer: Config) -> str:
    return str(settings(layer).get("name") or layer.get("name") or "")


def _class(layer: Config) -> str:
    name = str(layer.get("class_name")).rpartition(">")[2]
    return _RENAMED_CLASSES.get(name, name)


def model_config(model: KerasModel | None) -> Config | None:
    """A subclassed model lists no layers, but a SavedModel describes each of them apart."""
    if not model or not model.config:
        return None
    layers = [saved.metadata for saved in model.objects if saved.path != "root" and "metric" not in saved.identifier]
    if child_layers(model.config) or not layers:
        return model.config
    return {**model.config, "config": {**settings(model.config), "layers": layers}}


@dataclass
class ConfigComparison:
    scope: Scope
    same_writer: bool  # Otherwise a setting that one side lacks is one that its Keras version does not have.
    same_generation: bool
    changes: list[SettingChange] = field(default_factory=list)
    noise: list[Noise] = field(default_factory=list)

    def _note(self, name: str, key: str, a: Value, b: Value, kind: ChangeKind = "cause", area: Area = "config") -> None:
        if self.scope.holds(name):
            self.changes.append(SettingChange(area, name, key, a, b, kind))

    def compare_settings(self, name: str, a: Any, b: Any, kind: ChangeKind = "cause", area: Area = "config") -> None:
        for path, x, y in _leaves("", _plain(a), _plain(b)):
            key = _CALL_ARGUMENT.sub("call argument ", path)
            if self.same_writer or not (x is _ABSENT or y is _ABSENT):
                self._note(name, key, _shown(x), _shown(y), "rename" if key.endswith(".name") else kind, area)
            elif self.scope.holds(name):
                self.noise.append(
                    Noise(name, key, _shown(x), _shown(y), "a setting that only one Keras version stores")
                )

    def compare_layers(self, name: str, a: Config, b: Config) -> None:
        if _class(a) != _class(b):
            self._note(name, "class", _class(a), _class(b))
        else:
            own = [{k: v for k, v in settings(c).items() if k not in ("name", "layers", *_WIRING)} for c in (a, b)]
            self.compare_settings(name, own[0], own[1])
        layers_a, layers_b = child_layers(a), child_layers(b)
        pairing = Pairing(range(len(layers_a)), range(len(layers_b)))
        names_a, names_b = [layer_name(c) for c in layers_a], [layer_name(c) for c in layers_b]
        if list(map(_class, layers_a)) == list(map(_class, layers_b)) and sorted(names_a) != sorted(names_b):
            pairing.match(lambda number: number)
        pairing.match(names_a.__getitem__, names_b.__getitem__)
        pairing.match(lambda number: _class(layers_a[number]), lambda number: _class(layers_b[number]))
        scope = f"{name}/" if name != _ROOT else ""
        renames = {names_a[x]: names_b[y] for x, y in pairing.pairs.items()}
        wiring: ChangeKind = "consequence" if pairing.only_a or pairing.only_b else "cause"
        for x, y in sorted(pairing.pairs.items()):
            if names_a[x] != names_b[y]:
                self._note(scope + names_a[x], "name", names_a[x], names_b[y], "rename")
            self.compare_layers(scope + names_a[x], layers_a[x], layers_b[y])
            self._compare_wiring(scope + names_a[x], layers_a[x], layers_b[y], renames, wiring)
        self._compare_wiring(name, settings(a), settings(b), renames, wiring)
        if _class(a) == "Sequential" and (order := [y for _, y in sorted(pairing.pairs.items())]) != sorted(order):
            self._note(name, "layer order", tuple(names_a), tuple(names_b))
        for x in pairing.only_a:
            self._note(scope + names_a[x], "layer", _class(layers_a[x]), None)
        for y in pairing.only_b:
            self._note(scope + names_b[y], "layer", None, _class(layers_b[y]))

    def _compare_wiring(self, name: str, a: Config, b: Config, renames: dict[str, str], kind: ChangeKind) -> None:
        for key in _WIRING if self.same_generation else ():
            if key in a and key in b:
                self.compare_settings(name, {key: _with_names(a[key], renames)}, {key: b[key]}, kind)


def compare_configs(a: KerasModel, b: KerasModel, scope: Scope) -> ConfigComparison:
    generations = {(model.version or "2").partition(".")[0] for model in (a, b)}
    found = ConfigComparison(scope, a.version == b.version, len(generations) == 1)
    found.compare_layers(_ROOT, model_config(a) or {}, model_config(b) or {})
    if a.training_config and b.training_config and a.layout == b.layout and found.same_generation:
        found.compare_settings("(training)", a.training_config, b.training_config, area="training")
    return found
