"""Workers on this machine."""

from __future__ import annotations

import os
import pickle
import queue
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from ckptscope.fleet.examine import Job, ScanOutcome, ScanPlan, examine_batch
from ckptscope.storage.worker import PickleWorker


class ThisProcess:
    count = 1

    def __init__(self, plan: ScanPlan) -> None:
        self._plan = plan

    def submit(self, batch: list[Job]) -> Future[list[ScanOutcome]]:
        future: Future[list[ScanOutcome]] = Future()
        future.set_result(examine_batch(batch, self._plan))
        return future

    def close(self) -> None:
        """Nothing was started."""


class Processes:
    """Each starts when there is work for it, and one that dies is replaced."""

    def __init__(self, plan: ScanPlan, count: int) -> None:
        self.count, self._plan = count, plan
        self._threads = ThreadPoolExecutor(count)
        self._idle: queue.SimpleQueue[PickleWorker] = queue.SimpleQueue()
        self._started: list[PickleWorker] = []
        self._is_closed = False

    def submit(self, batch: list[Job]) -> Future[list[ScanOutcome]]:
        return self._threads.submit(self._run, batch)

    def _run(self, batch: list[Job]) -> list[ScanOutcome]:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            self._started.append(worker := PickleWorker(__name__, shows_errors=bool(os.environ.get("CKPTSCOPE_DEBUG"))))
            if self._is_closed:
                worker.process.kill()
        outcomes: list[ScanOutcome] = worker.exchange((batch, self._plan))
        self._idle.put(worker)
        return outcomes

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._started:
            worker.process.kill()
        self._threads.shutdown()
        for worker in self._started:
            worker.stop()


def serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        while True:
            pickle.dump(examine_batch(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
