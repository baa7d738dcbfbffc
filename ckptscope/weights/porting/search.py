"""Finds the part of the port that holds given values, by a small sample of each part."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ckptscope.errors import CkptscopeError
from ckptscope.model.tensor import Tensor
from ckptscope.weights.gap import Tolerance
from ckptscope.weights.porting.measuring import Deviation, Expected, beyond, measure, rounding
from ckptscope.weights.porting.parts import CUTS, Order, Part, distinct_orders, orders_into, sample_positions
from ckptscope.weights.porting.values import dequantized, load, sizes_of
from ckptscope.weights.streams import Array

_FIRST_LOOK = 8  # values of each sample
_MOST_MEASURED = 64  # of the parts whose samples fit


class Match(NamedTuple):
    part: Part
    orders: frozenset[Order]  # those that give its values
    possible: frozenset[Order]  # those that give its shape
    deviation: Deviation
    sample: Array


def least_likeness(count: int) -> float:
    """A correlation that so many unrelated values do not reach by chance."""
    return min(0.8, max(0.4, 4.5 / math.sqrt(count)))


def _standardized(rows: Array) -> Array:
    centred = np.nan_to_num(rows, posinf=0, neginf=0).astype("f8")
    centred -= centred.mean(-1, keepdims=True)
    return np.nan_to_num(centred / np.sqrt((centred * centred).sum(-1, keepdims=True)))  # type: ignore[no-any-return]


@dataclass
class _Group:
    """The parts of one size, with their samples as rows."""

    parts: list[Part]
    samples: Array
    roundings: Array

    @cached_property
    def standardized(self) -> Array:
        return _standardized(self.samples)

    def fitting(self, sample: Array, room: Array) -> list[int]:
        first = slice(_FIRST_LOOK)
        rows = np.flatnonzero(
            ~beyond(self.samples[:, first], sample[first], self.roundings[:, first] + room[first]).any(1)
        )
        if len(rows):
            rows = rows[~beyond(self.samples[rows], sample, self.roundings[rows] + room).any(1)]
        return rows.tolist()


class PortIndex:
    def __init__(self, tensors: Iterable[Tensor], tolerance: Tolerance, is_whole: bool) -> None:
        self.tolerance, self._is_whole = tolerance, is_whole
        self.unreadable: dict[Tensor, CkptscopeError] = {}
        self.places: dict[Tensor, int] = {}  # in the order of use, or of the file
        self._rows: dict[int, dict[Part, tuple[Array, Array]]] = defaultdict(dict)
        self._groups: dict[int, _Group] = {}
        self._claims: dict[Tensor, dict[Part, Array]] = defaultdict(dict)
        for tensor in tensors:
            try:
                self._add(Part(tensor), *self._first_sample(tensor))
                self.places[tensor] = len(self.places)
            except CkptscopeError as error:
                self.unreadable[tensor] = error

    @property
    def is_partial(self) -> bool:
        return bool(self.unreadable) or not self._is_whole

    def _first_sample(self, tensor: Tensor) -> tuple[Array, Array | float]:
        positions, arrays = sample_positions(tensor.elements), tensor.arrays()
        head = next(arrays)
        while len(head) <= positions.max():
            head = np.concatenate([head, next(arrays)])
        return dequantized(tensor, head[positions], positions)

    def _add(self, part: Part, sample: Array, step: Array | float) -> None:
        self._rows[part.size][part] = sample, rounding(part, sample, step)
        self._groups.pop(part.size, None)

    def _group(self, size: int) -> _Group | None:
        if size not in self._groups and (rows := self._rows.get(size)):
            self._groups[size] = _Group(list(rows), *map(np.stack, zip(*rows.values(), strict=True)))
        return self._groups.get(size)

    def add_parts(self, sizes: Collection[int]) -> None:
        """Those of these sizes, of each tensor that nothing has claimed."""
        for tensor in [tensor for tensor in self.places if not self._claims.get(tensor)]:
            cuts = [cut for cut in CUTS if cut.shape(sizes_of(tensor)) and tensor.elements // cut.parts in sizes]
            try:
                whole = load(tensor) if cuts else None
            except CkptscopeError as error:
                self.unreadable[tensor] = error
                continue
            for part in (Part(tensor, cut, number) for cut in cuts for number in range(cut.parts)):
                values, steps = part.read(whole)
                index = np.unravel_index(sample_positions(part.size), values.shape)
                self._add(part, values[index], steps[index])

    def claim(self, match: Match) -> None:
        self._claims[match.part.tensor][match.part] = match.sample

    def is_free(self, part: Part) -> bool:
        return part.tensor not in self.unreadable and not any(map(part.overlaps, self._claims.get(part.tensor, ())))

    def free_parts(self, size: int) -> list[Part]:
        return list(filter(self.is_free, self._rows.get(size, ())))

    def sample(self, part: Part) -> Array:
        return self._rows[part.size][part][0]

    def unpaired(self) -> Iterator[Part]:
        """What no weight of the source has claimed: whole tensors, and the rest of those that were cut."""
        for tensor in self.places:
            cut = max((part.cut for part in self._claims.get(tensor, ())), default=Part(tensor).cut)
            yield from filter(self.is_free, (Part(tensor, cut, number) for number in range(cut.parts)))

    def _may_take(self, part: Part, sample: Array) -> bool:
        """Converters store equal tensors once, so a part can stand for several weights, if those are equal."""
        held = self._claims.get(part.tensor, {}).get(part)
        return self.is_free(part) or (held is not None and np.allclose(held, sample, 1e-6, 0, equal_nan=True))

    def measured(self, expected: Expected, part: Part, orders: Iterable[Order], is_hasty: bool = False) -> Match | None:
        order = min(orders := frozenset(orders))
        try:
            deviation = measure(expected, part, order, self.tolerance, is_hasty)
        except CkptscopeError as error:
            self.unreadable[part.tensor] = error
            return None
        return Match(part, orders, orders_into(expected.values.shape, part.shape), deviation, expected.sample(order))

    def find(self, expected: Expected, apart_from: Collection[Part] = ()) -> Match | None:
        """A part that holds all these values. Of several, a free one, then the closest, then the first."""
        if not (group := self._group(expected.values.size)):
            return None
        fits: dict[Part, list[frozenset[Order]]] = defaultdict(list)
        ranks: dict[Part, tuple[bool, bool, float]] = {}
        for orders in distinct_orders(expected.values.shape):
            sample = expected.sample(orders[0])
            for row in group.fitting(sample, expected.room(sample, self.tolerance)):
                part = group.parts[row]
                usable = orders_into(expected.values.shape, part.shape).intersection(orders)
                if usable and self._may_take(part, sample):
                    fits[part].append(usable)
                    distance = float(np.nan_to_num(np.abs(group.samples[row] - sample).max()))
                    ranks[part] = part in apart_from, not self.is_free(part), distance
        for part in sorted(fits, key=ranks.__getitem__)[:_MOST_MEASURED]:
            matches = (self.measured(expected, part, orders, is_hasty=True) for orders in fits[part])
            if faithful := [match for match in matches if match and not match.deviation.differing]:
                return faithful[0]._replace(orders=frozenset().union(*(match.orders for match in faithful)))
        return None

    def nearest(self, expected: Expected) -> tuple[float, Part, frozenset[Order]] | None:
        """The free part that is most like these values, with the correlation of their samples."""
        best = None
        for orders in distinct_orders(expected.values.shape):
            if not (group := self._group(expected.values.size)):
                break
            sample = expected.sample(orders[0])
            likeness = group.standardized @ _standardized(sample)
            likeness[group.fitting(sample, expected.room(sample, self.tolerance))] = 1
            for row in np.argsort(-likeness).tolist():
                part = group.parts[row]
                if self.is_free(part) and (usable := orders_into(expected.values.shape, part.shape) & set(orders)):
                    best = max(best or (-2, part, usable), (likeness[row], part, usable), key=lambda found: found[0])
                    break
        return best
