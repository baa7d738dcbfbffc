"""The differences between two Keras configs, layer by layer."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ckptscope.analyzers.diff.result import Area, ChangeKind, Noise, SettingChange, Value
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.keras.comparing import ABSENT, Difference, SettingComparer, class_of, differences, plain
from ckptscope.keras.description import Call, Layer, Link, Model, map_links
from ckptscope.keras.reading import read_layer, read_model, read_training
from ckptscope.model.artifact import Artifact
from ckptscope.model.pairing import Pairing

_ROOT = "(model)"


def _shown(value: Any) -> Value:
    if value is ABSENT:
        return None
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return tuple(value)
    return json.dumps(value, ensure_ascii=False) if value is None or isinstance(value, list | dict) else value


def described_model(artifact: Artifact) -> Layer | None:
    """A subclassed model lists no layers, but a SavedModel describes each of them apart."""
    root = read_model(artifact.keras, artifact.path) if artifact.keras else None
    if root is None or isinstance(root, Model) or not artifact.keras:
        return root
    records = [x.metadata for x in artifact.keras.objects if x.path != "root" and "metric" not in x.identifier]
    layers = [read_layer(record, root.generation, artifact.path) for record in records]
    return (
        Model(root.kind, root.arguments, name=root.name, generation=root.generation, layers=layers) if layers else root
    )


class _Wiring:
    """A model's calls as plain values, with `[layer, call, output]` for each link."""

    def __init__(self, model: Model, names: dict[Layer, str], is_exact: bool) -> None:
        self._names, self._is_exact = names, is_exact
        self._calls: dict[Layer, list[Call]] = defaultdict(list)
        self._numbers: dict[Call, int] = {}
        for call in model.calls:
            self._numbers[call] = len(self._calls[call.layer])
            self._calls[call.layer].append(call)

    def _link(self, link: Link) -> list[Any]:
        return [self._names.get(link.call.layer, link.call.layer.name), self._numbers.get(link.call, 0), link.output]

    def value(self, nest: Any) -> Any:
        return plain(map_links(self._link, nest))

    def of(self, layer: Layer) -> list[dict[str, Any]]:
        return [self._call(call) for call in self._calls[layer]]

    def _call(self, call: Call) -> dict[str, Any]:
        if self._is_exact:
            return {
                "inputs": self.value(call.args),
                **{f"call argument {k}": self.value(v) for k, v in call.kwargs.items()},
            }
        # The generations differ in what they pass by keyword, and Keras 3 stores defaults too.
        flags = {f"call argument {key}": True for key, value in call.kwargs.items() if value is True}
        return {"inputs": self.value(call.inputs), **flags}


@dataclass
class ConfigComparison:
    scope: Scope
    settings: SettingComparer
    same_writer: bool  # Otherwise a setting that one side lacks is one that its Keras version does not have.
    changes: list[SettingChange] = field(default_factory=list)
    noise: list[Noise] = field(default_factory=list)

    def _note(self, name: str, key: str, a: Value, b: Value, kind: ChangeKind = "cause", area: Area = "config") -> None:
        if self.scope.holds(name):
            self.changes.append(SettingChange(area, name, key, a, b, kind))

    def add(self, name: str, found: Iterable[Difference], kind: ChangeKind = "cause", area: Area = "config") -> None:
        for key, x, y in found:
            if self.same_writer or not (x is ABSENT or y is ABSENT):
                self._note(name, key, _shown(x), _shown(y), "rename" if key.endswith(".name") else kind, area)
            elif self.scope.holds(name):
                self.noise.append(
                    Noise(name, key, _shown(x), _shown(y), "a setting that only one Keras version stores")
                )

    def compare_layers(self, name: str, a: Layer, b: Layer) -> None:
        if class_of(a) != class_of(b):
            self._note(name, "class", class_of(a), class_of(b))
        else:
            self.add(name, self.settings(a, b))
        if isinstance(a, Model) and isinstance(b, Model):
            self._compare_models(name, a, b)

    def _compare_models(self, name: str, a: Model, b: Model) -> None:
        if a.is_sequential and b.is_sequential and (a.layers[0].is_implied or b.layers[0].is_implied):
            shapes = [plain(model.layers[0].input_shape) or ABSENT for model in (a, b)]
            self.add(name, differences(shapes[0], shapes[1], "input shape"))
            a, b = (replace(model, layers=model.layers[1:]) for model in (a, b))
        pairing = Pairing(a.layers, b.layers)
        names_a, names_b = ([layer.name for layer in model.layers] for model in (a, b))
        if list(map(class_of, a.layers)) == list(map(class_of, b.layers)) and sorted(names_a) != sorted(names_b):
            places = {layer: at for model in (a, b) for at, layer in enumerate(model.layers)}
            pairing.match(places.__getitem__)
        pairing.match(lambda layer: layer.name)
        pairing.match(class_of)

        scope = f"{name}/" if name != _ROOT else ""
        pairs = [(x, pairing.pairs[x]) for x in dict.fromkeys(a.layers) if x in pairing.pairs]
        for x, y in pairs:
            if x.name != y.name:
                self._note(scope + x.name, "name", x.name, y.name, "rename")
            self.compare_layers(scope + x.name, x, y)
        if a.is_sequential and b.is_sequential:
            if [y for _, y in pairs] != [y for y in dict.fromkeys(b.layers) if y not in pairing.only_b]:
                self._note(name, "layer order", tuple(names_a), tuple(names_b))
        elif a.calls and b.calls and a.is_sequential == b.is_sequential:
            self._compare_wiring(name, a, b, pairs, "consequence" if pairing.only_a or pairing.only_b else "cause")
        for x in pairing.only_a:
            self._note(scope + x.name, "layer", class_of(x), None)
        for y in pairing.only_b:
            self._note(scope + y.name, "layer", None, class_of(y))

    def _compare_wiring(
        self, name: str, a: Model, b: Model, pairs: list[tuple[Layer, Layer]], kind: ChangeKind
    ) -> None:
        is_exact, scope = a.generation == b.generation, f"{name}/" if name != _ROOT else ""
        old, new = _Wiring(a, {x: y.name for x, y in pairs}, is_exact), _Wiring(b, {}, is_exact)
        for x, y in pairs:
            self.add(scope + x.name, differences(old.of(x), new.of(y)), kind)
        self.add(name, differences(old.value(a.inputs), new.value(b.inputs), "input_layers"), kind)
        self.add(name, differences(old.value(a.outputs), new.value(b.outputs), "output_layers"), kind)


def compare_models(a: Layer, b: Layer, scope: Scope, same_writer: bool) -> ConfigComparison:
    found = ConfigComparison(scope, SettingComparer(a, b), same_writer)
    found.compare_layers(_ROOT, a, b)
    return found


def compare_training(found: ConfigComparison, a: Artifact, b: Artifact) -> None:
    assert a.keras and b.keras
    old, new = read_training(a.keras, a.path), read_training(b.keras, b.path)
    if old and new and a.keras.layout == b.keras.layout:
        found.add("(training)", differences(plain(vars(old)), plain(vars(new))), area="training")
