"""The values of two tensors side by side, however their files cut them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckptscope.errors import ChecksumError
from ckptscope.formats.crc import crc32c, mask
from ckptscope.formats.dtypes import numpy_dtype
from ckptscope.model.tensor import Tensor
from ckptscope.readers.bundle import plain_piece
from ckptscope.storage.scanning import peeking, step_for

# Small enough to stay in the cache between passes, and large enough that threads seldom meet at the GIL.
BLOCK_ELEMENTS = 1 << 17
Array = NDArray[Any]


def passing_arrays(tensor: Tensor) -> Iterator[Array]:
    """`tensor.arrays()` for a caller that is done with each before it asks for the next, so that one buffer serves."""
    if not (piece := plain_piece(tensor)):
        yield from tensor.arrays()
        return
    dtype, step, end, crc = numpy_dtype(tensor.dtype), step_for(piece.file), piece.offset + piece.length, 0
    with peeking(piece.file) as peek:
        for start in range(piece.offset, end, step):
            crc = crc32c(data := peek(start, min(step, end - start)), crc)
            yield np.frombuffer(data, dtype)
    if mask(crc) != piece.crc:
        raise ChecksumError(piece.file.path, f"{tensor.name} does not match its checksum", piece.offset)


def aligned(a: Iterable[Array], b: Iterable[Array], most: int = BLOCK_ELEMENTS) -> Iterator[tuple[Array, Array]]:
    """Flat blocks of one length. Both streams are read to their end, where a bad checksum shows.

    Where one stream is longer, its rest comes beside empty blocks.
    """
    others, right = filter(len, b), np.empty(0)
    for left in a:
        while len(left):
            right = right if len(right) else next(others, right)
            count = min(len(left), len(right) or most, most)
            yield left[:count], right[:count]
            left, right = left[count:], right[count:]
    if len(right):
        yield right[:0], right
    yield from ((rest[:0], rest) for rest in others)


def same_bits(x: Array, y: Array) -> bool:
    """So a NaN equals itself."""
    if x.dtype != y.dtype or len(x) != len(y) or x[:8].tobytes() != y[:8].tobytes():
        return False
    if x.nbytes < 1 << 14 or x.nbytes % 8:
        return x.tobytes() == y.tobytes()
    return bool((x.view("u8") == y.view("u8")).all())
