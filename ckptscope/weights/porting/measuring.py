"""Compares what the port should hold with what it holds, as its values stream."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import mul
from typing import NamedTuple

import numpy as np

from ckptscope.weights.gap import Tolerance
from ckptscope.weights.porting.parts import Order, Part, Sizes, sample_positions
from ckptscope.weights.porting.values import Step, flat_range, precision
from ckptscope.weights.quantizing import NEGLIGIBLE, RUINED_SHARE, typical_magnitude
from ckptscope.weights.streams import Array

# A step is too coarse where half of it is this many times the typical value: nine values in ten round to zero.
_COARSE = 2.5
_FEWEST_FLUSHED = 12
_FOLDING_ERROR = 2e-6


@cache
def _sample_index(shape: Sizes, order: Order, size: int) -> tuple[Array, ...]:
    index = np.unravel_index(sample_positions(size), [shape[axis] for axis in order])
    return tuple(index[order.index(axis)] for axis in range(len(shape)))


@dataclass(frozen=True)
class Expected:
    """Values of the source, times factors that are applied only where they are read."""

    values: Array
    factors: tuple[Array, ...] = ()
    slack: float = 0.0  # what the converter's arithmetic, or the source's own quantization, may have added

    def times(self, factor: Array, axis: int) -> Expected:
        along = factor.reshape([-1 if n == axis else 1 for n in range(self.values.ndim)])
        return replace(self, factors=(*self.factors, np.broadcast_to(along, self.values.shape)))

    def sample(self, order: Order) -> Array:
        index = _sample_index(self.values.shape, order, self.values.size)
        return reduce(mul, (array[index] for array in (self.values, *self.factors)))

    def block(self, order: Order, start: int, stop: int) -> Array:
        return reduce(mul, (flat_range(array.transpose(order), start, stop) for array in (self.values, *self.factors)))

    def room(self, values: Array, tolerance: Tolerance) -> Array:
        """What is allowed beyond the port's own rounding."""
        share = tolerance.rtol + (_FOLDING_ERROR if self.factors else 0)
        return np.nan_to_num(np.abs(values), posinf=0) * share + (self.slack + tolerance.atol)  # type: ignore[no-any-return]


def rounding(part: Part, values: Array, step: Step) -> Array:
    """How far the port's dtype may have moved each of its values."""
    share, least = precision(part.tensor.dtype)
    return np.nan_to_num(np.abs(values), posinf=0) * share + (least + step)  # type: ignore[no-any-return]


def beyond(port: Array, expected: Array, allowed: Array) -> Array:
    """NaN equals NaN."""
    return ~((np.abs(port - expected) <= allowed) | (port == expected) | (np.isnan(port) & np.isnan(expected)))  # type: ignore[no-any-return]


class Deviation(NamedTuple):
    largest: float = 0.0
    differing: int = 0  # beyond what rounding explains
    clipped: int = 0  # those of them that are NaN or infinite, or that a narrow dtype holds at the end of its range
    flushed: int = 0  # values that round to zero where the step is too coarse for nearly all


def _clipped(part: Part, port: Array, expected: Array, differs: Array) -> int:
    lost = ~np.isfinite(port)
    if part.tensor.quantization or part.tensor.dtype not in ("float32", "float64"):
        lost |= ((port == port.max()) & (expected > port)) | ((port == port.min()) & (expected < port))
    return int(np.count_nonzero(lost & differs))


def _flushed(expected: Array, step: Step, typical: float) -> int:
    """A channel whose values are all negligible, or all large, loses nothing by a large step."""
    steps, count = np.broadcast_to(step, expected.shape), 0
    for coarse in np.unique(steps[steps > 2 * _COARSE * typical]):
        magnitudes = np.abs(expected[steps == coarse])
        magnitudes = magnitudes[magnitudes > 0]
        zeroed = magnitudes[magnitudes < coarse / 2]
        if (
            len(zeroed) >= max(RUINED_SHARE * len(magnitudes), _FEWEST_FLUSHED)
            and typical_magnitude(zeroed) > typical / 8
        ):
            count += len(zeroed)
    return count


def measure(expected: Expected, part: Part, order: Order, tolerance: Tolerance, is_hasty: bool = False) -> Deviation:
    """With `is_hasty`, it stops at the first block that differs."""
    found, start = Deviation(), 0
    is_quantized_kernel = part.tensor.quantization and expected.values.ndim > 1
    typical = typical_magnitude(expected.sample(order)) if is_quantized_kernel else 0.0
    for port, step in part.blocks():
        wanted = expected.block(order, start, start + len(port))
        start += len(port)
        if np.array_equal(port, wanted):
            continue
        differs = beyond(port, wanted, rounding(part, port, step) + expected.room(wanted, tolerance))
        distance, count = np.abs(port - wanted), int(np.count_nonzero(differs))
        found = Deviation(
            max(found.largest, float(distance.max(initial=0, where=np.isfinite(distance)))),
            found.differing + count,
            found.clipped + (_clipped(part, port, wanted, differs) if count else 0),
            found.flushed + (_flushed(wanted, step, typical) if typical > NEGLIGIBLE else 0),
        )
        if count and is_hasty:
            break
    return found
