"""Places every weight of the source in the port: as it is, folded, in parts, or with a fault."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ckptscope.errors import CkptscopeError, LimitError
from ckptscope.formats.dtypes import numpy_dtype
from ckptscope.model.artifact import Artifact
from ckptscope.model.progress import Progress
from ckptscope.model.tensor import Tensor
from ckptscope.weights.gap import Tolerance
from ckptscope.weights.porting.conventions import check_conventions
from ckptscope.weights.porting.cutting import place_flattened, place_parts, with_biases_summed
from ckptscope.weights.porting.faults import counterpart, place_faulty
from ckptscope.weights.porting.folding import Folding
from ckptscope.weights.porting.measuring import Expected
from ckptscope.weights.porting.norms import INITIAL, Settings
from ckptscope.weights.porting.outcome import Fault, Outcome, Placement, as_stored
from ckptscope.weights.porting.search import PortIndex
from ckptscope.weights.porting.source import SourceWeight, source_weights
from ckptscope.weights.porting.values import holds_reals, sizes_of

MAX_TENSORS = 20_000  # each is held against all others of its size
# Exporters keep only what the chosen outputs need, and these are heads that a model is usually served without.
_SIDE_HEAD = re.compile(r"(^|[/._])(pooler|cls|aux_?logits|aux\d?|auxiliary)[/._]", re.IGNORECASE)
_HALF_PRECISIONS = ("float16", "bfloat16")


def _is_uniform(weight: SourceWeight) -> bool:
    return weight.is_vector and weight.size > 1 and not np.ptp(weight.read())


def _is_neutral(weight: SourceWeight) -> bool:
    """A bias of zeros or a scale of ones, which converters leave out."""
    return weight.is_vector and weight.variable in INITIAL and bool((weight.read() == INITIAL[weight.variable]).all())


def _place_whole(outcome: Outcome, progress: Progress) -> None:
    total, done = sum(weight.tensor.nbytes for weight in outcome.weights), 0
    for weight in outcome.weights:
        try:
            # A vector of one value would match anywhere, so those wait until the others have their places.
            if not _is_uniform(weight) and (match := outcome.index.find(as_stored(weight))):
                outcome.place(weight, Placement([match]))
        except CkptscopeError as error:
            outcome.unreadable[weight.tensor] = error
        progress(done := done + weight.tensor.nbytes, total)


def _place_rounded(outcome: Outcome) -> None:
    """A port in float32 may have come by way of half precision."""
    for weight in outcome.open():
        found = None if _is_uniform(weight) else outcome.index.nearest(stored := as_stored(weight))
        for dtype in _HALF_PRECISIONS if found and found[0] > 0.9999 else ():
            if match := outcome.index.find(Expected(stored.values.astype(numpy_dtype(dtype)).astype("f4"))):
                outcome.place(weight, Placement([match], (f"rounded to {dtype}",)))
                break


def _place_uniform(outcome: Outcome, weight: SourceWeight) -> None:
    index, stored = outcome.index, as_stored(weight)
    beside = (part := counterpart(outcome, weight)) and index.measured(stored, part, [(0,)])
    if beside and beside.deviation.differing and np.ptp(index.sample(beside.part)):
        detail = f"it is all {stored.values[0]:g}, and in its place the port has other values"
        outcome.place(weight, Placement([beside], fault=Fault("stale", detail)))
    elif match := (beside and not beside.deviation.differing and beside) or index.find(stored):
        outcome.place(weight, Placement([match]))
    elif _is_neutral(weight) and not beside:
        outcome.place(weight, Placement(steps=("left out, as it changes nothing",)))


def _place_side_heads(outcome: Outcome) -> None:
    free = {part.size for part in outcome.index.unpaired()}
    for weight in outcome.open():
        is_absent = all(
            other not in outcome.placements or outcome.placements[other].is_omitted for other in weight.layer
        )
        kernels = {other.size for other in weight.layer if not other.is_vector}
        if is_absent and _SIDE_HEAD.search(weight.tensor.label) and not kernels & free:
            outcome.place(weight, Placement(is_omitted=True))


def _claim_second_copies(outcome: Outcome) -> None:
    """tf2onnx stores an einsum's kernel in two shapes."""
    sizes = {part.size for part in outcome.index.unpaired()}
    for weight in (weight for weight in outcome.placements if weight.size in sizes and not weight.is_vector):
        if (match := outcome.index.find(as_stored(weight))) and outcome.index.is_free(match.part):
            outcome.index.claim(match)


def _mark_flushed(outcome: Outcome) -> None:
    for weight, placement in outcome.placements.items():
        flushed = sum(match.deviation.flushed for match in placement.matches)
        if flushed and not placement.fault and not placement.is_indirect:
            values = np.abs(weight.read())
            share = f"{100 * flushed / weight.size:.2f}%" if flushed > weight.size / 2 else f"{flushed:,}"
            detail = f"an outlier of {values.max():.3g} made {share} of its values quantize to zero"
            placement.fault = Fault("ruined", detail)


def pair_port(
    source: Artifact, tensors: Sequence[Tensor], port: Artifact, tolerance: Tolerance, progress: Progress
) -> Outcome:
    """`tensors` are those of the source that the port should hold."""
    held = list(filter(holds_reals, port.tensors.values()))
    for artifact, count in ((source, len(tensors)), (port, len(held))):
        if count > MAX_TENSORS:
            raise LimitError(artifact.path, f"is past the limit of {MAX_TENSORS:,} tensors that are paired by value")
    # A port as the source keeps TensorFlow's layouts if it keeps its names.
    is_channels_last = not source.format.is_port or any("kernel" in t.name and sizes_of(t)[1:] for t in tensors)
    weights = source_weights(tensors, is_channels_last)
    with np.errstate(all="ignore"):
        index = PortIndex(with_biases_summed(held) if is_channels_last else held, tolerance, port.is_whole)
        outcome = Outcome(weights, index)
        _place_whole(outcome, progress)
        if outcome.open():
            _place_rest(outcome, Settings.of(source), has_graph=bool(port.port and port.port.ops))
        _claim_second_copies(outcome)
        _mark_flushed(outcome)
        check_conventions(outcome)
    return outcome


def _place_rest(outcome: Outcome, settings: Settings, has_graph: bool) -> None:
    folding = Folding(outcome, settings)
    folding.follow()
    place_parts(outcome, [weight for weight in outcome.open() if not _is_uniform(weight)])
    place_flattened(outcome)
    _place_rounded(outcome)
    folding.follow_faults()
    if has_graph:
        _place_side_heads(outcome)
    folding.settle(place_faulty(outcome, [weight for weight in outcome.open() if not weight.is_vector], folding))
    place_faulty(outcome, [weight for weight in outcome.open() if not _is_uniform(weight)], folding)
    for weight in outcome.open():
        _place_uniform(outcome, weight)
    place_parts(outcome, outcome.open())
    place_faulty(outcome, outcome.open(), folding)
