"""Loaders that go by position put weights into the wrong layer once one is inserted, removed or moved."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ckptscope.analyzers.audit.causes.cause import Cause, keys
from ckptscope.analyzers.audit.layers import WeightedLayer, layers_of
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet, is_essential, natural, unnumbered
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.object_graph import readable_key
from ckptscope.model.tensor import Tensor

_POSITION = re.compile(r".*(?:^|/)(?:layer_with_weights-|layer-)?\d+(?=/)")
_FIX = "Load the checkpoint into the model as it was saved, and copy the weights over layer by layer."
_ADVICE = "Name the layers, and hold them in attributes or load by name, so that no weight depends on a position."


def _stack(holder: VariableSet) -> list[WeightedLayer]:
    """The layers that are found by their position, in order."""
    if holder.layout == "named":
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


def _comparable_names(plan: RestorePlan) -> list[dict[str, str]]:
    """For each side, its weights' own names, without what Keras adds for the models that were built before."""
    # In an .h5 file, the generations of Keras agree only on the layer and on the weight's last name.
    is_mixed = plan.mechanism == "layer_order" and plan.saved.keras_generation != plan.model.keras_generation

    def paths_of(holder: VariableSet) -> dict[str, list[str]]:
        paths = {
            key: holder.own_names[key].split("/") for key, tensor in holder.variables.items() if is_essential(tensor)
        }
        if is_mixed:
            for layer in layers_of(holder):
                paths.update({w.name: [layer.name, paths[w.name][-1]] for w in layer.weights if w.name in paths})
        return paths

    sides = [paths_of(plan.saved), paths_of(plan.model)]
    numbers: list[dict[str, set[int]]] = [defaultdict(set), defaultdict(set)]

    def split(part: str) -> tuple[str, int]:
        stem = unnumbered(part)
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


def _unique(names: dict[str, str]) -> dict[str, str]:
    """The keys by name, without the names that repeat."""
    uses = Counter(names.values())
    return {name: key for key, name in names.items() if uses[name] == 1}


def _strays(plan: RestorePlan) -> dict[str, str]:
    """The variables that get another's value, each with that saved key.

    The sign is a name: the value's namesake is elsewhere in the model, or the variable's elsewhere in the checkpoint.
    """
    saved, model = plan.saved, plan.model
    if any(holder.layout == "positional" and holder.keras_generation != 3 for holder in (saved, model)):
        return {}  # only Keras 3 stores the layers' names in that layout
    suspects = {
        key: source
        for key, (_, source, _) in plan.outcomes.items()
        if source and saved.own_names[source] != model.own_names[key]
        if plan.mechanism != "object_graph" or _POSITION.match(readable_key(key) + "/")
    }
    if not suspects:
        return {}
    saved_names, model_names = _comparable_names(plan)
    in_saved, in_model = _unique(saved_names), _unique(model_names)
    # A name that only a number sets apart may be shared by chance, so there the shapes must agree too.
    stems = Counter(map(unnumbered, in_saved.keys() | in_model.keys()))
    namesakes = {
        (in_saved[name], in_model[name])
        for name in in_saved.keys() & in_model.keys()
        if stems[unnumbered(name)] == 1
        or saved.variables[in_saved[name]].shape == model.variables[in_model[name]].shape
    }
    givers, takers = {giver for giver, _ in namesakes}, {taker for _, taker in namesakes}
    return {
        key: source
        for key, source in suspects.items()
        if (source, key) not in namesakes and (source in givers or key in takers)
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


def moved_layers(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    if plan.mechanism in ("name", "layer_name") or plan.refusal not in (None, "layer_count"):
        return
    strays = _strays(plan)
    if not (strays or missed):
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
    extra = added or removed
    is_in_middle = bool(extra) and extra != stack[len(stack) - len(extra) :]
    misfits = [tensor for tensor in missed if plan.outcomes[tensor.name].problem in ("shape", "count", "layer_failed")]
    if not strays and not (is_in_middle and misfits):
        return
    if strays:
        olds, news = plan.saved.own_names, plan.model.own_names
        moves = dict.fromkeys(f"{_scope(olds[source])} go into {_scope(news[key])}" for key, source in strays.items())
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
