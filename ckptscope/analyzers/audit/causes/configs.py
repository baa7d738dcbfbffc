"""Layers whose weights restore but whose settings or vocabularies differ, so that they compute something else."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.findings import codes
from ckptscope.keras.classes import CUDNN_LAYERS
from ckptscope.keras.comparing import ABSENT, SettingComparer, class_of
from ckptscope.keras.description import INPUT_LAYER, Layer, Model
from ckptscope.keras.embedded import embedded_layer
from ckptscope.model import wording
from ckptscope.model.fix import PythonCode
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_CONFIG, readable_key
from ckptscope.model.tensor import Tensor

# These name things, choose starting values or choose among equivalent kernels.
_WITHOUT_EFFECT = (
    "name", "seed", "implementation", "unroll", "initializer", "input_shape", "batch_shape", "input_length", "layers",
    "function", "module",
)  # fmt: skip


def _stored_layer(holder: VariableSet, number: int) -> tuple[str, Layer] | None:
    assert holder.graph
    for attribute in holder.graph.nodes[number].attributes:
        tensor = holder.configs.get(attribute.key) if attribute.name == OBJECT_CONFIG else None
        if tensor and (layer := embedded_layer(tensor)):
            return readable_key(attribute.key.rpartition(ATTRIBUTES)[0] + ATTRIBUTES).rstrip("/") or "the model", layer
    return None


def _listed_layers(holder: VariableSet) -> list[Layer]:
    models = (layer for layer in (holder.config.walk() if holder.config else ()) if isinstance(layer, Model))
    return [layer for model in models for layer in model.layers if layer.kind != INPUT_LAYER]


def _layer_pairs(plan: RestorePlan) -> Iterator[tuple[str, Layer, Layer]]:
    if plan.saved.configs and plan.model.configs:
        for giver, receiver in plan.bound.items():
            if (old := _stored_layer(plan.saved, giver)) and (new := _stored_layer(plan.model, receiver)):
                yield new[0], old[1], new[1]
    saved, model = _listed_layers(plan.saved), _listed_layers(plan.model)
    by_name = {layer.name: layer for layer in saved}
    is_renamed = len(saved) == len(model) and any(layer.name not in by_name for layer in model)
    if is_renamed and plan.mechanism != "layer_name":
        yield from ((new.name, old, new) for old, new in zip(saved, model, strict=True))
    elif len(by_name) == len(saved) or len(saved) != len(model):
        yield from ((layer.name, by_name[layer.name], layer) for layer in model if layer.name in by_name)
    else:
        yield from ((new.name, old, new) for old, new in zip(saved, model, strict=True))


def _changes(old: Layer, new: Layer, compare: SettingComparer) -> Iterator[str]:
    if class_of(old) != class_of(new):
        is_alike = isinstance(old, Model) and isinstance(new, Model)
        if not is_alike and CUDNN_LAYERS.keys().isdisjoint((old.kind, new.kind)):
            yield f"the class is {class_of(old)} in the checkpoint and {class_of(new)} in the model"
        return
    for path, a, b in compare(old, new):
        name = path.rpartition(".")[2]
        is_idle = any(part.endswith(_WITHOUT_EFFECT) for part in path.split(".")) or (name == "dtype" and not (a and b))
        if not is_idle and a is not ABSENT and b is not ABSENT:
            yield f"{name} is {json.dumps(a)[:60]} in the checkpoint and {json.dumps(b)[:60]} in the model"


def differing(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    if plan.saved.keras and plan.model.keras and plan.saved.keras.config == plan.model.keras.config:
        return
    places: dict[str, list[str]] = {}
    compare = SettingComparer(*filter(None, (plan.saved.config, plan.model.config)))
    for where, old, new in () if plan.refusal else _layer_pairs(plan):
        for change in _changes(old, new, compare) if old.stored != new.stored else ():
            places.setdefault(change, []).append(where)
    if places:
        yield Cause(
            codes.CONFIG_DIFFERS,
            f"A stored setting differs: {next(iter(places))}.",
            f"That is in {wording.listed(next(iter(places.values())))}."
            + "".join(f" In {wording.listed(at, 2)}, {change}." for change, at in list(places.items())[1:4])
            + (f" {len(places) - 4:,} more settings differ." if len(places) > 4 else "")
            + " A restore never checks settings, so the same weights can give other outputs.",
            tuple(dict.fromkeys(where for at in places.values() for where in at)),
            "Pass the saved value to the layer explicitly.",
            "Spell out the arguments whose defaults differ between releases.",
        )


def vocabularies(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    """They are assets of a `.keras` file, which only `load_model` reads."""
    if plan.mechanism != "layer_path" or plan.raises or not (plan.saved.keras and plan.model.keras):
        return
    saved, own = plan.saved.keras.assets, plan.model.keras.assets
    if lost := [
        name.removesuffix("/vocabulary.txt")
        for name, read in saved.items()
        if name.endswith("/vocabulary.txt") and "/_lookup_layer/" not in name
        if name not in own or own[name]() != read()
    ]:
        yield Cause(
            codes.VOCABULARY_NOT_LOADED,
            "load_weights does not load the vocabulary, and the model " + ("has another." if own else "keeps its own."),
            f"That concerns {wording.listed(lost)}. With other words, the restored weights stand for the wrong ones.",
            tuple(lost),
            PythonCode("import keras", f"model = keras.models.load_model({plan.saved.path!r})"),
            severity="error" if own else "warning",
        )
