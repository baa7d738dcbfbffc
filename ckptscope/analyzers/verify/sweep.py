"""One pass over every stored value, on all cores: the checksums and the extremes."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ckptscope.analyzers.verify.zeros import has_no_run
from ckptscope.errors import ChecksumError, CkptscopeError, DamagedError, LimitError, TruncatedError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.formats import bundle, crc_algebra
from ckptscope.formats.crc import crc32c, mask
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.slices import resolve
from ckptscope.model.progress import Progress
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers import sliced
from ckptscope.readers.bundle import BundleSource
from ckptscope.readers.v1 import V1Source
from ckptscope.storage.files import File
from ckptscope.storage.scanning import peeking, step_for
from ckptscope.weights.extremes import Extremes, Scanner, extremes_of, merged, scanner

MAX_THREADS = 16
MAX_REREADS = 4  # how many times over its size an index may claim of a shard
_JOB_BYTES = 32 << 20
# Below this, the interpreter's work for each tensor outweighs the reading, and threads only contend.
_THREADED_TENSOR_BYTES = 32 << 10


class Seen(NamedTuple):
    """What the pass learned of a piece that fails its checksum, so that the diagnosis need not read it again."""

    crc: int  # unmasked
    is_dense: bool  # known to hold no run of zeros


class Failure(NamedTuple):
    tensor: Tensor
    piece: Piece | None  # None where the tensor fails as a whole
    error: CkptscopeError


@dataclass
class Sweep:
    failures: list[Failure] = field(default_factory=list)
    extremes: dict[str, Extremes] = field(default_factory=dict)  # of failed pieces too
    skipped: dict[str, str] = field(default_factory=dict)  # tensors that cannot be judged, and why
    seen: dict[Piece, Seen] = field(default_factory=dict)
    has_mismatch: bool = False

    def add(self, name: str, found: Extremes) -> None:
        earlier = self.extremes.get(name)
        self.extremes[name] = merged((earlier, found)) if earlier else found


class _Segment(NamedTuple):
    """All or a part of a numeric piece of a bundle."""

    offset: int
    length: int
    scan: Scanner | None
    tensor: Tensor
    piece: Piece


class _Job(NamedTuple):
    size: int
    work: Callable[[], Callable[[], None]]  # runs on any thread; what it returns records the outcome, in order


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def sweep(tensors: Sequence[Tensor], threads: int | None, progress: Progress) -> Sweep:
    result = Sweep()
    by_file: dict[File, list[_Segment]] = defaultdict(list)
    jobs = []
    for tensor in tensors:
        if isinstance(tensor.source, BundleSource):
            jobs += _plan_stored(tensor, tensor.source, by_file, result)
        else:
            jobs.append(_Job(tensor.nbytes, partial(_read_values, tensor, result)))
    running: dict[tuple[str, int], Seen] = {}
    for file, segments in by_file.items():
        if sum(segment[1] for segment in segments) > MAX_REREADS * file.size:
            raise LimitError(file.path, f"its index claims its bytes more than {MAX_REREADS} times over")
        segments.sort(key=lambda segment: segment[0])
        for size, batch in _batches(segments):
            jobs.append(_Job(size, partial(_read_segments, file, batch, running, result)))
    done, total = 0, sum(job.size for job in jobs)
    if total < len(tensors) * _THREADED_TENSOR_BYTES:
        threads = 1
    for job, record in zip(jobs, _run(jobs, threads or min(available_cores(), MAX_THREADS)), strict=True):
        record()
        progress(done := done + job.size, total)
    return result


def _run(jobs: list[_Job], threads: int) -> Iterator[Callable[[], None]]:
    if threads == 1 or len(jobs) < 2:
        yield from (job.work() for job in jobs)
        return
    # Few jobs wait at any time, so that Ctrl-C is answered at once.
    pending: deque[Future[Callable[[], None]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            pending.append(pool.submit(job.work))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _scanner_of(tensor: Tensor, big_endian: bool, result: Sweep) -> Scanner | None:
    try:
        return scanner(tensor.dtype, big_endian)
    except UnsupportedError as error:
        result.skipped[tensor.name] = error.cause
        return None


def _plan_stored(
    tensor: Tensor, source: BundleSource, by_file: dict[File, list[_Segment]], result: Sweep
) -> list[_Job]:
    """Notes what fails without being read. Returns the jobs for strings and variants."""
    width, scan, jobs = item_size(tensor.dtype), _scanner_of(tensor, source.big_endian, result), []
    if (len(tensor.pieces) != 1 or tensor.pieces[0][4] is not None) and not sliced.covers(tensor):
        result.failures.append(Failure(tensor, None, sliced.misfit(tensor)))
    for piece in tensor.pieces:
        file, offset, length, _, box = piece
        count = tensor.elements if box is None else sliced.volume(resolve(box, tensor.shape))
        error = source.unusable.get(file[0]) if length else None
        if not error and length and offset + length > file[1]:
            error = TruncatedError(file.path, f"cut short: it ends inside or before {tensor.name}")
        if not error and width and length != count * width:
            error = DamagedError(source.path, "some records have a size that does not fit their shape and dtype")
        if error:
            result.failures.append(Failure(tensor, piece, error))
        elif not width:
            jobs.append(_Job(length, partial(_read_elements, tensor, piece, count, source.big_endian, result)))
        elif length <= _JOB_BYTES:
            by_file[file].append(tuple.__new__(_Segment, (offset, length, scan, tensor, piece)))
        else:
            starts = range(0, length, _JOB_BYTES)
            by_file[file] += [_Segment(offset + at, min(_JOB_BYTES, length - at), scan, tensor, piece) for at in starts]
    return jobs


def _batches(segments: list[_Segment]) -> Iterator[tuple[int, list[_Segment]]]:
    first = size = 0
    for number, segment in enumerate(segments, 1):
        size += segment[1]
        if size >= _JOB_BYTES // 2 or number == len(segments):
            yield size, segments[first:number]
            first, size = number, 0


def _mismatch(tensor: Tensor, piece: Piece) -> Failure:
    return Failure(tensor, piece, ChecksumError(piece.file.path, "does not match its checksums"))


def _read_segments(
    file: File, segments: list[_Segment], running: dict[tuple[str, int], Seen], result: Sweep
) -> Callable[[], None]:
    step, outcomes = step_for(file), []
    last = min(file.size, max(segment[0] + segment[1] for segment in segments))
    held, held_start, held_end = memoryview(b""), 0, 0
    with peeking(file) as peek:
        for offset, length, scan, _, piece in segments:
            end = offset + length
            if length > step:
                # Looking for zeros costs a pass, which pays only once something has failed.
                crc, extremes, held_end, is_dense = 0, [], 0, result.has_mismatch
                for start in range(offset, end, step):
                    data = peek(start, min(step, end - start))
                    crc, is_dense = crc32c(data, crc), is_dense and has_no_run(data)
                    if scan:
                        extremes.append(scan(data))
                outcomes.append((crc, scan and merged(extremes), is_dense))
                result.has_mismatch |= length == piece[2] and mask(crc) != piece[3]
                continue
            if length and end > held_end:  # small tensors share a read
                held_start, held_end = offset, min(offset + step, last)
                held = peek(held_start, held_end - held_start)
            data = held[offset - held_start : end - held_start]
            crc = crc32c(data)
            outcomes.append((crc, scan and scan(data), mask(crc) != piece[3] and has_no_run(data)))

    def record() -> None:
        for (offset, length, _, tensor, piece), (crc, found, is_dense) in zip(segments, outcomes, strict=True):
            if found:
                result.add(tensor.name, found)
            if length != piece[2]:
                key = tensor.name, id(piece)
                before = running.get(key, Seen(0, True))
                crc, is_dense = crc_algebra.combine(before.crc, crc, length), before.is_dense and is_dense
                running[key] = Seen(crc, is_dense)
            if offset + length == piece[1] + piece[2] and mask(crc) != piece[3]:
                result.has_mismatch, result.seen[piece] = True, Seen(crc, is_dense)
                result.failures.append(_mismatch(tensor, piece))

    return record


def _read_elements(tensor: Tensor, piece: Piece, count: int, big_endian: bool, result: Sweep) -> Callable[[], None]:
    is_sound = bundle.checksum(piece.file, piece.offset, piece.length, tensor.dtype, count, big_endian) == piece.crc
    return partial(result.failures.extend, [] if is_sound else [_mismatch(tensor, piece)])


def _read_values(tensor: Tensor, result: Sweep) -> Callable[[], None]:
    """For formats whose checksums, if any, do not go by tensor."""
    failures, found = [], Extremes()
    try:
        found = extremes_of(tensor)
    except (UnsupportedError, LimitError) as error:
        return partial(result.skipped.update, {tensor.name: error.cause})
    except DamagedError as error:
        if error.code == codes.OUTSIDE_PATH:
            return partial(result.skipped.update, {tensor.name: "its values lie in another file"})
        failures = list(_failed_pieces(tensor)) or [Failure(tensor, None, error)]

    def record() -> None:
        result.failures += failures
        if scanner(tensor.dtype):
            result.add(tensor.name, found)

    return record


def _failed_pieces(tensor: Tensor) -> Iterable[Failure]:
    for piece in tensor.pieces:
        try:
            piece.file.window(piece.offset, piece.length)
            if isinstance(tensor.source, V1Source):
                deque(tensor.source.stream_piece(tensor, piece), 0)
        except DamagedError as error:
            yield Failure(tensor, piece, error)
