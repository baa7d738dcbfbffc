"""Says what became of a weight whose values the port does not hold."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ckptscope.model.wording import percent
from ckptscope.weights.porting.cutting import cuts_of, pieces
from ckptscope.weights.porting.folding import Around, Folding, scaled, words
from ckptscope.weights.porting.measuring import Deviation, Expected, rounding
from ckptscope.weights.porting.outcome import Fault, Outcome, Placement, as_stored
from ckptscope.weights.porting.parts import WHOLE, Part, orders_into
from ckptscope.weights.porting.search import Match, least_likeness
from ckptscope.weights.porting.source import SourceWeight, split_name
from ckptscope.weights.streams import Array

_MOST_SORTED = 1 << 24  # elements
_MOST_CANDIDATES = 24
_FEWEST_CORRELATED = 8
_MOVED = Fault("permuted", "the port has the same values in another order")


def _similar(outcome: Outcome, weight: SourceWeight, folding: Folding) -> tuple[list[Match], Around | None]:
    """The parts of the port that are most like it, in any form that it may have been given."""
    stored = as_stored(weight)
    forms: list[tuple[list[Expected], Around | None]] = [(pieces(stored, cut), None) for cut in cuts_of(weight)]
    if not weight.is_vector:
        forms += [([scaled(weight, stored, around)], around) for around in folding.options(weight)]
    best, least = None, 0.0
    for wanted, around in forms:
        found = [nearest for expected in wanted if (nearest := outcome.index.nearest(expected))]
        if len({part for _, part, _ in found}) == len(wanted) and wanted[0].values.size >= _FEWEST_CORRELATED:
            likeness = sum(likeness for likeness, _, _ in found) / len(found)
            if likeness > max(least + 0.01, least_likeness(wanted[0].values.size)):
                best, least = (wanted, found, around), likeness
    if not best:
        return [], None
    matches = [outcome.index.measured(expected, *near[1:]) for expected, near in zip(*best[:2], strict=True)]
    return [match for match in matches if match], best[2]


def _is_rearranged(source: Array, port: Array, allowed: Array) -> bool:
    """Sorted values alone would also agree for two draws of one initializer, once they are quantized."""
    source, port, allowed = (np.asarray(values, "f8").ravel() for values in (source, port, allowed))
    if np.abs(np.sort(source) - np.sort(port)).max() > allowed.max() or np.ptp(source) < 16 * allowed.max():
        return False
    noise = allowed / math.sqrt(12)
    sums = (
        (source, port, noise),
        (np.abs(source), np.abs(port), noise),
        (source**2, port**2 - noise**2, 2 * port * noise),
    )
    return all(abs(x.sum() - y.sum()) <= 5 * math.sqrt((spread * spread).sum()) for x, y, spread in sums)


def _candidates(outcome: Outcome, weight: SourceWeight) -> Iterator[list[Part]]:
    """Free parts that together have its size: one, or the gates of one op."""
    free = outcome.index.free_parts(weight.size)
    yield from ([part] for part in sorted(free, key=lambda part: part.cut)[:_MOST_CANDIDATES])
    for count in {cut.parts for cut in cuts_of(weight)} - {1}:
        runs: dict[object, list[Part]] = defaultdict(list)
        for part in outcome.index.free_parts(weight.size // count):
            if part.cut == WHOLE:
                runs[part.tensor.uses[0].node if count == 4 and part.tensor.uses else None].append(part)
        yield from (run for run in runs.values() if len(run) == count)


def _rearranged(outcome: Outcome, weight: SourceWeight, folding: Folding) -> tuple[list[Part], Around | None]:
    source = weight.read()
    options = [None] if weight.is_vector else [None, *folding.options(weight)][:_MOST_CANDIDATES]
    for parts in _candidates(outcome, weight) if 2 < weight.size <= _MOST_SORTED else ():
        read = [part.read() for part in parts]
        port = np.concatenate([values.ravel() for values, _ in read])
        allowed = np.concatenate([rounding(part, *pair).ravel() for part, pair in zip(parts, read, strict=True)])
        for around in options:
            if not around and _is_rearranged(source, port, allowed):
                return parts, None
            for order in orders_into(weight.shape, parts[0].shape) if around else ():
                ones = Expected(np.broadcast_to(np.float32(1), weight.shape))
                factor = scaled(weight, ones, around or (None, None)).block(order, 0, weight.size)
                if _is_rearranged(source, port / factor, (allowed + 4e-6 * np.abs(port)) / np.abs(factor)):
                    return parts, around
    return [], None


def _unmeasured(part: Part) -> Match:
    return Match(part, frozenset(), frozenset(), Deviation(math.nan), np.zeros(1))


def counterpart(outcome: Outcome, weight: SourceWeight) -> Part | None:
    """The free tensor of its size that has its name, or that lies beside another weight of its layer."""
    free = [part for part in outcome.index.free_parts(weight.size) if part.cut == WHOLE]
    names = {weight.tensor.name, weight.tensor.label}
    placed = (outcome.placements.get(other) for other in weight.layer)
    neighbours = [match.part.tensor for placement in placed if placement for match in placement.matches]

    def is_beside(part: Part, reach: int) -> bool:
        if not (uses := part.tensor.uses):
            return any(split_name(other.name)[0] == split_name(part.tensor.name)[0] != "" for other in neighbours)
        return any(other.uses and abs(other.uses[0].node - uses[0].node) <= reach for other in neighbours)

    named = (part for part in free if part.tensor.name in names)
    return next(named, None) or next((part for reach in (0, 2) for part in free if is_beside(part, reach)), None)


def _changed(weight: SourceWeight, matches: Sequence[Match], outcome: Outcome) -> Fault:
    differing, clipped = (sum(match.deviation[n] for match in matches) for n in (1, 2))
    if differing and clipped == differing:
        return Fault("ruined", f"{clipped:,} of its values overflowed, were clipped or became NaN")
    source, port = matches[0].sample.astype("f8"), outcome.index.sample(matches[0].part)
    factor = source @ port / (source @ source)
    if abs(factor - 1) > 0.05 and np.abs(port - factor * source).max() < 0.02 * np.abs(port).max():
        return Fault("stale", f"the port has it times {factor:.4g}")
    return Fault("stale", f"the port's values are close, and {percent(differing, weight.size)} of them differ")


def _absent(outcome: Outcome, weight: SourceWeight) -> Placement:
    if not (part := counterpart(outcome, weight)):
        if outcome.index.is_partial:
            return Placement(doubt="it may lie in the part of the port that cannot be read")
        return Placement(fault=Fault("lost", "nothing in the port is like it"))
    port = outcome.index.sample(part)
    if weight.is_vector and (match := outcome.index.measured(as_stored(weight), part, [(0,)])):
        is_close = np.ptp(port) + (port.size == 1) and np.linalg.norm(port - match.sample) < 0.6 * np.linalg.norm(
            match.sample
        )
        if is_close and weight.size < _FEWEST_CORRELATED:
            return Placement([match], fault=_changed(weight, [match], outcome))
    holds = "unrelated values" if np.ptp(port) or port.size == 1 else f"nothing but {port[0]:g}"
    return Placement([_unmeasured(part)], fault=Fault("lost", f"in its place the port has {holds}"))


def place_faulty(
    outcome: Outcome, weights: Sequence[SourceWeight], folding: Folding
) -> dict[SourceWeight, Around | None]:
    """Returns what seems to have been folded into each."""
    folded: dict[SourceWeight, Around | None] = {}
    for weight in weights:
        matches, around = _similar(outcome, weight, folding)
        fault = _changed(weight, matches, outcome) if matches else None
        parts, moved = ([], None) if fault and fault.kind == "ruined" else _rearranged(outcome, weight, folding)
        is_slight = matches and all(m.deviation.largest < 0.1 * np.abs(m.sample).max() for m in matches)
        if parts and not is_slight:
            outcome.place(weight, Placement(list(map(_unmeasured, parts)), words(moved or (None, None)), _MOVED))
        elif matches:
            outcome.place(weight, Placement(matches, words(around or (None, None)), fault))
        folded[weight] = moved or around
    # Only now, so that a lost weight cannot take the place of a stale one.
    for weight in outcome.open(weights):
        outcome.place(weight, _absent(outcome, weight))
    return folded
