"""Runs of zero bytes, which a crash or a lost disk block leaves behind."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

from ckptscope.formats.dtypes import item_size
from ckptscope.formats.slices import resolve
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.storage.files import File

SHORTEST_RUN = 16
_MOST_RUNS = 10_000
_ZEROS = re.compile(rb"\0*")

Run = tuple[int, int]  # start and end


def zero_runs(chunks: Iterable[bytes], start: int = 0) -> Iterator[Run]:
    """The runs of at least `SHORTEST_RUN` zeros in bytes that begin at offset `start`."""
    opened = start  # where the zeros at the end of the last chunk began
    for chunk in chunks:
        position = _end_of_zeros(chunk, 0)
        while position < len(chunk):
            if start + position - opened >= SHORTEST_RUN:
                yield opened, start + position
            found = chunk.find(bytes(SHORTEST_RUN), position)
            if found < 0:
                found = len(chunk) - SHORTEST_RUN + len(chunk[-SHORTEST_RUN:].rjust(SHORTEST_RUN).rstrip(b"\0"))
            opened, position = start + found, _end_of_zeros(chunk, found)
        start += len(chunk)
    if start - opened >= SHORTEST_RUN:
        yield opened, start


def _end_of_zeros(chunk: bytes, position: int) -> int:
    match = _ZEROS.match(chunk, position)
    return match.end() if match else position


def runs_in(file: File, start: int, end: int) -> Iterator[Run]:
    start, end = max(start, 0), min(end, file.size)
    return itertools.islice(zero_runs(file.chunks(start, max(0, end - start)), start), _MOST_RUNS)


def longest_run(file: File, start: int, end: int) -> Run | None:
    return max(runs_in(file, start, end), key=lambda run: run[1] - run[0], default=None)


def _is_whole_rows(run: Run, tensor: Tensor, piece: Piece) -> bool:
    """Unused rows of an embedding, and of its slots, are zeros by nature."""
    box, width = resolve(piece.box, tensor.shape), item_size(tensor.dtype)
    if len(box) < 2 or not width or (run[0] <= piece.offset and run[1] >= piece.offset + piece.length):
        return False
    row = box[-1][1] * width
    start, end = max(run[0] - piece.offset, 0), min(run[1] - piece.offset, piece.length)
    return -start % row < width and end % row < width


def foreign_run(tensor: Tensor, piece: Piece, *, is_dense: bool = False) -> Run | None:
    """The first run of zeros that reaches into a piece and does not follow its rows.

    A piece that `is_dense` has no run within it, so only its two ends are read.
    """
    start, end = piece.offset, piece.offset + piece.length
    for first, last in [(start, start), (end, end)] if is_dense else [(start, end)]:
        for run in runs_in(piece.file, first - SHORTEST_RUN, last + SHORTEST_RUN):
            if run[0] < end and run[1] > start and not _is_whole_rows(run, tensor, piece):
                return run
    return None


def has_no_run(data: memoryview) -> bool:
    """True only where `data` holds no run. Each run covers a whole aligned word of half its length."""
    import numpy as np

    return bool(np.frombuffer(data, "u8", len(data) // 8).all())


def lone_run(tensor: Tensor) -> Run | None:
    """In a tensor that no checksum guards: its only run of zeros, if that is a part of it and not whole rows.

    Pruning and dead units leave many zeros all over, so the values around the run must have almost none.
    """
    import numpy as np

    runs = list(itertools.islice(zero_runs(tensor.chunks()), 2))
    width = item_size(tensor.dtype)
    if len(runs) != 1 or not 8 * width <= (length := runs[0][1] - runs[0][0]) < tensor.nbytes - 2 * width:
        return None
    if _is_whole_rows(runs[0], tensor, Piece(File("", 0), 0, tensor.nbytes)):
        return None
    zeros = sum(len(chunk) // width - np.count_nonzero(np.frombuffer(chunk, f"u{width}")) for chunk in tensor.chunks())
    return runs[0] if zeros - length // width <= tensor.elements // 10_000 else None
