"""Restoring by name, as `tf.compat.v1.train.Saver` does. Partitions need no care: both sides list whole variables."""

from __future__ import annotations

from ckptscope.analyzers.audit.loaders.by_object import is_keras_model
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet


def restore_by_name(saved: VariableSet, model: VariableSet) -> RestorePlan:
    plan = RestorePlan(saved, model, "name")
    is_saver = model.layout == "names"
    sources = saved.variables
    if saved.graph and not model.variables.keys() <= sources.keys():
        # A Saver that misses a key in an object-based checkpoint tries the names that the variables had.
        sources = {name: saved.variables[key] for key, name in saved.own_names.items()}
    absent = []
    for key, target in model.variables.items():
        if source := sources.get(key if is_saver else model.own_names[key]):
            plan.assign(target, source)
        else:
            absent.append(key)
    # `Checkpoint.restore` reads a name-based file too, and passes over what it lacks.
    if absent and is_saver:
        plan.raises = f"Key {min(absent)} not found in checkpoint"
    elif model.graph and model.graph.nodes and is_keras_model(model.graph):
        # `load_weights` asserts that a name-based file has every variable.
        plan.reject([model.variables[key] for key in absent], "absent")
    return plan
