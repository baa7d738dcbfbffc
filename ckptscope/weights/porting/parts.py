"""A tensor of the port, or one of the equal parts that fused gates or a fused query, key and value make of it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, permutations
from operator import mul
from typing import NamedTuple

import numpy as np

from ckptscope.model.tensor import Tensor
from ckptscope.weights.porting.values import Step, all_steps, blocks, flat_range, load, sizes_of
from ckptscope.weights.streams import BLOCK_ELEMENTS, Array

Sizes = tuple[int, ...]
Order = tuple[int, ...]  # of axes, as `numpy.transpose` takes it


class Cut(NamedTuple):
    """Into equal parts along the last axis, or else along the first ones."""

    parts: int = 1
    is_last: bool = False

    def shape(self, sizes: Sizes) -> Sizes | None:
        """Of each part; None if the sizes do not divide."""
        if self.is_last:
            return (*sizes[:-1], sizes[-1] // self.parts) if sizes[1:] and not sizes[-1] % self.parts else None
        left, rest = self.parts, list(sizes)
        while rest[1:] and rest[0] < left and not left % rest[0]:
            left //= rest.pop(0)
        return None if not rest or rest[0] % left else (rest[0] // left, *rest[1:])

    def take(self, whole: Array, number: int) -> Array:
        shape = self.shape(whole.shape)
        assert shape
        if self.is_last:
            return whole[..., number * shape[-1] : (number + 1) * shape[-1]]
        return whole.reshape(self.parts, *shape)[number]  # type: ignore[no-any-return]


WHOLE = Cut()
# ONNX keeps both directions of a recurrent layer, with two biases for each gate, in one tensor.
CUTS = (*(Cut(parts, is_last) for parts in (2, 3, 4) for is_last in (True, False)), *map(Cut, (6, 8, 12, 16)))


@dataclass(frozen=True)
class Part:
    tensor: Tensor
    cut: Cut = WHOLE
    number: int = 0

    @property
    def shape(self) -> Sizes:
        return self.cut.shape(sizes_of(self.tensor)) or ()

    @property
    def size(self) -> int:
        return self.tensor.elements // self.cut.parts

    def overlaps(self, other: Part) -> bool:
        """Of two parts of one tensor."""
        mine, theirs = self.cut.parts, other.cut.parts
        starts_before_end = self.number * theirs < (other.number + 1) * mine
        ends_after_start = (self.number + 1) * theirs > other.number * mine
        return self.cut.is_last != other.cut.is_last or (starts_before_end and ends_after_start)

    def read(self, whole: Array | None = None) -> tuple[Array, Array]:
        """Its values and their steps, in its shape."""
        values = (load(self.tensor) if whole is None else whole).reshape(sizes_of(self.tensor) or (1,))
        steps = all_steps(self.tensor) if self.tensor.shape else all_steps(self.tensor)[None]
        return self.cut.take(values, self.number), self.cut.take(steps, self.number)

    def blocks(self) -> Iterator[tuple[Array, Step]]:
        if self.cut == WHOLE:
            yield from blocks(self.tensor)
            return
        values, steps = self.read()
        for start in range(0, self.size, BLOCK_ELEMENTS):
            stop = min(start + BLOCK_ELEMENTS, self.size)
            yield flat_range(values, start, stop), flat_range(steps, start, stop) if self.tensor.quantization else 0.0


def _edges(sizes: Sizes) -> frozenset[int]:
    return frozenset(accumulate(sizes, mul, initial=1))


@cache
def orders_into(source: Sizes, port: Sizes) -> frozenset[Order]:
    """The orders of the source's axes that give the port's shape, once axes are merged or split."""
    edges, found = _edges(port), set()
    for order in permutations(range(len(source))):
        own = _edges(tuple(source[axis] for axis in order))
        if math.prod(source) == math.prod(port) and (own <= edges or own >= edges):
            found.add(order)
    return frozenset(found)


@cache
def distinct_orders(sizes: Sizes) -> list[list[Order]]:
    """Axes of size 1 can go anywhere. Each list holds the orders that give the same sequence of values."""
    found: dict[Order, list[Order]] = {}
    for order in permutations(range(len(sizes))):
        found.setdefault(tuple(axis for axis in order if sizes[axis] > 1), []).append(order)
    return list(found.values())


@cache
def sample_positions(size: int) -> Array:
    """Spread over the first chunk, so that a sample costs one read. The golden ratio keeps them off any grid."""
    count, span = 256, min(size, 1 << 16)
    return np.arange(size) if size <= count else (np.arange(count) * 0.6180339887 % 1 * span).astype(int)
