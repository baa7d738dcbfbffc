"""Which loader a saved file and a model meet in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ckptscope.analyzers.audit.layers import WeightedLayer, is_order_stored, layers_of
from ckptscope.analyzers.audit.loaders.by_layer import restore_by_layer_name, restore_by_order
from ckptscope.analyzers.audit.loaders.by_name import restore_by_name
from ckptscope.analyzers.audit.loaders.by_object import is_keras_model, restore_by_object, restore_into_layers
from ckptscope.analyzers.audit.loaders.by_path import groups_in, restore_by_path
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet, is_essential
from ckptscope.errors import UnsupportedError, UsageError
from ckptscope.model.names import without_suffixes

_SAVE_LIKE = {
    "names": "Saver.save",
    "objects": "tf.train.Checkpoint(...).write",
    "named": "model.save('fresh.h5')",
    "positional": "model.save_weights('fresh.weights.h5')",
}


def plan_restore(
    saved: VariableSet, model: VariableSet, by_name: bool = False, skip_mismatch: bool = False
) -> RestorePlan:
    if by_name and saved.layout != "named":
        raise UsageError(saved.path, "Keras loads by name only from the legacy .h5 format, and this is not in it")
    if skip_mismatch and saved.layout in ("names", "objects"):
        raise UsageError(
            saved.path, "Keras skips mismatches only in its own files, and this is a TensorFlow checkpoint"
        )
    if model.is_flat_export and not saved.is_flat_export:
        cause = (
            "is an export of Keras 3, which keeps nothing of the layers; save the model with "
            f"{_SAVE_LIKE[saved.layout]}"
        )
        raise UnsupportedError(model.path, cause)
    plan = _plan(saved, model, by_name, skip_mismatch)
    plan.loader = _loader(plan)
    if plan.refusal:
        plan.assumed.clear()
    elif plan.mechanism.startswith("layer_"):
        _note_gaps(plan)
    return plan


def _loader(plan: RestorePlan) -> str:
    model = plan.model
    if plan.mechanism.startswith("layer_") or (model.graph and model.graph.nodes and is_keras_model(model.graph)):
        return "load_weights" + (f" of Keras {model.keras_generation}" if model.keras_generation else "")
    return "Saver.restore" if model.layout == "names" else "Checkpoint.restore"


def _note_gaps(plan: RestorePlan) -> None:
    sides = plan.saved, plan.model
    if bare := [side.path for side in sides if not (side.keras and side.keras.config)]:
        plan.unchecked.append(f"Activations and other settings of the layers, which {bare[0]} does not store.")
    nameless = [side.path for side in sides if not side.stores_layer_names]
    if nameless and not plan.missed and (plan.model.layout == "positional" or plan.model.description):
        by_class: dict[object, list[str]] = defaultdict(list)
        for group, held in groups_in(plan.model).items():
            if held and is_essential(held[0]):
                name = plan.model.own_names[held[0].name].rpartition("/")[0]
                by_class[without_suffixes(group), tuple(tensor.shape for tensor in held)].append(name)
        if alike := next((names for names in by_class.values() if len(names) > 1), None):
            plan.assumed.append(
                f"{alike[0]} and {alike[1]}, which have the same shapes, are in the order in which they were saved; "
                f"{nameless[0]} stores no names of layers"
            )


def _plan(saved: VariableSet, model: VariableSet, by_name: bool, skip_mismatch: bool) -> RestorePlan:
    layouts = saved.layout, model.layout
    if saved.layout in ("names", "objects") and model.layout in ("named", "positional") and model.keras_generation == 3:
        plan = RestorePlan(saved, model, "layer_path")
        plan.refuse("format", "load_weights of Keras 3 does not read TensorFlow checkpoints")
        return plan
    if layouts == ("objects", "objects"):
        return restore_by_object(saved, model)
    if (
        saved.graph
        and saved.graph.nodes
        and "layer_with_weights-0" in saved.graph.nodes[0].children
        and model.description
    ):
        return restore_into_layers(saved, model)
    if saved.layout == "positional" and (
        model.layout == "positional" or (model.description and not saved.has_early_groups)
    ):
        return restore_by_path(saved, model, skip_mismatch)
    if saved.layout == "names" or layouts == ("objects", "names"):
        return restore_by_name(saved, model)
    return _by_layers(saved, model, by_name, skip_mismatch)


def _by_layers(saved: VariableSet, model: VariableSet, by_name: bool, skips: bool) -> RestorePlan:
    plan = RestorePlan(saved, model, "layer_name" if by_name else "layer_order")
    receivers = layers_of(model, layers_of(saved))
    givers = layers_of(saved, receivers)
    save_alike = f"save the model with {_SAVE_LIKE[saved.layout]}"
    if any(
        holder.weights and not layers and holder.layout != "named"
        for holder, layers in ((model, receivers), (saved, givers))
    ):
        raise UnsupportedError(model.path, f"does not show how the model would load {saved.path}; {save_alike}")
    if skips and not by_name and saved.layout == "named" and model.keras_generation == 2:
        raise UsageError(saved.path, "Keras 2 skips mismatches only when it loads by name; add --by-name")
    if saved.layout == "named":
        plan.reject(
            [tensor for tensor in model.variables.values() if tensor.role == "optimizer"], "not_loaded", skips=True
        )
    (restore_by_layer_name if by_name else restore_by_order)(plan, givers, receivers, skips)
    if saved.layout != "named":
        plan.assumed.append(f"the layers pair up in order, since the two formats differ; to be sure, {save_alike}")
    elif model.layout != "named" and not model.description:
        plan.assumed += [f"{what}; to be sure, {save_alike}" for what in _unstored(model, receivers, by_name)]
    if saved.keras and (saved.keras.version or "1").startswith("1") and saved.layout == "named":
        plan.unchecked.append("The conversions that Keras 2 applies to the weights of Keras 1.")
    return plan


def _unstored(model: VariableSet, receivers: list[WeightedLayer], by_name: bool) -> Iterator[str]:
    """What decides how an `.h5` file loads, and only another `.h5` file or a config stores."""
    if nested := [layer.name for layer in receivers if layer.is_model]:
        place = f"the nested model that begins with {nested[0]}" if model.layout == "objects" else nested[0]
        yield f"nothing inside {place} is frozen, which {model.path} does not store"
    if by_name and (model.layout == "objects" or not model.stores_layer_names):
        yield f"the layers have the names that {model.path} suggests"
    if not by_name and not is_order_stored(model):
        yield f"the layers are in the order that fits, which {model.path} does not store"
