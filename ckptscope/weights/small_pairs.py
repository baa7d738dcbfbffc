"""Compares many small tensors of bundles at once. One at a time, the calls would cost far more than the bytes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import repeat

import numpy as np

from ckptscope.errors import CkptscopeError
from ckptscope.formats.crc import crc32c, mask
from ckptscope.formats.dtypes import Shape
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers.bundle import plain_piece
from ckptscope.storage.files import File
from ckptscope.weights.gap import Gap, Tolerance, position_in

_SMALL_BYTES, _BATCH_BYTES = 16 << 10, 2 << 20
_SKIPPED_BYTES = 16 << 10  # a hole of this size costs no more to read than to step over
_Pair = tuple[Tensor, Tensor]


def small_gaps(pairs: Iterable[_Pair], tolerance: Tolerance) -> dict[_Pair, Gap | None]:
    """What `value_gap` gives, for the pairs that are plain: small, of one dtype, sound, and equal or finite floats."""
    settled: dict[_Pair, Gap | None] = {}
    for batch, ours, theirs in _batches(pairs):
        unequal = defaultdict(list)
        for pair, x, y in zip(batch, _read(ours), _read(theirs), strict=True):
            if x and x == y:
                settled[pair] = None
            elif x and y and pair[0].dtype in ("float32", "float64"):
                unequal[pair[0].dtype, pair[0].shape].append((pair, x, y))
        for (dtype, shape), group in unequal.items():
            settled.update(_gaps(group, dtype, shape, tolerance))
    return settled


def _batches(pairs: Iterable[_Pair]) -> Iterator[tuple[list[_Pair], list[Piece], list[Piece]]]:
    batch, ours, theirs, size = [], [], [], 0
    for pair in pairs:
        a, b = pair
        if a.dtype == b.dtype and (x := plain_piece(a)) and x[2] <= _SMALL_BYTES and (y := plain_piece(b)):
            batch.append(pair)
            ours.append(x)
            theirs.append(y)
            if (size := size + x[2]) >= _BATCH_BYTES:
                yield batch, ours, theirs
                batch, ours, theirs, size = [], [], [], 0
    yield batch, ours, theirs


def _read(pieces: list[Piece]) -> list[bytes]:
    """The bytes of each; none where they cannot be read or fail their checksum. Neighbours share a read."""
    found, offsets = [b""] * len(pieces), [piece[1] for piece in pieces]
    runs: dict[File, list[list[int]]] = defaultdict(list)
    for number in sorted(range(len(pieces)), key=offsets.__getitem__):
        own, offset = runs[pieces[number][0]], offsets[number]
        if own and offset - offsets[own[-1][-1]] <= _SKIPPED_BYTES and offset - offsets[own[-1][0]] < _BATCH_BYTES:
            own[-1].append(number)
        else:
            own.append([number])
    for file, run in ((file, run) for file, own in runs.items() for run in own):
        start = offsets[run[0]]
        with suppress(CkptscopeError):
            held = file.read(start, min(offsets[run[-1]] + _SMALL_BYTES, file.size) - start)
            for number in run:
                _, offset, length, crc, _ = pieces[number]
                if mask(crc32c(data := held[offset - start : offset - start + length])) == crc:
                    found[number] = data
    return found


def _gaps(
    group: list[tuple[_Pair, bytes, bytes]], dtype: str, shape: Shape, tolerance: Tolerance
) -> Iterator[tuple[_Pair, Gap | None]]:
    pairs, *sides = zip(*group, strict=True)
    x, y = (np.frombuffer(b"".join(side), dtype).reshape(len(pairs), -1) for side in sides)
    with np.errstate(all="ignore"):
        distance = np.abs(x - y)
        is_finite = np.isfinite(distance).all(1).tolist()
        distance *= distance > (tolerance.atol + tolerance.rtol * np.abs(y) if tolerance.rtol else tolerance.atol)
    places = map(cache(partial(position_in, shape)), distance.argmax(1).tolist())
    gaps = map(Gap, np.count_nonzero(distance, 1).tolist(), repeat(x.shape[1]), distance.max(1).tolist(), places)
    rows = zip(pairs, gaps, is_finite, strict=True)
    return ((pair, gap if gap[0] else None) for pair, gap, is_plain in rows if is_plain)
