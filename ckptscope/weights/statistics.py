"""Statistics and a histogram of values that stream by."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ckptscope.weights.streams import Array


class Statistics(NamedTuple):
    """The first four are over the finite values, and over magnitudes where values are complex."""

    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    zeros: int
    nans: int
    infinities: int


class Bin(NamedTuple):
    low: float
    high: float
    elements: int


def as_real(array: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.abs(array.astype(np.complex128)) if array.dtype.kind == "c" else array.astype(np.float64)


def statistics(arrays: Iterable[Array]) -> Statistics:
    count = zeros = nans = infinities = 0
    low, high, mean, squares = math.inf, -math.inf, 0.0, 0.0
    for array in map(as_real, arrays):
        finite = array[np.isfinite(array)]
        undefined = int(np.isnan(array).sum())
        nans, infinities = nans + undefined, infinities + array.size - finite.size - undefined
        if not finite.size:
            continue
        zeros += finite.size - int(np.count_nonzero(finite))
        low, high = min(low, float(finite.min())), max(high, float(finite.max()))
        with np.errstate(all="ignore"):
            # Merging each chunk's own mean and spread keeps the precision that a sum of squares would lose.
            shift, total = float(finite.mean()) - mean, count + finite.size
            squares += float(finite.var()) * finite.size + shift * shift * (count * finite.size / total)
        mean, count = mean + shift * (finite.size / total), total
    if not count:
        return Statistics(None, None, None, None, zeros, nans, infinities)
    return Statistics(low, high, mean, math.sqrt(squares / count), zeros, nans, infinities)


def histogram(arrays: Iterable[Array], low: float, high: float, bins: int) -> tuple[Bin, ...]:
    # Weighing the two ends cannot overflow, as their difference can.
    steps = np.linspace(0, 1, bins + 1)
    edges = np.maximum.accumulate(np.clip(low * (1 - steps) + high * steps, low, high))
    counts = np.zeros(bins, np.int64)
    for array in map(as_real, arrays):
        counts += np.bincount(np.searchsorted(edges[1:-1], array[np.isfinite(array)], "right"), minlength=bins)
    return tuple(map(Bin, edges[:-1].tolist(), edges[1:].tolist(), counts.tolist()))
