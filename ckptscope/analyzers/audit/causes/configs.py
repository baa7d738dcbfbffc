"""Layers whose weights restore but whose stored settings differ, so that they compute something else."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.errors import CkptscopeError
from ckptscope.findings import codes
from ckptscope.formats.json_file import parse_object
from ckptscope.formats.limits import MAX_SIDE_FILE_BYTES
from ckptscope.model import wording
from ckptscope.model.keras import Config, iter_layers, settings
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_CONFIG, readable_key
from ckptscope.model.tensor import Tensor

# These name things, choose starting values or choose among equivalent kernels.
_WITHOUT_EFFECT = (
    "name",
    "seed",
    "implementation",
    "unroll",
    "initializer",
    "input_shape",
    "batch_shape",
    "input_length",
    "layers",
    "function",
    "module",
)
_MODEL_CLASSES = {"Model", "Functional", "Sequential"}


def _stored_config(holder: VariableSet, number: int) -> tuple[str, Config] | None:
    assert holder.graph
    for attribute in holder.graph.nodes[number].attributes:
        tensor = holder.configs.get(attribute.key) if attribute.name == OBJECT_CONFIG else None
        if tensor and tensor.nbytes <= MAX_SIDE_FILE_BYTES:
            try:
                config = parse_object(b"".join(tensor.strings()), holder.path, "a config")
            except CkptscopeError:
                return None
            return readable_key(attribute.key.rpartition(ATTRIBUTES)[0] + ATTRIBUTES).rstrip("/") or "the model", config
    return None


def _layer_pairs(plan: RestorePlan) -> Iterator[tuple[str, Config, Config]]:
    if plan.saved.configs and plan.model.configs:
        for giver, receiver in plan.bound.items():
            if (old := _stored_config(plan.saved, giver)) and (new := _stored_config(plan.model, receiver)):
                yield new[0], old[1], new[1]
    saved, model = (
        [
            layer
            for layer in iter_layers((holder.keras and holder.keras.config) or {})
            if layer.get("class_name") != "InputLayer"
        ]
        for holder in (plan.saved, plan.model)
    )
    if len(saved) == len(model) and plan.mechanism != "layer_name":
        yield from ((_name(new), old, new) for old, new in zip(saved, model, strict=True))
    else:
        by_name = {_name(layer): layer for layer in saved}
        yield from ((_name(layer), by_name[_name(layer)], layer) for layer in model if _name(layer) in by_name)


def _name(layer: Config) -> str:
    return str(settings(layer).get("name"))


def _plain(name: str, value: Any) -> Any:
    """One spelling for what releases of Keras write in several."""
    if name == "dtype" and isinstance(value, dict):
        return settings(value).get("name")
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value.get("items", settings(value).get("value"))
    if name == "axis":
        return None  # Keras 2 stores it resolved against the input's rank, and Keras 3 as it was given
    return value[0] if isinstance(value, list) and len(value) == 1 else "silu" if value == "swish" else value


def _changes(old: Config, new: Config) -> Iterator[str]:
    classes = str(old.get("class_name")), str(new.get("class_name"))
    if classes[0] != classes[1]:
        if not any(name.startswith("CuDNN") for name in classes) and not _MODEL_CLASSES.issuperset(classes):
            yield "the class is {} in the checkpoint and {} in the model".format(*classes)
        return
    wanted = settings(new)
    for name, stored in settings(old).items():
        if name in wanted and not name.endswith(_WITHOUT_EFFECT):
            a, b = _plain(name, stored), _plain(name, wanted[name])
            if isinstance(a, dict) and isinstance(b, dict) and "class_name" in a:
                yield from _changes(a, b)
            elif a != b and not (name == "dtype" and None in (a, b)):
                yield f"{name} is {json.dumps(a)[:60]} in the checkpoint and {json.dumps(b)[:60]} in the model"


def differing(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    places: dict[str, list[str]] = {}
    for where, old, new in () if plan.refusal else _layer_pairs(plan):
        for change in _changes(old, new):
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
