"""Which loader a saved file and a model meet in."""

from __future__ import annotations

from ckptscope.analyzers.audit.layers import is_order_stored, layers_of
from ckptscope.analyzers.audit.loaders.by_layer import restore_by_layer_name, restore_by_order, restore_by_path
from ckptscope.analyzers.audit.loaders.by_name import restore_by_name
from ckptscope.analyzers.audit.loaders.by_object import restore_by_object
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.errors import UnsupportedError, UsageError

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
    layouts = saved.layout, model.layout
    if saved.layout in ("names", "objects") and model.layout in ("named", "positional") and model.keras_generation == 3:
        plan = RestorePlan(saved, model, "layer_path")
        plan.refuse("format", "load_weights of Keras 3 does not read TensorFlow checkpoints")
        return plan
    if layouts == ("objects", "objects"):
        return restore_by_object(saved, model)
    if layouts == ("positional", "positional"):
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
        plan.unchecked.append(
            f"The two formats differ, so their layers were paired in order. For exact verdicts, {save_alike}."
        )
    elif not by_name and not is_order_stored(model):
        plan.unchecked.append(
            f"The order of the model's layers, which {model.path} does not store. The one that fits was assumed; "
            f"to be sure, {save_alike}."
        )
    if saved.keras and (saved.keras.version or "1").startswith("1") and saved.layout == "named":
        plan.unchecked.append("The conversions that Keras 2 applies to the weights of Keras 1.")
    return plan
