"""The extremes of floating-point values, found in two passes over bytes that are in the cache anyway."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from ckptscope.formats.dtypes import is_float, numpy_dtype
from ckptscope.model.tensor import Tensor

_PARTS = {"complex64": "float32", "complex128": "float64"}
_INFINITY = float("inf")


class Extremes(NamedTuple):
    """`low` is at most 0 and `high` at least 0. Both leave out what is not finite."""

    low: float = 0.0
    high: float = 0.0
    nans: int = 0
    infinities: int = 0

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


Scanner = Callable[[bytes | memoryview], Extremes]


def merged(extremes: Iterable[Extremes]) -> Extremes:
    low, high, nans, infinities = zip(Extremes(), *extremes, strict=True)
    return Extremes(min(low), max(high), sum(nans), sum(infinities))


@cache
def scanner(dtype: str, big_endian: bool = False) -> Scanner | None:
    """A function from whole elements to their extremes; None for a dtype that has no floats."""
    dtype = _PARTS.get(dtype, dtype)
    if not is_float(dtype):
        return None
    element, new = numpy_dtype(dtype), tuple.__new__
    greatest, least = np.maximum.reduce, np.minimum.reduce

    def carefully(data: bytes | memoryview) -> Extremes:
        values = np.frombuffer(data, element)
        with np.errstate(invalid="ignore"):
            values = (values.byteswap() if big_endian else values).astype("f8" if element.itemsize == 8 else "f4")
        finite, nans = values[np.isfinite(values)], int(np.count_nonzero(np.isnan(values)))
        return Extremes(
            float(finite.min(initial=0)), float(finite.max(initial=0)), nans, values.size - finite.size - nans
        )

    def wide(data: bytes | memoryview) -> Extremes:
        values = np.frombuffer(data, element)
        low, high = float(least(values, initial=0)), float(greatest(values, initial=0))
        return new(Extremes, (low, high, 0, 0)) if high - low < _INFINITY else carefully(data)

    def narrow(data: bytes | memoryview) -> Extremes:
        # numpy has no fast 16-bit floats. As integers, the greatest unsigned one is the lowest float.
        patterns = greatest(np.frombuffer(data, "<u2"), initial=0x8000), greatest(np.frombuffer(data, "<i2"), initial=0)
        low, high = np.array(patterns, "<u2").view(element).tolist()
        return new(Extremes, (low, high, 0, 0)) if high - low < _INFINITY else carefully(data)

    return carefully if big_endian or element.itemsize == 1 else narrow if element.itemsize == 2 else wide


def extremes_of(tensor: Tensor) -> Extremes:
    """Reads all of it, so damage raises. A tensor without floats has none."""
    scan = scanner(tensor.dtype)
    chunks = tensor.chunks() if tensor.is_numeric else tensor.strings()
    return merged(scan(chunk) for chunk in chunks if scan)
