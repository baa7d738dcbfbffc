"""Variables that are in the checkpoint under another name or path."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ckptscope.analyzers.audit.causes.cause import Cause, keys, named
from ckptscope.analyzers.audit.causes.duplicates import BUILD_ONCE
from ckptscope.analyzers.audit.causes.generations import TO_KERAS_3
from ckptscope.analyzers.audit.layers import layers_of
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.result import Rename
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.names import without_suffixes
from ckptscope.model.tensor import Tensor
from ckptscope.weights.relevance import is_essential
from ckptscope.weights.renames import Pair, modern, pair_renamed, path_of

_NAME_THINGS = "Give every layer and scope a name of its own, so that no name depends on what was built before."
_SAME_CALL = (
    "Restore with the counterpart of the call that saved: load_weights for save_weights, Checkpoint for Checkpoint."
)
# The headline, the fix where renaming keys is not the best one, and the prevention.
_WORDING: dict[str, tuple[str, str | None, str | None]] = {
    codes.HISTORICAL_RENAME: ("TensorFlow renamed these variables between releases: {changes}.", None, None),
    codes.NUMERIC_SUFFIX: ("The names differ by a numeric suffix: {changes}.", None, _NAME_THINGS),
    codes.SCOPE_CHANGED: ("The scope differs: {changes}.", None, None),
    codes.VARIABLE_RENAMED: ("Variables were renamed: {changes}.", None, None),
    codes.ATTRIBUTE_RENAMED: (
        "An attribute was renamed: {changes}.",
        None,
        "Attribute names are the checkpoint's keys: when you rename one, rewrite the checkpoints too.",
    ),
    codes.ROOT_RENAMED: (
        "A name at the root was changed: {changes}.",
        None,
        "Save and restore through one function that makes the Checkpoint.",
    ),
    codes.CHECKPOINT_VS_SAVE_WEIGHTS: ("{levels}", "{wrapping}", _SAME_CALL),
    codes.KERAS_GENERATION: (
        "{generations}",
        None,
        "Use one generation of Keras on every machine, or move weights as .h5.",
    ),
}


def shared_start(old: list[str], new: list[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def change(old: list[str], new: list[str]) -> tuple[int, str, str]:
    """Where two paths part, and what each has until they meet again."""
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    return start, "/".join(old[start : len(old) - end]), "/".join(new[start : len(new) - end])


def _across_keras(plan: RestorePlan) -> bool:
    return {plan.saved.keras_generation, plan.model.keras_generation} == {2, 3}


def _kind(plan: RestorePlan, old: list[str], new: list[str]) -> str:
    start, was, now = change(old, new)
    if plan.mechanism == "name":
        return name_change(old, new)
    if not start and not (was and now) and "/" not in was + now and was + now != "_functional":
        return codes.CHECKPOINT_VS_SAVE_WEIGHTS
    if _across_keras(plan):
        return codes.KERAS_GENERATION
    return (
        codes.ROOT_RENAMED
        if not start and len(old) > 2 and plan.mechanism == "object_graph"
        else codes.ATTRIBUTE_RENAMED
    )


def name_change(old: list[str], new: list[str]) -> str:
    """The finding code for two names of one variable in a name-based checkpoint."""
    if modern(old) == modern(new):
        return codes.HISTORICAL_RENAME
    if without_suffixes("/".join(old)) == without_suffixes("/".join(new)):
        return codes.NUMERIC_SUFFIX
    return codes.SCOPE_CHANGED if old[-1] == new[-1] else codes.VARIABLE_RENAMED


def _paths(plan: RestorePlan, pair: Pair) -> tuple[list[str], list[str]]:
    if plan.mechanism == "name":
        return path_of(plan.saved.own_names[pair[0].name]), path_of(plan.model.own_names[pair[1].name])
    return path_of(pair[0].name), path_of(pair[1].name)


def renamed(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    if plan.mechanism == "layer_name":
        yield from _layers(plan, missed)
    if plan.mechanism in ("layer_name", "layer_order") or plan.refusal not in (None, "nothing_matched"):
        return
    absent = [tensor for tensor in missed if plan.outcomes[tensor.name].problem in ("absent", "refused")]
    by_kind: dict[str, list[Pair]] = defaultdict(list)
    # A key that the model asks for is spoken for, even where it does not fit.
    taken = {outcome.source for outcome in plan.outcomes.values()}
    spare = [tensor for tensor in plan.unused if tensor.name not in taken]
    own_names = {t: side.own_names[t.name] for side, pool in ((plan.saved, spare), (plan.model, absent)) for t in pool}
    for pair in pair_renamed(spare, absent, own_names, across_keras=_across_keras(plan)):
        by_kind[_kind(plan, *_paths(plan, pair))].append(pair)
    if _across_keras(plan) and not by_kind and (weights := list(filter(is_essential, absent))):
        yield Cause(
            codes.KERAS_GENERATION,
            _generations(plan),
            "They keep weights under other paths.",
            keys(weights),
            TO_KERAS_3,
        )
    for code, pairs in sorted(by_kind.items(), key=lambda item: -sum(new.elements for _, new in item[1])):
        yield _cause(plan, code, sorted(pairs, key=lambda pair: (pair[1].role != "weight", pair[1].name)))


def _generations(plan: RestorePlan) -> str:
    return (
        f"Keras {plan.saved.keras_generation} saved the checkpoint, and the model is of Keras "
        f"{plan.model.keras_generation}."
    )


def describe_change(was: str, now: str) -> str:
    if was and now:
        return f"the checkpoint's {was} is the model's {now}"
    return f"only the checkpoint has {was}" if was else f"only the model has {now}"


def _cause(plan: RestorePlan, code: str, pairs: list[Pair]) -> Cause:
    changes = Counter(change(*_paths(plan, pair))[1:] for pair in pairs)
    (was, now), _ = changes.most_common(1)[0]
    headline, fix, advice = _WORDING[code]
    wrapped = f"tf.train.Checkpoint({was or now}=model)"
    words = {
        "changes": "; ".join(describe_change(*one) for one, _ in changes.most_common(2))
        + (f"; and {len(changes) - 2:,} more" if len(changes) > 2 else ""),
        "generations": _generations(plan),
        "levels": f"It was saved through {wrapped}, and is restored into the bare model, as load_weights does."
        if was
        else f"The bare model was saved, as save_weights does, and it is restored through {wrapped}.",
        "wrapping": f"Restore with {wrapped}.restore(path)."
        if was
        else "Restore with model.load_weights(path), or tf.train.Checkpoint(root=model).restore(path).",
    }
    old, new = pairs[0]
    detail = f"By name and shape, {named([old])} would fit {named([new])}"
    detail += f", and likewise {len(pairs) - 1:,} more." if len(pairs) > 1 else "."
    if code == codes.NUMERIC_SUFFIX:
        detail += f" TensorFlow adds one where a name is taken. {BUILD_ONCE}"
    renames = tuple(Rename(old.name, _wanted_key(plan, new), code) for old, new in pairs)
    if plan.mechanism == "layer_path" or (plan.mechanism == "name" and plan.saved.graph):
        # Here the loader follows something other than the keys.
        renames, fix = (
            (),
            TO_KERAS_3 if code == codes.KERAS_GENERATION else "Give the model the names that it was saved with.",
        )
    return Cause(
        code,
        headline.format(**words),
        detail,
        keys(new for _, new in pairs),
        fix and fix.format(**words),
        advice,
        renames=renames,
    )


def _wanted_key(plan: RestorePlan, target: Tensor) -> str:
    is_by_own_name = plan.mechanism == "name" and plan.model.layout != "names"
    return plan.model.own_names[target.name] if is_by_own_name else target.name


def _layers(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    """Layers that `by_name` passes over although a saved one with the same shapes is left."""
    missing, unused = set(keys(missed)), set(keys(plan.unused))
    spare = defaultdict(list)
    for layer in reversed(layers_of(plan.saved)):
        if unused.issuperset(keys(layer.weights)):
            spare[layer.shapes].append(layer)
    wanting = [layer for layer in layers_of(plan.model) if missing.issuperset(keys(layer.weights))]
    if pairs := [(spare[layer.shapes].pop(), layer) for layer in wanting if spare[layer.shapes]]:
        is_suffix = all(without_suffixes(old.name) == without_suffixes(new.name) for old, new in pairs)
        changes = wording.listed((describe_change(old.name, new.name) for old, new in pairs), 2)
        yield Cause(
            codes.NUMERIC_SUFFIX if is_suffix else codes.LAYER_RENAMED,
            f"Layers have other names: {changes}.",
            "Their shapes agree, but by_name=True passes over a layer whose name is not in the file, without a word.",
            keys(weight for _, layer in pairs for weight in layer.weights),
            "Give the layers their saved names, or load by order.",
            _NAME_THINGS,
        )
