"""`--average-last N` and `--average-with PATH`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ckptscope.findings import codes
from ckptscope.formats.dtypes import is_float
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor
from ckptscope.weights.matching import WeightSet, pair_tensors
from ckptscope.weights.relevance import is_essential, is_training_state
from ckptscope.weights.step import step_of
from ckptscope.writers.blocks import mean
from ckptscope.writers.contents import computed
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.sources import paired_by_order


def average(draft: Draft, others: Sequence[Artifact]) -> None:
    saves = [draft.artifact, *others]
    counterparts = [draft.artifact.tensors, *(_counterparts(draft, other) for other in others)]
    steps = [step.value if (step := step_of(save)) else -1 for save in saves]
    newest = steps.index(max(steps)) if -1 not in steps else 0
    averaged, partial_names = [], []
    for name, tensor in draft.tensors.items():
        found = [own[name] for own in counterparts if name in own]
        if _is_averaged(tensor) and len(found) == len(saves):
            draft.tensors[name] = computed(tensor, partial(mean, found, tensor.dtype))
            averaged.append(name)
        elif _is_averaged(tensor):
            partial_names.append(name)
        elif newest and (latest := counterparts[newest].get(name)) and _is_counter(tensor, latest):
            draft.tensors[name] = computed(tensor, latest.chunks)
    names = wording.listed(sorted({save.path for save in saves}, key=lambda path: (len(path), path)), 5)
    what = f"{wording.counted(len(averaged), 'tensor')} over {names}"
    draft.record("average", f"Average {what}. Counters come from {saves[newest].path}.", averaged)
    if partial_names:
        draft.findings.append(codes.NOT_AVERAGED(partial_names, path=draft.artifact.path))


def _is_averaged(tensor: Tensor) -> bool:
    """A learning rate or a power of beta is a counter, and a table's rows may be in any order."""
    is_counter = is_training_state(tensor) and tensor.purpose != "slot"
    has_fractions = is_float(tensor.dtype) or tensor.dtype.startswith("complex")
    return has_fractions and not is_counter and tensor.purpose != "table"


def _is_counter(tensor: Tensor, latest: Tensor) -> bool:
    return tensor.is_numeric and tensor.dtype == latest.dtype and tensor.purpose != "table"


def _counterparts(draft: Draft, other: Artifact) -> dict[str, Tensor]:
    """For each tensor's name, its counterpart of the same shape. Raises unless the models are the same."""
    own, theirs = draft.artifact.tensors, other.tensors
    pairs = {name: theirs[name] for name in own if name in theirs}
    if any(is_essential(tensor) and name not in pairs for name, tensor in own.items()):
        pairing, by_order = pair_tensors(WeightSet.of(draft.artifact), WeightSet.of(other))
        pairs = {tensor.name: paired for tensor, paired in pairing.pairs.items()}
        if guessed := [pair for pair in by_order if is_essential(pair[0])]:
            draft.findings.append(paired_by_order(guessed, other))
    fitting = {
        name: paired
        for name, paired in pairs.items()
        if paired.shape == own[name].shape and is_float(paired.dtype) == is_float(own[name].dtype)
    }
    used = set(pairs.values())
    misfits = {name: tensor for name, tensor in own.items() if name not in fitting}
    misfits |= {name: tensor for name, tensor in theirs.items() if tensor not in used and other.format.holds_variables}
    if bad := {name: tensor.label for name, tensor in misfits.items() if is_essential(tensor) and _is_averaged(tensor)}:
        message = (
            f"{draft.artifact.path} and {other.path} are not saves of one model: {wording.listed(bad.values())} "
            f"{'is' if len(bad) == 1 else 'are'} in only one of them, or of another shape."
        )
        raise Refusal(codes.SOURCES_DIFFER, message, bad, wording.command("diff", draft.artifact.path, other.path))
    return fitting
