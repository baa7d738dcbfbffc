"""Compares the values of two tensors as they stream."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ckptscope.analyzers.diff.result import Gap
from ckptscope.formats.dtypes import is_integer, item_size, numpy_dtype
from ckptscope.model.tensor import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Small enough to stay in the cache between passes, and large enough that threads seldom meet at the GIL.
_BLOCK_ELEMENTS = 1 << 18


class Tolerance(NamedTuple):
    """Floats are equal where `|a - b| <= atol + rtol * |b|`. NaN equals NaN."""

    rtol: float = 0.0
    atol: float = 0.0


EXACT = Tolerance()


def _aligned(a: Tensor, b: Tensor) -> Iterator[tuple[bytes, bytes]]:
    """Runs of the same number of elements. Both streams are read to their end, where a bad checksum shows."""
    width_a, width_b = item_size(a.dtype), item_size(b.dtype)
    chunks_b, right, used_b = b.chunks(), b"", 0
    for left in a.chunks():
        used_a = 0
        while used_a < len(left):
            if used_b == len(right):
                right, used_b = next(chunks_b), 0
            count = min((len(left) - used_a) // width_a, (len(right) - used_b) // width_b)
            yield left[used_a : used_a + count * width_a], right[used_b : used_b + count * width_b]
            used_a, used_b = used_a + count * width_a, used_b + count * width_b
    for _ in chunks_b:
        pass


def _working_dtype(a: str, b: str) -> str:
    if a == b and a in ("float32", "int64", "uint64"):
        return a
    return "complex128" if "complex" in a + b else "float64"


class _Tally:
    def __init__(self, a: Tensor, b: Tensor, tolerance: Tolerance) -> None:
        self._stored = numpy_dtype(a.dtype), numpy_dtype(b.dtype)
        self._working = _working_dtype(a.dtype, b.dtype)
        is_whole = all(is_integer(t.dtype.removeprefix("q")) or t.dtype == "bool" for t in (a, b))
        self._tolerance = EXACT if is_whole else tolerance
        self.differing = self.not_finite = self.largest_at = 0
        self.largest: float | None = None

    def add(self, left: bytes, right: bytes, start: int) -> None:
        import numpy as np

        values = np.frombuffer(left, self._stored[0]), np.frombuffer(right, self._stored[1])
        with np.errstate(all="ignore"):
            for at in range(0, len(values[0]), _BLOCK_ELEMENTS):
                x, y = (side[at : at + _BLOCK_ELEMENTS].astype(self._working, copy=False) for side in values)
                self._add_block(x, y, start + at)

    def _add_block(self, x: NDArray[Any], y: NDArray[Any], start: int) -> None:
        import numpy as np

        if x.dtype.kind in "iu":  # a float cannot tell large integers apart, and their signed difference can overflow
            distance = (np.maximum(x, y) - np.minimum(x, y)).view("uint64")
        else:
            distance = x - y
            distance = np.abs(distance, out=distance if x.dtype.kind == "f" else None)
        if not np.isfinite(distance[at := int(distance.argmax())]):
            odd = ~(np.isfinite(x) & np.isfinite(y))
            unequal = int(np.count_nonzero(odd & (x != y) & ~(np.isnan(x) & np.isnan(y))))
            self.not_finite += unequal
            self.differing += unequal
            distance[odd] = 0
            at = int(distance.argmax())
        rtol, atol = self._tolerance
        differs = distance > (atol + rtol * np.abs(y) if rtol else atol)
        if count := int(np.count_nonzero(differs)):
            self.differing += count
            if not differs[at]:
                at = int((distance * differs).argmax())
            if self.largest is None or distance[at] > self.largest:
                self.largest, self.largest_at = float(distance[at]), start + at


def _index(flat: int, tensor: Tensor) -> tuple[int, ...]:
    index = []
    for size in reversed(tensor.shape):
        flat, position = divmod(flat, size or 1)
        index.append(position)
    return tuple(reversed(index))


def can_compare(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and (a.dtype == b.dtype or (a.is_numeric and b.is_numeric))


def value_gap(
    a: Tensor, b: Tensor, tolerance: Tolerance = EXACT, advance: Callable[[int], None] | None = None
) -> Gap | None:
    """None where the values are equal. `advance` hears of each run of A's bytes. Damage raises."""
    if not a.is_numeric:
        differing = sum(x != y for x, y in itertools.zip_longest(a.strings(), b.strings()))
        return Gap(differing, a.elements) if differing else None
    tally, start = None, 0
    for left, right in _aligned(a, b):
        if a.dtype != b.dtype or left != right:
            tally = tally or _Tally(a, b, tolerance)
            tally.add(left, right, start)
        start += len(left) // item_size(a.dtype)
        if advance:
            advance(len(left))
    if not tally or not tally.differing:
        return None
    index = None if tally.largest is None else _index(tally.largest_at, a)
    return Gap(tally.differing, a.elements, tally.largest, index, tally.not_finite)
