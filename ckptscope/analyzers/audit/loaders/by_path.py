"""`load_weights` from a `.weights.h5` or `.keras` file: each layer reads the group at its own path."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import EARLY_GROUP, VariableSet
from ckptscope.keras.groups import groups_of, holder_of
from ckptscope.model.names import without_suffixes
from ckptscope.model.tensor import Tensor

Groups = dict[str, list[Tensor]]


def restore_by_path(saved: VariableSet, model: VariableSet, skips: bool) -> RestorePlan:
    plan = RestorePlan(saved, model, "layer_path")
    given, wanted = groups_in(saved), groups_in(model)
    is_keras_3 = model.keras_generation == 3
    for group, targets in wanted.items():
        sources = given.get(group)
        if sources is None and is_keras_3:
            sources = given.get(group.replace("layers", EARLY_GROUP))
        if not _fits(targets, sources or ()) and is_keras_3 and (second := _second_path(plan, group, given, wanted)):
            sources = given.pop(second)
        _load_group(plan, group, targets, sources or (), skips)
    return plan


def groups_in(holder: VariableSet) -> Groups:
    assert holder.keras
    if holder.layout == "positional":
        return {
            layer.group: [holder.variables[key] for key in layer.weights if key in holder.variables]
            for layer in holder.keras.layers
        }
    assert holder.description
    groups: Groups = defaultdict(list)
    for group, layer in groups_of(holder.description):
        groups[group.rstrip("/")] = []
        for name, weight in layer.weights.items():
            groups[(group + holder_of(layer, name, layer.generation)).rstrip("/")].append(weight.sources[0])
    return groups


def _fits(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> bool:
    return [tensor.shape for tensor in targets] == [tensor.shape for tensor in sources]


def _second_path(plan: RestorePlan, group: str, given: Groups, wanted: Groups) -> str | None:
    """Keras 3 tries a layer that failed again where it next meets it. An attribute comes again among `layers`."""
    home, _, attribute = group.rpartition("/")
    if home.rpartition("/")[2] == "layers" or not wanted[group] or plan.model.description or attribute > "layers":
        return None
    listed = f"{home}/layers".lstrip("/")
    spare = [x for x in given if x.rpartition("/")[0] == listed and x not in wanted and _fits(wanted[group], given[x])]
    # The path has the layer's class, which shows only in an automatic name.
    kind = without_suffixes(plan.model.own_names[wanted[group][0].name].partition("/")[0])
    if found := next((x for x in spare if without_suffixes(x) == f"{listed}/{kind}"), None):
        plan.assumed.append(f"the attribute {attribute} holds the layer that Keras lists as {found}")
    return found


def _load_group(plan: RestorePlan, group: str, targets: list[Tensor], sources: Sequence[Tensor], skips: bool) -> None:
    """A layer stops at its first misfit."""
    if len(sources) == len(targets):
        has_failed = False
        for target, source in zip(targets, sources, strict=True):
            if not plan.assign(target, source, casts=True, skips=skips):
                has_failed = True
            elif has_failed:
                plan.reject([target], "layer_failed", source.name, skips=skips)
    elif any(tensor.role == "optimizer" for tensor in (*targets, *sources)):
        plan.reject(targets, "count" if sources else "absent", skips=True)  # an optimizer only warns
    else:
        plan.reject(targets, "count" if sources else "absent", skips=skips)
        if not skips and not plan.raises:
            plan.raises = f"{group or 'the model'} has no variables, and the file has {len(sources)} for it"
