"""The lists and configs by which Keras finds the datasets of its HDF5 files."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ckptscope.findings import codes
from ckptscope.keras.editing import rename_layers
from ckptscope.model import wording
from ckptscope.model.keras import KerasModel, SavedLayer
from ckptscope.writers.rewrite.draft import Draft, Refusal

_OPTIMIZER_GROUP = "optimizer_weights"


def _model(draft: Draft) -> KerasModel:
    assert draft.artifact.keras
    return draft.artifact.keras


def _home(model: KerasModel) -> str:
    """The group that lists the layers."""
    first = model.layers[0]
    return first.group.removesuffix(first.name).rstrip("/")


def _edit_list(draft: Draft, group: str, key: str, changes: Mapping[str, str | None]) -> None:
    """Renames items of a list of names, or with None removes them. Keras stores a long list in numbered parts."""
    current = {**_model(draft).attributes.get(group, {}), **draft.keras.attributes.get(group, {})}
    for part, names in current.items():
        if re.fullmatch(key + r"\d*", part) and isinstance(names, list):
            edited = [new for name in names if isinstance(name, str) and (new := changes.get(name, name)) is not None]
            if edited != names:
                draft.keras.attributes.setdefault(group, {})[part] = edited


def forget(draft: Draft, names: set[str], optimizer: bool) -> set[str]:
    """Unlists the tensors in `names` and, if asked, the optimizer. Returns the further tensors that go with it."""
    model = _model(draft)
    hit = [layer for layer in model.layers if not names.isdisjoint(layer.weights)]
    for layer in hit if model.layout == "named" else ():
        if names.issuperset(layer.weights):
            _edit_list(draft, _home(model), "layer_names", {layer.name: None})
            draft.keras.groups[layer.group] = None
        else:
            _edit_list(draft, layer.group, "weight_names", dict.fromkeys(_own(layer, name) for name in names))
    if hit:
        option = "by_name=True, skip_mismatch=True" if model.layout == "named" else "skip_mismatch=True"
        message = (
            f"{wording.listed(layer.name for layer in hit)} will lack weights, so Keras cannot load the file whole."
        )
        fix = f"Build the model, and call load_weights(path, {option})."
        draft.tell(codes.LAYERS_INCOMPLETE, "warning", message, (layer.name for layer in hit), fix)
    return _forget_optimizer(draft) if optimizer else set()


def _own(layer: SavedLayer, name: str) -> str:
    return name.removeprefix(layer.group + "/")


def _forget_optimizer(draft: Draft) -> set[str]:
    model, tensors = _model(draft), draft.tensors
    if model.layout == "named":
        groups = (
            [_OPTIMIZER_GROUP] if "model_weights" in model.attributes and _OPTIMIZER_GROUP in model.attributes else []
        )
    else:
        groups = [layer.group for layer in model.layers if any(tensors[n].role == "optimizer" for n in layer.weights)]
    averages = set()
    for group in groups:
        inside = {name: tensor for name, tensor in tensors.items() if name.startswith(group + "/")}
        averages |= {name for name, tensor in inside.items() if tensor.purpose == "average"}
        # Keras stores a shared layer once, under the first attribute that leads to it, which may be the optimizer.
        holds_more = any(tensor.role != "optimizer" and name not in averages for name, tensor in inside.items())
        draft.keras.groups[f"{group}/vars" if holds_more else group] = None
    if averages:
        message = (
            f"The optimizer's moving averages of {wording.counted(len(averages), 'weight')} go with it, since Keras "
            "reads them only as a part of it. The weights themselves stay."
        )
        fix = "To keep the averages as the weights, call optimizer.finalize_variable_values before saving."
        draft.tell(codes.AVERAGES_DROPPED, "warning", message, sorted(averages), fix)
    if draft.keras.training_config is not None:
        draft.keras.training_config = None
        draft.record("drop", "Remove the training config, as include_optimizer=False does.")
    return averages


def follow_renames(draft: Draft, renames: Mapping[str, str]) -> None:
    model = _model(draft)
    if draft.artifact.kind != "keras_h5":
        message = "Keras derives the paths in this format from its config or its shard list, so they cannot change."
        raise Refusal(codes.CANNOT_RENAME, message, renames, "Rename the weights in a single .weights.h5 or .h5 file.")
    final = {renames.get(name, name) for name in draft.tensors}
    groups = {name[: slash.start()] for name in final for slash in re.finditer("/", name)}
    if bad := sorted(n for n in final if n in groups or {"", "."} & set(n.split("/"))):
        raise Refusal(codes.CANNOT_RENAME, f"HDF5 cannot hold a dataset at {wording.listed(bad)}.", bad)
    moved = {}
    for layer in model.layers:
        held = [name for name in layer.weights if name in draft.tensors]
        if not renames.keys().isdisjoint(held):
            moved[layer] = _follow_layer(draft, layer, {name: renames.get(name, name) for name in held})
    if model.optimizer_weights:
        own = {
            old.partition("/")[2]: new.partition("/")[2]
            for old, new in renames.items()
            if old in model.optimizer_weights
        }
        _edit_list(draft, _OPTIMIZER_GROUP, "weight_names", own)
    strays = [n for n in model.optimizer_weights if not renames.get(n, n).startswith(_OPTIMIZER_GROUP + "/")]
    if strays:
        raise Refusal(
            codes.CANNOT_RENAME, f"Keras looks for {wording.listed(strays)} in {_OPTIMIZER_GROUP} only.", strays
        )
    places = [moved.get(layer, layer.group) for layer in model.layers]
    if len(set(places)) < len(places):
        shared = sorted({place for place in moved.values() if places.count(place) > 1})
        raise Refusal(codes.NAME_COLLISION, f"Two layers would share the group {wording.listed(shared)}.", shared)
    if model.layout == "named" and moved:
        home = _home(model)
        names = {layer.name: group.removeprefix(home + "/" if home else "") for layer, group in moved.items()}
        _edit_list(draft, home, "layer_names", names)
        rename_layers(draft.keras.config or {}, draft.keras.training_config or {}, names)


def _follow_layer(draft: Draft, layer: SavedLayer, renames: dict[str, str]) -> str:
    """Returns the layer's new group."""
    model = _model(draft)
    if model.layout == "named":
        home = _home(model) + "/" if _home(model) else ""
        expression = re.escape(home) + "/".join(["[^/]+"] * len(layer.name.split("/"))) + "(?=/)"
    else:
        expression = r".*?(?=/?vars/\d+$)"
    groups = {match[0] if (match := re.match(expression, new)) else None for new in renames.values()}
    if len(groups) != 1 or (group := groups.pop()) is None:
        message = f"The weights of the layer {layer.name} would not lie in one layer's group, where Keras looks."
        raise Refusal(codes.CANNOT_RENAME, message, renames)
    if model.layout == "named":
        own = {_own(layer, old): new.removeprefix(group + "/") for old, new in renames.items()}
        _edit_list(draft, layer.group, "weight_names", own)
    if group != layer.group and layer.group:
        draft.keras.groups[layer.group] = group
    return group
