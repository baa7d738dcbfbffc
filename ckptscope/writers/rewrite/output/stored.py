"""The bytes that a bundle stores, checked and read through one buffer, which costs far less than fresh chunks."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack

from ckptscope.errors import ChecksumError
from ckptscope.formats.crc import crc32c, mask
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.storage.files import File
from ckptscope.storage.scanning import Peek, peeking, step_for
from ckptscope.writers.rewrite.output.copying import Meter


def stored_order(tensor: Tensor) -> list[tuple[str, int]]:
    return [(piece.file.path, piece.offset) for piece in tensor.pieces[:1]]


class StoredBytes(ExitStack):
    """Fastest when it is asked in `stored_order`."""

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self._meter = meter
        self._opened: tuple[File, Peek, int] | None = None

    def _open(self, file: File) -> tuple[File, Peek, int]:
        if self._opened is None or self._opened[0] != file:
            self.close()
            self._opened = file, self.enter_context(peeking(file)), step_for(file)
        return self._opened

    def chunks(self, tensor: Tensor, piece: Piece) -> Iterator[memoryview]:
        """Each is valid until the next. A bad checksum raises after the last."""
        file, offset, length, stored_crc, _ = piece
        crc, is_plain = 0, tensor.is_numeric
        if length:
            _, peek, step = self._open(file)
            for start in range(offset, offset + length, step):
                chunk = peek(start, min(step, offset + length - start))
                crc = crc32c(chunk, crc)
                yield chunk
                self._meter.advance(len(chunk))
        if not is_plain:
            # Their checksum does not cover the bytes as they lie.
            deque(tensor.source.stream_piece(tensor, piece), maxlen=0)  # type: ignore[attr-defined]
        elif mask(crc) != stored_crc:
            raise ChecksumError(file.path, f"{tensor.name} does not match its checksum", offset)
