"""Handing jobs to workers, a few batches at a time, so that memory does not follow the number of artifacts."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

from ckptscope.findings import codes
from ckptscope.fleet.examine import Job, ScanOutcome
from ckptscope.storage.worker import WorkerLostError

# Small artifacts travel together, and large ones spread over the workers.
_BATCH_JOBS, _BATCH_BYTES = 64, 16 << 20
_BATCHES_PER_WORKER = 3


class Workers(Protocol):
    @property
    def count(self) -> int: ...

    def submit(self, batch: list[Job]) -> Future[list[ScanOutcome]]: ...


def batches(jobs: Iterable[Job], *, reads_values: bool) -> Iterator[list[Job]]:
    batch, size = [], 0
    for job in jobs:
        batch.append(job)
        size += sum([file.size for file in job.location.files if reads_values or ".data-" not in file.path])
        if len(batch) == _BATCH_JOBS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def dispatch(work: Iterator[list[Job]], workers: Workers) -> Iterator[tuple[Job, ScanOutcome]]:
    """Each job with its outcome, as they finish."""
    running: dict[Future[list[ScanOutcome]], tuple[list[Job], bool]] = {}
    retries: deque[Job] = deque()
    while True:
        while len(running) < _BATCHES_PER_WORKER * workers.count and not any(f.done() for f in running):
            is_retry = bool(retries)
            if not (batch := [retries.popleft()] if is_retry else next(work, None)):
                break
            running[workers.submit(batch)] = batch, is_retry
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            batch, is_retry = running.pop(future)
            try:
                yield from zip(batch, future.result(), strict=True)
            except WorkerLostError:
                # One at a time, so that only an artifact that kills its worker again is blamed.
                if is_retry:
                    yield batch[0], _lost(batch[0])
                else:
                    retries += batch


def _lost(job: Job) -> ScanOutcome:
    return ScanOutcome(findings=[codes.WORKER_LOST(path=job.location.path)])
