"""Restoring from HDF5, as Keras' `load_weights` does. It casts dtypes, and pairs a layer's variables by position."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.audit.layers import TOP_LEVEL, WeightedLayer
from ckptscope.analyzers.audit.plan import RestoreOutcome, RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import counted


def restore_by_order(
    plan: RestorePlan, givers: list[WeightedLayer], receivers: list[WeightedLayer], skips: bool
) -> None:
    given, wanted = ([layer for layer in layers if layer.name != TOP_LEVEL] for layers in (givers, receivers))
    if len(given) != len(wanted) and plan.saved.layout == "named":
        plan.refuse(
            "layer_count", f"the model has {counted(len(wanted), 'layer')} with weights, and the file {len(given):,}"
        )
        return
    for giver, receiver in zip(given, wanted, strict=False):
        # Loading by order never skips a layer that has another number of weights.
        _load_layer(plan, giver, receiver, skips, skips_count=False)
    restore_by_layer_name(plan, [layer for layer in givers if layer.name == TOP_LEVEL], receivers, skips)


def restore_by_layer_name(
    plan: RestorePlan, givers: list[WeightedLayer], receivers: list[WeightedLayer], skips: bool
) -> None:
    stored = plan.saved.keras.layers if plan.saved.keras and plan.mechanism == "layer_name" else ()
    by_name = {layer.name: WeightedLayer(layer.name, []) for layer in stored} | {layer.name: layer for layer in givers}
    for receiver in receivers:
        if receiver.name in by_name:
            _load_layer(plan, by_name[receiver.name], receiver, skips, skips_count=skips)


def _load_layer(
    plan: RestorePlan, giver: WeightedLayer, receiver: WeightedLayer, skips: bool, skips_count: bool
) -> None:
    if len(giver.weights) != len(receiver.weights):
        plan.reject(receiver.weights, "count", skips=skips_count)
        return
    for at, (target, source) in enumerate(zip(receiver.weights, giver.weights, strict=True)):
        if at >= 2 and plan.model.keras_generation == 2 and _is_converted(receiver.weights[at - 1], target, source):
            plan.outcomes[target.name] = RestoreOutcome("restored", source.name)
            plan.converted |= {weight.name for weight in receiver.weights[at - 2 : at + 1]}
        else:
            plan.assign(target, source, casts=True, skips=skips)


def _is_converted(recurrent_kernel: Tensor, bias: Tensor, saved_bias: Tensor) -> bool:
    """Keras 2 converts between the CuDNN layers and the plain ones, a GRU only where it has `reset_after`."""
    if len(recurrent_kernel.shape) != 2:
        return False
    units, width = (size or 0 for size in recurrent_kernel.shape)
    plain = (width,) if width == 4 * units else (2, width) if width == 3 * units else None
    return {bias.shape, saved_bias.shape} == {plain, (2 * width,)}


def _groups(holder: VariableSet) -> dict[str, Sequence[Tensor]]:
    assert holder.keras
    return {
        layer.group: [holder.variables[key] for key in layer.weights if key in holder.variables]
        for layer in holder.keras.layers
    }


def restore_by_path(saved: VariableSet, model: VariableSet, skips: bool) -> RestorePlan:
    """`.weights.h5` and `.keras`: each layer reads the group at its own path, and stops at its first misfit."""
    plan = RestorePlan(saved, model, "layer_path")
    given = _groups(saved)
    for group, targets in _groups(model).items():
        sources = given.get(group, ())
        if len(sources) == len(targets):
            for at, (target, source) in enumerate(zip(targets, sources, strict=True)):
                if not plan.assign(target, source, casts=True, skips=skips):
                    for later, its_source in zip(targets[at + 1 :], sources[at + 1 :], strict=True):
                        if plan.assign(later, its_source, casts=True, skips=skips):
                            plan.reject([later], "layer_failed", its_source.name, skips=skips)
                    break
        elif any(tensor.role == "optimizer" for tensor in (*targets, *sources)):
            # An optimizer only warns.
            plan.reject(targets, "count" if sources else "absent", skips=True)
        else:
            plan.reject(targets, "count" if sources else "absent", skips=skips)
            if not targets and not skips:
                plan.raises = (
                    plan.raises or f"{group or 'the model'} has no variables, and the file has {len(sources)} for it"
                )
    return plan
