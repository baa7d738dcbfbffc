"""Loaders that go by position put weights into the wrong layer once one is inserted, removed or moved."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ckptscope.analyzers.audit.causes.cause import Cause, keys
from ckptscope.analyzers.audit.layers import WeightedLayer, layers_of, owners_of
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet, is_essential
from ckptscope.findings import codes
from ckptscope.formats.dtypes import Shape
from ckptscope.keras.ordering import places
from ckptscope.model import wording
from ckptscope.model.names import natural, without_suffixes
from ckptscope.model.object_graph import readable_key
from ckptscope.model.tensor import Tensor

_POSITION = re.compile(r".*(?:^|/)(?:layer_with_weights-|layer-)?\d+(?=/)")
_FIX = "Load the checkpoint into the model as it was saved, and copy the weights over layer by layer."
_ADVICE = "Name the layers, and hold them in attributes or load by name, so that no weight depends on a position."


def _stack(holder: VariableSet) -> list[WeightedLayer]:
    """The layers that are found by their position, in order."""
    if holder.layout == "named" or (holder.layout == "positional" and holder.description):
        return layers_of(holder)
    held = defaultdict(list)
    for key, tensor in holder.variables.items():
        if holder.layout == "positional":
            place = key.rpartition("vars/")[0] if "layers/" in key else None
        else:
            place = match[0] if holder.graph and (match := _POSITION.match(readable_key(key))) else None
        if place and is_essential(tensor):
            held[place].append(tensor)
    return [
        WeightedLayer(_scope(holder.own_names[held[place][0].name]), held[place]) for place in sorted(held, key=natural)
    ]


def _scope(name: str) -> str:
    return name.rpartition("/")[0] or name


def _names(holder: VariableSet, plan: RestorePlan) -> dict[str, str]:
    """What tells a variable from its neighbours: under Keras's own loaders its layer's name, else its own."""
    names = holder.own_names if plan.mechanism == "object_graph" else owners_of(holder)
    return {key: name for key, name in names.items() if key in holder.variables and is_essential(holder.variables[key])}


def _comparable_names(*both: dict[str, str]) -> list[dict[str, str]]:
    """Without what Keras adds to a name for the models that were built before."""
    sides = [{key: name.split("/") for key, name in names.items()} for names in both]
    numbers: list[dict[str, set[int]]] = [defaultdict(set), defaultdict(set)]

    def split(part: str) -> tuple[str, int]:
        stem = without_suffixes(part)
        return stem, int(part[len(stem) + 1 :][:18] or 0)

    for found, names in zip(numbers, sides, strict=True):
        for stem, number in {split(part) for parts in names.values() for part in parts}:
            found[stem].add(number)
    # Where one side's numbers are among the other's, they count from the same start.
    offset = {stem for stem, a in numbers[0].items() if not (a <= numbers[1][stem] or a >= numbers[1][stem])}
    starts = [{stem: min(found[stem]) for stem in offset} for found in numbers]
    return [
        {
            key: "/".join(f"{stem}_{n - start.get(stem, 0)}" for stem, n in map(split, parts))
            for key, parts in names.items()
        }
        for names, start in zip(sides, starts, strict=True)
    ]


def _shapes_by_name(holder: VariableSet, names: dict[str, str], is_per_layer: bool) -> dict[str, Counter[Shape]]:
    shapes: dict[str, Counter[Shape]] = defaultdict(Counter)
    for key, name in names.items():
        shapes[name][holder.variables[key].shape] += 1
    return {name: own for name, own in shapes.items() if is_per_layer or own.total() == 1}


def _strays(plan: RestorePlan) -> dict[str, tuple[str, str]]:
    """The variables that get another's value, each with the layers that it comes from and goes into.

    The sign is a name: the value's namesake is elsewhere in the model, or the variable's elsewhere in the checkpoint.
    """
    olds, news = _names(plan.saved, plan), _names(plan.model, plan)
    is_per_layer = plan.mechanism != "object_graph"
    suspects = {
        key: source
        for key, (_, source, _) in plan.outcomes.items()
        if source in olds and key in news and olds[source] != news[key]
        if is_per_layer or _POSITION.match(readable_key(key) + "/")
    }
    if not suspects:
        return {}
    saved, model = _comparable_names(olds, news)
    in_saved, in_model = (
        _shapes_by_name(plan.saved, saved, is_per_layer),
        _shapes_by_name(plan.model, model, is_per_layer),
    )
    # A name that only a number sets apart may be shared by chance, so there the shapes must agree too.
    stems = Counter(map(without_suffixes, in_saved.keys() | in_model.keys()))
    shared = {
        name
        for name in in_saved.keys() & in_model.keys()
        if stems[without_suffixes(name)] == 1 or in_saved[name] == in_model[name]
    }
    scope = str if is_per_layer else _scope
    return {
        key: (scope(olds[source]), scope(news[key]))
        for key, source in suspects.items()
        if saved[source] != model[key] and (saved[source] in shared or model[key] in shared)
    }


def _extra(short: Sequence[WeightedLayer], long: Sequence[WeightedLayer]) -> list[WeightedLayer] | None:
    """The layers without which `long` has the shapes of `short`. None if there are no such."""
    known = {layer.name for layer in short}
    by_name = [layer for layer in long if layer.name in known]
    if [layer.shapes for layer in by_name] == [layer.shapes for layer in short]:
        return [layer for layer in long if layer.name not in known]
    extra, matched = [], 0
    for layer in long:
        if matched < len(short) and layer.shapes == short[matched].shapes:
            matched += 1
        else:
            extra.append(layer)
    return extra if matched == len(short) else None


def _difference(plan: RestorePlan) -> tuple[list[WeightedLayer], list[WeightedLayer], list[WeightedLayer]]:
    """The longer stack, its extra layers if the model has them, and its extra layers if the checkpoint has them."""
    saved = _stack(plan.saved) if plan.mechanism != "layer_order" else layers_of(plan.saved)
    model = _stack(plan.model) if plan.mechanism != "layer_order" else layers_of(plan.model, saved)
    if not (saved and model):
        return [], [], []
    if len(model) > len(saved):
        return model, _extra(saved, model) or [], []
    return saved, [], _extra(model, saved) or []


def _event(added: list[WeightedLayer], removed: list[WeightedLayer]) -> str:
    names = wording.listed(layer.name for layer in added or removed)
    count = wording.counted(len(added or removed), "layer")
    return (
        f"The model has {count} that the checkpoint lacks ({names})"
        if added
        else f"The model lacks {count} of the checkpoint ({names})"
    )


def _frozen_otherwise(plan: RestorePlan) -> Iterator[tuple[WeightedLayer, WeightedLayer]]:
    """The nested models that have the saved variables, in the order of other `trainable` flags."""
    if plan.saved.layout != "named" or plan.refusal:
        return
    givers = layers_of(plan.saved)
    receivers = layers_of(plan.model, givers)
    if not any(layer.is_model for layer in receivers):
        return
    by_name = {layer.name: layer for layer in givers}
    olds, news, strays = _flags(plan.saved), _flags(plan.model), _strays(plan)
    for giver, receiver in zip(givers, receivers, strict=False):
        giver = by_name.get(receiver.name, giver) if plan.mechanism == "layer_name" else giver
        if receiver.is_model and Counter(giver.shapes) == Counter(receiver.shapes):
            roles = [[weight.role for weight in layer.weights] for layer in (giver, receiver)]
            flags = [[own.get(weight.name) for weight in x.weights] for own, x in ((olds, giver), (news, receiver))]
            is_disordered = giver.shapes != receiver.shapes or not strays.keys().isdisjoint(keys(receiver.weights))
            has_other_flags = (
                flags[0] != flags[1] if olds and news else roles[0] != roles[1] and _is_interleaved(*roles)
            )
            if has_other_flags and (is_disordered or roles[0] != roles[1]):
                yield giver, receiver


def _is_interleaved(*roles: Sequence[str]) -> bool:
    """Statistics come after all weights, unless some of these are frozen."""
    return any(list(own) != sorted(own, key=lambda role: role != "weight") for own in roles)


def _flags(holder: VariableSet) -> dict[str, bool]:
    found = places(holder.description) if holder.description else ()
    weights = ((place.layer.weights.get(place.variable.name), place.is_trained) for place in found)
    return {weight.sources[0].name: is_trained for weight, is_trained in weights if weight and weight.sources}


def frozen_otherwise(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    for giver, receiver in _frozen_otherwise(plan):
        flags = _flags(plan.saved)
        trained = [flags[weight.name] for weight in giver.weights if weight.role == "weight" and weight.name in flags]
        is_frozen = not all(trained) if trained else _is_interleaved([weight.role for weight in giver.weights])
        how = "partly frozen" if is_frozen and any(trained) else "frozen" if is_frozen else "trainable"
        setting = (
            "the same trainable flags inside it" if how == "partly frozen" else f"its trainable to {not is_frozen}"
        )
        yield Cause(
            codes.TRAINABLE_DIFFERS,
            f"{giver.name} was saved {how}, and "
            + (
                "the model has it otherwise." if plan.model.layout == "named" or plan.model.config else "loads only so."
            ),
            "An .h5 file lists a nested model's trainable weights before its others, so the flags decide their order.",
            keys(receiver.weights),
            f"Take {giver.name} and set {setting}, load the weights, and only then change that.",
            "Save weights as .weights.h5 or .keras, whose order does not depend on what is frozen.",
            "error",
        )


def moved_layers(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    if plan.mechanism == "name" or plan.refusal not in (None, "layer_count"):
        return
    thawed = {weight.name for _, layer in _frozen_otherwise(plan) for weight in layer.weights}
    strays = {key: move for key, move in _strays(plan).items() if key not in thawed}
    if not (strays or (missed and plan.mechanism != "layer_name")):
        return
    stack, added, removed = _difference(plan)
    if plan.refusal:
        headline = f"{_event(added, removed)}." if added or removed else "The model and the file have different layers."
        fix = "Load with by_name=True, or load into the model as it was saved. --by-name shows what that would restore."
        yield Cause(
            codes.LAYER_COUNT_DIFFERS,
            headline,
            "Loading by order needs the same number on both sides.",
            keys(missed),
            fix,
        )
        return
    # After a layer that is extra in the middle, every later one is out of step, whatever the names say.
    extra = (added or removed) if plan.mechanism != "layer_name" else []
    is_in_middle = bool(extra) and extra != stack[len(stack) - len(extra) :]
    misfits = [tensor for tensor in missed if plan.outcomes[tensor.name].problem in ("shape", "count", "layer_failed")]
    if not strays and not (is_in_middle and misfits):
        return
    if strays:
        moves = dict.fromkeys(f"{old} go into {new}" for old, new in strays.values())
        detail = f"The saved weights of {'; those of '.join(list(moves)[:3])}{'; and so on' * (len(moves) > 3)}."
    else:
        detail = "Without that, all shapes agree."
    involved = dict.fromkeys([*strays, *keys(misfits), *keys(weight for layer in added for weight in layer.weights)])
    if plan.mechanism != "layer_order":
        # The layers that were pushed off the end.
        involved |= dict.fromkeys(
            keys(w for layer in stack if added for w in layer.weights if plan.outcomes[w.name].problem)
        )
    headline = (
        f"{_event(added, removed)}, which shifts" if extra else "Layers have changed their positions, which moves"
    )
    yield Cause(
        codes.SHIFTED_WEIGHTS,
        f"{headline} weights into the wrong layers.",
        f"{detail} This loader goes by position, and ignores names.",
        tuple(involved),
        _FIX,
        _ADVICE,
        "error" if any(map(is_essential, missed)) else "warning",
    )


def added_layers(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    if plan.mechanism == "name" or plan.refusal or not missed:
        return
    stack, added, _ = _difference(plan)
    missing = set(keys(missed))
    if added and missing.issuperset(subjects := keys(weight for layer in added for weight in layer.weights)):
        alike = sum(layer.shapes == added[0].shapes for layer in stack) > len(added) and plan.mechanism != "layer_name"
        detail = (
            "If it was inserted before a layer of the same shape, it gets that one's weights; the files cannot tell."
        )
        fix = "Train the new layers, and accept them with --ignore PATTERN."
        yield Cause(codes.LAYER_ADDED, f"{_event(added, [])}.", detail if alike else "", subjects, fix)
