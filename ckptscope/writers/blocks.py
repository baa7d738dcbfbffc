"""Arithmetic on streams of values, a block at a time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ckptscope.formats.dtypes import numpy_dtype
from ckptscope.formats.slices import Box, iter_blocks, resolve
from ckptscope.model.tensor import Tensor
from ckptscope.readers.sliced import volume
from ckptscope.weights.streams import BLOCK_ELEMENTS, Array, passing_arrays

_SUMMED_AT_ONCE = 1 << 15  # as doubles, these stay in the cache


class _Cursor:
    """Hands out the next elements of a stream, however that is cut. They are valid until the next call."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        self._arrays, self._rest = iter(arrays), np.empty(0)

    def take(self, count: int) -> Array:
        taken = []
        while count:
            self._rest = self._rest if len(self._rest) else next(self._arrays)
            taken.append(self._rest[:count] if count <= len(self._rest) else self._rest.copy())
            self._rest, count = self._rest[count:], count - len(taken[-1])
        return taken[0] if len(taken) == 1 else np.concatenate(taken)

    def finish(self) -> None:
        """A bad checksum shows only at the end."""
        deque(self._arrays, maxlen=0)


def mean(tensors: Sequence[Tensor], dtype: str) -> Iterator[bytes]:
    """Summed in double precision, and rounded once."""
    cursors, elements = [_Cursor(passing_arrays(tensor)) for tensor in tensors], tensors[0].elements
    sums = np.empty(min(elements, _SUMMED_AT_ONCE), np.complex128 if dtype.startswith("complex") else np.float64)
    for start in range(0, elements, _SUMMED_AT_ONCE):
        total = sums[: elements - start]
        with np.errstate(all="ignore"):
            total[:] = cursors[0].take(len(total))
            for cursor in cursors[1:]:
                total += cursor.take(len(total))
            total /= len(cursors)
            block = total.astype(numpy_dtype(dtype))
        yield block.tobytes()
    for cursor in cursors:
        cursor.finish()


def overlaid(under: Tensor, over: Iterable[Array], over_shape: Sequence[int]) -> Iterator[bytes]:
    """`under`, with the values of `over` wherever both have the index."""
    shape = [size or 0 for size in under.shape]
    common = tuple((0, size) for size in map(min, shape, over_shape))
    cropped = _Cursor(values[_within(box, common)].ravel() for box, values in _blocks(over, over_shape))
    for box, stored in _blocks(under.arrays(), shape):
        values = stored.copy()
        if (part := values[_within(box, common)]).size:
            part[...] = cropped.take(part.size).reshape(part.shape)
        yield values.tobytes()
    cropped.finish()


def sliced(tensor: Tensor, boxes: Sequence[Box]) -> Iterator[tuple[Box, Iterator[bytes]]]:
    """Each slice with its values, which must be taken in turn. Slices of whole rows share one pass over the tensor."""
    shape, cursor = [size or 0 for size in tensor.shape], _Cursor(tensor.arrays())
    extents = {box: resolve(box, tensor.shape) for box in boxes}
    if any([length for _, length in extent[1:]] != shape[1:] for extent in extents.values()):
        for box, extent in extents.items():
            yield box, (values[_within(block, extent)].tobytes() for block, values in _blocks(tensor.arrays(), shape))
        return
    for box in sorted(boxes, key=extents.__getitem__):
        count = volume(extents[box])
        yield box, (cursor.take(min(BLOCK_ELEMENTS, count - at)).tobytes() for at in range(0, count, BLOCK_ELEMENTS))
    cursor.finish()


def _blocks(arrays: Iterable[Array], shape: Sequence[int]) -> Iterator[tuple[Box, Array]]:
    cursor = _Cursor(arrays)
    for box in iter_blocks(shape, BLOCK_ELEMENTS):
        sizes = [length for _, length in box]
        yield box, cursor.take(math.prod(sizes)).reshape(sizes)
    cursor.finish()


def _within(block: Box, wanted: Box) -> tuple[slice, ...]:
    """The part of a block that lies in `wanted`."""
    pairs = zip(block, wanted, strict=True)
    return tuple(slice(max(0, first - start), max(0, first + length - start)) for (start, _), (first, length) in pairs)
