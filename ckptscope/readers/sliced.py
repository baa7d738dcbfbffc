"""The values of a tensor that is stored as several boxes, in C order and bounded memory."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

from ckptscope.errors import DamagedError
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.slices import Box, iter_blocks, resolve
from ckptscope.model.tensor import Tensor
from ckptscope.storage.files import CHUNK_BYTES

_STRINGS_AT_ONCE = 1 << 16


def volume(box: Box) -> int:
    return math.prod(length for _, length in box)


class _Cursor:
    """Hands out the next elements of one slice."""

    def __init__(self, stream: Iterator[bytes], width: int) -> None:
        self.stream, self._width, self._buffer = stream, width, bytearray()

    def take(self, count: int) -> Any:
        import numpy as np

        if not self._width:
            return np.array(list(itertools.islice(self.stream, count)), dtype=object)
        wanted = count * self._width
        while len(self._buffer) < wanted and (chunk := next(self.stream, None)) is not None:
            self._buffer += chunk
        taken, self._buffer = self._buffer[:wanted], self._buffer[wanted:]
        return np.frombuffer(taken, f"V{self._width}", len(taken) // self._width)

    def is_spent(self) -> bool:
        """Reading to the end also makes the stream check its checksum."""
        return not self._buffer and next(self.stream, None) is None


def misfit(tensor: Tensor) -> DamagedError:
    return DamagedError(tensor.source.path, f"the stored slices of {tensor.name} do not add up to its shape")


def covers(tensor: Tensor) -> bool:
    """Whether the slices lie inside the tensor and have as many elements as it has."""
    if any(piece.box and len(piece.box) != len(tensor.shape) for piece in tensor.pieces):
        return False
    boxes = [resolve(piece.box, tensor.shape) for piece in tensor.pieces]
    axes = (axis for box in boxes for axis in zip(box, tensor.shape, strict=True))
    is_inside = all(0 <= start <= start + length <= (size or 0) for (start, length), size in axes)
    return is_inside and sum(map(volume, boxes)) == tensor.elements


def assemble(tensor: Tensor, stream_of: Callable[[int], Iterator[bytes]]) -> Iterator[bytes]:
    """`stream_of(n)` gives the values of the tensor's nth piece.

    A block of the whole tensor meets each box in a run that is contiguous there, so every box is read front to back.
    """
    import numpy as np

    shape, width = [size or 0 for size in tensor.shape], item_size(tensor.dtype)
    boxes = [resolve(piece.box, tensor.shape) for piece in tensor.pieces]
    if not covers(tensor):
        raise misfit(tensor)
    cursors = [_Cursor(stream_of(number), width) for number in range(len(boxes))]
    for block in iter_blocks(shape, CHUNK_BYTES // width if width else _STRINGS_AT_ONCE):
        values = np.empty([length for _, length in block], f"V{width}" if width else object)
        filled = np.zeros(values.shape, bool)
        for box, cursor in zip(boxes, cursors, strict=True):
            place = tuple(
                slice(max(start, first) - first, min(start + length, first + size) - first)
                for (start, length), (first, size) in zip(box, block, strict=True)
            )
            sizes = [part.stop - part.start for part in place]
            if all(size > 0 for size in sizes):
                if (run := cursor.take(math.prod(sizes))).size != math.prod(sizes):
                    raise misfit(tensor)
                values[place], filled[place] = run.reshape(sizes), True
        if not filled.all():
            raise misfit(tensor)
        yield from [values.tobytes()] if width else values.reshape(-1)
    if not all(cursor.is_spent() for cursor in cursors):
        raise misfit(tensor)
