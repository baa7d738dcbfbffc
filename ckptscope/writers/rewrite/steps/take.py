"""`--take-from SOURCE`: the input's structure, with another artifact's values wherever they pair."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.formats.dtypes import is_float
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.pairing import Pairing
from ckptscope.model.tensor import Tensor
from ckptscope.weights.matching import WeightSet, pair_tensors
from ckptscope.weights.relevance import is_essential
from ckptscope.writers.blocks import overlaid
from ckptscope.writers.casting import Caster
from ckptscope.writers.contents import computed
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.result import Origin
from ckptscope.writers.rewrite.sources import paired_by_order

_STRUCTURE = ("object_graph", "config")
Pairs = dict[Tensor, Tensor]  # the input's tensor to the source's


def take_from(draft: Draft, source: Artifact, listed: Mapping[str, str], overlap: bool) -> None:
    """`listed` maps the source's keys to the input's, as `audit --write-map` writes them."""
    pairs, guessed = _pairs(draft.artifact, source, listed, overlap)
    reasons = {own: _misfit(own, theirs, overlap) for own, theirs in pairs.items()}
    _keep_together(draft.artifact, reasons)
    caster, taken = Caster(), {own: pairs[own] for own, reason in reasons.items() if not reason}
    for name, own in draft.artifact.tensors.items():
        if own in taken:
            draft.tensors[name] = _with_values(draft.tensors[name], taken[own], caster)
            detail = _misfit(own, taken[own], overlap=False)
            kind: Literal["source", "overlap"] = "overlap" if detail else "source"
            draft.origins.append(Origin(name, own.label, own.role, kind, taken[own].name, detail))
        elif own.purpose not in _STRUCTURE:
            paired = pairs[own].name if own in pairs else None
            draft.origins.append(
                Origin(name, own.label, own.role, "kept", paired, reasons.get(own) or "no counterpart")
            )
    if not any(map(is_essential, taken)):
        message = f"No weight of {source.path} fits one of {draft.artifact.path}."
        raise Refusal(codes.SOURCES_DIFFER, message, fix=_advice(pairs, taken) or "Pair them with --rename-map.")
    _describe(draft, source, pairs, taken, guessed)

    def check_losses() -> None:
        if caster.overflowed:
            overflow = caster.overflow("the input's dtypes", "Take them into a model with wider variables.")
            raise Refusal(overflow.code, overflow.message, overflow.subjects, overflow.fix)

    draft.after_writing.append(check_losses)


def _pairs(artifact: Artifact, source: Artifact, listed: Mapping[str, str], overlap: bool) -> tuple[Pairs, set[Tensor]]:
    """Also the input's tensors whose pair rests on order and shape alone."""
    own, theirs = WeightSet.of(artifact), WeightSet.of(source)
    if not theirs.tensors:
        raise UsageError(source.path, "holds no values to take")
    pairs = {artifact.find_tensor(new): source.find_tensor(old) for old, new in listed.items()}
    if source.format.is_port or artifact.format.is_port:  # an export keeps the keys
        same = {tensor: source.tensors[tensor.name] for tensor in own.tensors if tensor.name in source.tensors}
        pairs = {**same, **pairs}
    pairing, by_order = pair_tensors(_without(own, pairs), _without(theirs, pairs.values()))
    guessed = {tensor for tensor, _ in by_order}
    if overlap:
        rest = Pairing(filter(is_essential, pairing.only_a), filter(is_essential, pairing.only_b))
        rest.match(lambda tensor: (tensor.label.rpartition("/")[2], len(tensor.shape)), uniquely=True)
        pairs, guessed = {**pairs, **rest.pairs}, guessed | rest.pairs.keys()
    return {**pairs, **pairing.pairs}, guessed


def _without(side: WeightSet, paired: Iterable[Tensor]) -> WeightSet:
    gone = set(paired)
    tensors = [tensor for tensor in side.tensors if tensor not in gone and tensor.purpose not in _STRUCTURE]
    return WeightSet(tensors, side.naming, side.has_own_labels)


def _misfit(own: Tensor, theirs: Tensor, overlap: bool) -> str:
    """Why the values cannot be taken; empty if they can."""
    is_alike = any(all(test(t.dtype) for t in (own, theirs)) for test in (is_float, lambda d: d.startswith("int")))
    if (own.dtype != theirs.dtype and not is_alike) or not (own.is_numeric or own.dtype == "string"):
        return f"the source has {theirs.dtype}"
    can_overlap = len(own.shape) == len(theirs.shape) and own.is_numeric and own.purpose != "table"
    if own.shape == theirs.shape or (overlap and can_overlap):
        return ""
    return f"the source has {wording.shape_text(theirs.shape)}"


def _keep_together(artifact: Artifact, reasons: dict[Tensor, str]) -> None:
    """A slot or an average says nothing about a weight that is not taken."""
    for tensor, reason in reasons.items():
        if not reason and (weight := artifact.tensors.get(tensor.slot_of or "")) and reasons.get(weight) != "":
            reasons[tensor] = "its weight is not taken"


def _with_values(own: Tensor, theirs: Tensor, caster: Caster) -> Tensor:
    if not own.is_numeric:
        return computed(own, theirs.strings)
    if own.shape == theirs.shape:
        return computed(own, lambda: (array.tobytes() for array in caster.arrays(theirs, own.dtype)))
    return computed(own, lambda: overlaid(own, caster.arrays(theirs, own.dtype), [size or 0 for size in theirs.shape]))


def _advice(pairs: Pairs, taken: Pairs) -> str | None:
    left = [(own, theirs) for own, theirs in pairs.items() if own not in taken and is_essential(own)]
    return "--overlap copies the common part." if any(not _misfit(*pair, overlap=True) for pair in left) else None


def _describe(draft: Draft, source: Artifact, pairs: Pairs, taken: Pairs, guessed: set[Tensor]) -> None:
    for kind, how in (("source", "Take"), ("overlap", "Take the common part of")):
        if names := [origin.name for origin in draft.origins if origin.origin == kind]:
            draft.record("take-from", f"{how} {wording.counted(len(names), 'tensor')} from {source.path}.", names)
    if doubtful := [pair for pair in taken.items() if pair[0] in guessed and is_essential(pair[0])]:
        draft.findings.append(paired_by_order(doubtful, source))
    if kept := [t for t in draft.artifact.tensors.values() if is_essential(t) and t not in taken]:
        draft.findings.append(
            codes.NOT_TAKEN([t.name for t in kept], _advice(pairs, taken), labels=[t.label for t in kept])
        )
    used = set(pairs.values())
    if unused := [t for t in WeightSet.of(source).tensors if is_essential(t) and t not in used]:
        labels = [tensor.label for tensor in unused]
        draft.findings.append(codes.SOURCE_UNUSED([t.name for t in unused], labels=labels, source=source.path))
