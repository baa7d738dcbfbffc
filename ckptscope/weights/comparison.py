"""Compares the values of two tensors as they stream."""

from __future__ import annotations

import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ckptscope.errors import CkptscopeError
from ckptscope.formats.dtypes import is_integer, numpy_dtype
from ckptscope.model.progress import Progress
from ckptscope.model.tensor import Tensor
from ckptscope.storage.files import CHUNK_BYTES
from ckptscope.weights.gap import EXACT, Gap, Tolerance, position_in
from ckptscope.weights.small_pairs import small_gaps
from ckptscope.weights.streams import BLOCK_ELEMENTS, Array, aligned, passing_arrays, same_bits

_MOST_THREADS = 4
_THREADED_BYTES = 1 << 20
_Pair = tuple[Tensor, Tensor]


def _working_dtype(a: str, b: str) -> str:
    if a == b and a in ("float32", "int64", "uint64"):
        return a
    return "complex128" if "complex" in a + b else "float64"


class _Distance:
    def __init__(self, a: Tensor, b: Tensor, tolerance: Tolerance) -> None:
        self._working = _working_dtype(a.dtype, b.dtype)
        is_whole = all(is_integer(t.dtype.removeprefix("q")) or t.dtype == "bool" for t in (a, b))
        self._tolerance = EXACT if is_whole else tolerance
        self.differing = self.not_finite = self.largest_at = 0
        self.largest: float | None = None
        self._room = np.empty(min(a.elements, BLOCK_ELEMENTS), self._working)

    def add(self, left: Array, right: Array, start: int) -> None:
        x, y = left.astype(self._working, copy=False), right.astype(self._working, copy=False)
        if x.dtype.kind in "iu":  # a float cannot tell large integers apart, and their signed difference can overflow
            distance = (np.maximum(x, y) - np.minimum(x, y)).view("uint64")
        else:
            distance = np.subtract(x, y, out=self._room[: len(x)])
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


def can_compare(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and (a.dtype == b.dtype or (a.is_numeric and b.is_numeric))


def value_gap(
    a: Tensor, b: Tensor, tolerance: Tolerance = EXACT, advance: Callable[[int], None] | None = None
) -> Gap | None:
    """None where the values are equal. `advance` hears of each run of A's bytes. Damage raises."""
    if not a.is_numeric:
        differing = sum(itertools.starmap(operator.ne, itertools.zip_longest(a.strings(), b.strings())))
        return Gap(differing, a.elements) if differing else None
    distance, start = None, 0
    for left, right in aligned(passing_arrays(a), passing_arrays(b)):
        if not same_bits(left, right):
            distance = distance or _Distance(a, b, tolerance)
            with np.errstate(all="ignore"):
                distance.add(left, right, start)
        start += len(left)
        if advance:
            advance(left.nbytes)
    if not distance or not distance.differing:
        return None
    index = None if distance.largest is None else position_in(a.shape, distance.largest_at)
    return Gap(distance.differing, a.elements, distance.largest, index, distance.not_finite)


def value_gaps(
    pairs: list[_Pair], tolerance: Tolerance, progress: Progress
) -> Iterator[tuple[_Pair, Gap | CkptscopeError | None]]:
    """Each pair with its gap, or with the error that reading it raised."""
    settled = small_gaps(pairs, tolerance)
    yield from settled.items()
    pairs = [pair for pair in pairs if pair not in settled] if len(settled) < len(pairs) else []
    total, done = sum(a.nbytes for a, _ in pairs if a.is_numeric), 0
    lock, stopped = threading.Lock(), threading.Event()

    def advance(count: int) -> None:
        nonlocal done
        if stopped.is_set():
            raise InterruptedError
        with lock:
            done += count
            progress(done, total)

    def measure(pair: _Pair) -> tuple[_Pair, Gap | CkptscopeError | None]:
        try:
            return pair, value_gap(*pair, tolerance, advance)
        except CkptscopeError as error:
            return pair, error

    # Once it has freed so large a block, glibc reuses the chunks' memory instead of faulting each one in afresh.
    bytes(4 * CHUNK_BYTES)
    # Reading and numpy release the interpreter's lock, which pays only for large tensors.
    yield from map(measure, (pair for pair in pairs if pair[0].nbytes < _THREADED_BYTES))
    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        try:
            yield from pool.map(measure, (pair for pair in pairs if pair[0].nbytes >= _THREADED_BYTES))
        finally:
            stopped.set()


def holds_values_of(target: Tensor, source: Tensor) -> bool:
    """Bit for bit, once the source's values are cast as Keras casts them. The target's shape may be unknown."""
    held = target.source.stream(target)
    if not target.is_numeric or not source.is_numeric:
        return target.dtype == source.dtype and list(held) == list(source.strings())
    dtype = numpy_dtype(target.dtype)
    blocks = aligned((np.frombuffer(chunk, dtype) for chunk in held), source.arrays())
    return all(same_bits(x, y.astype(dtype, copy=False)) for x, y in blocks)
